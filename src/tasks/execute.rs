//! Carries out a task: snapshot, worker, snapshot, checks, and repairs while they help.

use std::fs;

use jiff::Timestamp;

use super::{
    brief,
    checking::Checking,
    new,
    recording::{ANSWER_PREVIEW, Recording},
    worktree,
};
use crate::{
    domain::{
        delivery::Worktree,
        evidence::Evidence,
        history::{Attempt, AttemptEnd},
        job::Outcome,
        proposal::Home,
        task::{Report, Task, WarningKind},
    },
    error::{IoContext, Result},
    evidence::changes::ChangeRecorder,
    id::CommitId,
    jobs::Supervisor,
    os::{clock, side_by_side},
    runner::{Halt, Runner, setup_failure},
    text, worker,
    workspace::Repository,
};

pub fn run(supervisor: &Supervisor) -> Result<Outcome> {
    let Supervisor { id, store, .. } = supervisor;
    let (task, message) = store.read(|db| Ok((db.task(*id)?, db.message(*id)?)))?;
    let mut execution = Execution {
        supervisor,
        task: &task,
        changes: ChangeRecorder::new(&store.dir, &task),
        recording: Recording::of_task(supervisor, &task),
    };
    let outcome = match execution.prepare() {
        Err(outcome) => outcome,
        Ok(mut runner) => execution.work(&mut *runner, message)?,
    };

    let (mut report, history) = execution.recording.close();
    if outcome == Outcome::Succeeded {
        warn_if_nothing_is_left(&mut report);
    }
    store.write(|db| {
        db.save_progress(&task, &report, &history)?;
        db.settle_findings(*id)
    })?;
    Ok(outcome)
}

fn warn_if_nothing_is_left(report: &mut Report) {
    let Evidence { changes: Some(changes), trees: Some(trees), unrecorded, .. } = &report.evidence
    else {
        return;
    };
    if !unrecorded.is_empty() {
        return;
    }
    if changes.file_count == 0 {
        report.warn(
            WarningKind::NoChanges,
            "The worker finished without changing any recorded file.",
        );
    } else if *trees.without_litter() == trees.base && trees.total != trees.base {
        report.warn(WarningKind::NoChanges, "The checks undid all that the worker changed.");
    }
}

/// Where the user's checkout is. A task needs no repository, so a failure here stops nothing.
fn home_of(task: &Task) -> Option<Home> {
    if task.is_step_of_run() {
        return None;
    }
    Repository::around(&task.cwd, "").ok()?.home().ok()?
}

fn head_in_place(task: &Task) -> Option<CommitId> {
    if task.spec.worktree.is_some() {
        return None;
    }
    Repository::around(&task.cwd, "").ok()?.find_commit("HEAD").ok()?
}

/// Where a method returns `Result<_, Outcome>`, the error is how the task ends instead.
struct Execution<'a> {
    supervisor: &'a Supervisor,
    task: &'a Task,
    changes: ChangeRecorder<'a>,
    recording: Recording<'a>,
}

impl<'a> Execution<'a> {
    /// Readies the directory and the runner, and takes the first snapshot.
    fn prepare(&mut self) -> Result<Box<dyn Runner + 'a>, Outcome> {
        // A run may start many steps after its cap is reached, and each would make a worktree. A
        // later round needs its snapshot all the same, since it stands for the chain's work.
        if self.task.parent.is_none() {
            self.recording.require_budget()?;
        }
        let task = self.task;
        let to_make = if task.report.worktree_ready { None } else { task.spec.worktree.as_ref() };
        let (home, ()) = side_by_side(
            || home_of(task),
            || {
                if to_make.is_none() {
                    self.take_first_snapshot(false);
                }
            },
        );
        self.recording.report.evidence.home = home;
        let mut runner = self.recording.open_runner(self.task)?;
        let prepared = match to_make {
            Some(worktree) => self.furnish(&mut *runner, worktree),
            None => runner.send_files(&mut self.recording.report),
        };
        prepared.map(|()| runner).map_err(|halt| self.recording.ended_by(halt))
    }

    fn furnish(&mut self, runner: &mut dyn Runner, worktree: &Worktree) -> Result<(), Halt> {
        let (supervisor, task) = (self.supervisor, self.task);
        let make = || worktree::make(supervisor, task, worktree);
        if let Some(setup) = runner.furnish(&make, &mut self.recording.report)?
            && !setup.passed()
        {
            return Err(setup_failure(&setup));
        }
        // Before the carried work goes in, so that it counts as this chain's.
        self.take_first_snapshot(true);
        if let Some(work) = worktree.carry.candidate() {
            let laid_in = worktree::lay_in(supervisor, task, worktree, &work);
            let unmarked = laid_in.map_err(|error| Halt::after(error, &supervisor.stop))?;
            self.recording.report.note_unmarked_conflicts(unmarked);
            runner.send_files(&mut self.recording.report)?;
        }
        self.recording.report.worktree_ready = true;
        Ok(())
    }

    fn take_first_snapshot(&mut self, anew: bool) {
        let chain = self.supervisor.store.read(|db| db.chain(self.task.chain));
        self.changes.before_worker(&mut self.recording.report, chain, anew);
    }

    /// A session stays where its worker ran. If that place is gone, a new one is told everything.
    fn first_message(&mut self, mut message: String) -> Result<String> {
        let (Supervisor { store, settings, .. }, report) =
            (self.supervisor, &mut self.recording.report);
        let placement = report.runner.as_ref().and_then(|runner| runner.placement);
        let is_left_behind = report.session.started && report.session.placement != placement;
        if is_left_behind {
            report.session = worker::named(&self.task.spec.worker, settings)?.new_session();
            message = store.write(|db| new::retell(db, self.task))?;
            report.note_new_session();
        }
        report.session.placement = placement;
        Ok(message)
    }

    /// Takes the snapshot after the worker. False if nothing has changed.
    fn record_work(&mut self) -> bool {
        let (task, Recording { report, history, .. }) = (self.task, &mut self.recording);
        let (head, has_changed) =
            side_by_side(|| head_in_place(task), || self.changes.after_worker(report, history));
        self.note_head(head);
        has_changed
    }

    fn note_head(&mut self, head: Option<CommitId>) {
        let report = &mut self.recording.report;
        let before = report.evidence.home.as_ref().map(|home| &home.head);
        report.evidence.head_moved_to = head.filter(|head| Some(head) != before);
        if let Some(head) = &report.evidence.head_moved_to {
            let message = format!(
                "HEAD moved to {head:.12} during the round. If the worker made that commit, it may \
                 hold edits that you had not committed, so read it before you push."
            );
            report.warn(WarningKind::HeadMoved, message);
        }
    }

    /// The first attempt, and a repair after each that leaves faults.
    fn work(&mut self, runner: &mut dyn Runner, message: String) -> Result<Outcome> {
        let (Task { job, spec, .. }, mut message) = (self.task, self.first_message(message)?);
        loop {
            self.begin_attempt();
            let answer = self.ask_and_collect(runner, &message);
            let has_changed = self.record_work();
            self.end_attempt(answer.as_deref().ok())?;
            let mut checking = Checking { task: self.task, recording: &mut self.recording, runner };
            if let Err(outcome) = answer.and_then(|_| checking.run()) {
                return Ok(outcome);
            }

            let Recording { report, history, .. } = &self.recording;
            let is_futile = history.repairs() > 0 && !has_changed;
            let may_repair = history.repairs() < spec.max_fix_attempts as usize && !is_futile;
            match brief::repair(self.task, report, history) {
                Some(repair) if may_repair => message = repair,
                _ => return Ok(Outcome::Succeeded),
            }
            self.supervisor.store.write(|db| db.extend_message(job.id, &message))?;
        }
    }

    /// An answer counts only with the files that it speaks of.
    fn ask_and_collect(
        &mut self,
        runner: &mut dyn Runner,
        message: &str,
    ) -> Result<String, Outcome> {
        let answer = self.recording.ask_worker(&self.task.spec, runner, message);
        let Err(halt) = runner.collect_files(&mut self.recording.report) else { return answer };
        if matches!(halt, Halt::Stopped) {
            self.recording.report.note_lost_runner("the runner did not answer in time");
        }
        let outcome = self.recording.ended_by(halt);
        // The worker's own failure came first.
        Err(answer.err().unwrap_or(outcome))
    }

    fn begin_attempt(&mut self) {
        self.recording.history.attempts.push(Attempt {
            started_at: Some(clock::boundary()),
            tool_calls_before: self.recording.report.tool_calls,
            ..Attempt::default()
        });
        self.recording.save();
    }

    fn end_attempt(&mut self, answer: Option<&str>) -> Result<()> {
        let preview = answer.map(|answer| text::head(answer, ANSWER_PREVIEW));
        if let Some(answer) = answer {
            let path = self.supervisor.files.result();
            fs::write(&path, answer).cannot("write", &path)?;
            if preview.as_deref() != Some(answer) {
                let path = self.supervisor.files.long_answer(self.recording.history.repairs());
                fs::write(&path, answer).cannot("write", &path)?;
            }
            self.recording.report.result.clone_from(&preview);
        }
        let trees = self.recording.report.evidence.current_trees();
        let tree = trees.map(|trees| trees.latest.tree.clone());
        self.recording.attempt().end =
            Some(AttemptEnd { at: Some(Timestamp::now()), answer: preview, tree });
        Ok(())
    }
}

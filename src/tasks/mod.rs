//! Carries out a task: snapshot, worker, snapshot, checks, and repairs while they help.

pub mod attempt;
mod brief;
pub mod new;
mod trace;

use std::fs;

use attempt::Recording;

use crate::{
    domain::{
        delivery::Worktree,
        job::{FailureKind, Outcome},
        task::{Task, WarningKind},
    },
    error::{IoContext, Result},
    evidence::{changes::ChangeRecorder, checks::Shell},
    jobs::Supervisor,
    text,
    workspace::{Merge, Snapshots, journal, worktree},
};

/// More of the answer than any reply has room for.
const RESULT_PREVIEW: usize = 12_000;

pub fn run(supervisor: &Supervisor) -> Result<Outcome> {
    let Supervisor { id, store, .. } = supervisor;
    let (task, message) = store.read(|db| Ok((db.task(*id)?, db.message(*id)?)))?;
    let mut recording = Recording::open(supervisor, task.dir(), task.report.clone());
    let outcome = work(supervisor, &task, &mut recording, message)?;
    let mut report = recording.close();
    let unchanged = report.evidence.changes.as_ref().is_some_and(|changes| changes.file_count == 0);
    if unchanged && outcome == Outcome::Succeeded {
        report.warn(
            WarningKind::NoChanges,
            "The worker finished without changing any recorded file.",
        );
    }
    store.write(|db| db.save_report(*id, &report))?;
    Ok(outcome)
}

fn work(
    supervisor: &Supervisor,
    task: &Task,
    recording: &mut Recording,
    mut message: String,
) -> Result<Outcome> {
    let recorder = ChangeRecorder::new(&supervisor.store, task);
    match task.spec.worktree.as_ref().filter(|_| !recording.report.worktree_ready) {
        None => recorder.before_worker(&mut recording.report, false),
        Some(worktree) => {
            let prepared = prepare(supervisor, task, worktree, || {
                recorder.before_worker(&mut recording.report, true)
            });
            let failed = |error| Some(Outcome::Failed(FailureKind::Spawn.caused_by(error)));
            if let Some(outcome) = prepared.unwrap_or_else(failed) {
                return Ok(outcome);
            }
            recording.report.worktree_ready = true;
        }
    }
    recording.save();
    loop {
        let end = recording.attempt(&task.spec, task.dir(), &message);
        let changed = recorder.after_worker(&mut recording.report);
        let answer = match end {
            Ok(answer) => answer,
            Err(outcome) => return Ok(outcome),
        };
        let path = supervisor.files.result();
        fs::write(&path, &answer).cannot("write", &path)?;
        recording.report.result = Some(text::head(&answer, RESULT_PREVIEW));

        if !task.spec.checks.is_empty() {
            let completed = check(supervisor, task, recording);
            recorder.after_checks(&mut recording.report);
            if !completed {
                return Ok(Outcome::Stopped);
            }
        }
        let evidence = &mut recording.report.evidence;
        let futile = evidence.fix_attempts > 0 && !changed;
        match brief::repair(evidence, &task.spec) {
            Some(repair) if evidence.fix_attempts < task.spec.max_fix_attempts && !futile => {
                message = repair
            }
            _ => return Ok(Outcome::Succeeded),
        }
        evidence.fix_attempts += 1;
        supervisor.store.write(|db| db.extend_message(task.job.id, &message))?;
        recording.save();
    }
}

/// Makes the worktree, and calls `look` once it is set up. Returns how the task ends, if it does.
fn prepare(
    supervisor: &Supervisor,
    task: &Task,
    worktree: &Worktree,
    look: impl FnOnce(),
) -> Result<Option<Outcome>> {
    let (snapshots, dir) = (Snapshots::open(supervisor.store.dir.root())?, task.dir());
    worktree::create(worktree, &snapshots)?;
    fs::create_dir_all(dir).cannot("create", dir)?;
    if let Some(script) = &worktree.setup {
        match (Shell { supervisor, dir, spec: &task.spec })
            .run(script, supervisor.files.setup_log())
        {
            None => return Ok(Some(Outcome::Stopped)),
            Some(result) if result.passed() => {}
            Some(result) => {
                let message = format!(
                    "`setup` {}: {}",
                    result.ending(),
                    text::tail(&result.output_tail, 1500)
                );
                return Ok(Some(Outcome::Failed(FailureKind::Spawn.failure(
                    message,
                    "Fix the cause, then continue, or start again with another `setup`.",
                ))));
            }
        }
    }
    look();
    let mut merge = Merge::new(&snapshots, dir);
    worktree.carry.iter().try_for_each(|(from, to)| merge.add(from, to))?;
    journal::write_all(dir, &merge.finish().0).cannot("write to", dir).map(|()| None)
}

/// Runs every check, even after one has failed. False if the task was stopped first.
fn check(supervisor: &Supervisor, task: &Task, recording: &mut Recording) -> bool {
    let shell = Shell { supervisor, dir: task.dir(), spec: &task.spec };
    recording.report.evidence.checks.clear();
    for (index, script) in task.spec.checks.iter().enumerate() {
        recording.save();
        let log = supervisor.files.check_log(recording.report.evidence.fix_attempts, index);
        let Some(result) = shell.run(script, log) else { return false };
        recording.report.evidence.checks.push(result);
    }
    true
}

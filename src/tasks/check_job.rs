//! Runs a task's checks again, on its files as they now are, with no worker.

use jiff::Timestamp;

use super::{checking::Checking, recording::Recording};
use crate::{
    domain::{
        evidence::{Evidence, Snapshot},
        history::{Attempt, AttemptEnd},
        job::Outcome,
        recheck::Recheck,
        task::{Report, Task, WarningKind},
    },
    error::Result,
    evidence::changes::ChangeRecorder,
    jobs::Supervisor,
};

/// It ends the job itself, together with its record. A stop leaves none.
pub fn check_again(supervisor: &Supervisor) -> Result<Outcome> {
    let Supervisor { id, store, .. } = supervisor;
    let task = &store.read(|db| db.task_to_check(*id))?;
    let mut recording = Recording::beside(supervisor, task);
    recording.report = task.report.clone();
    let mut runner = match recording.open_runner(task) {
        Ok(runner) => runner,
        Err(outcome) => return Ok(outcome),
    };
    if let Err(halt) = runner.exchange_files(&mut recording.report) {
        return Ok(recording.ended_by(halt));
    }
    let recorder = ChangeRecorder::new(&store.dir, task);
    recorder.before_recheck(&mut recording.report, &task.history);
    let seen = last_seen(&recording.report);
    let end = AttemptEnd { at: Some(Timestamp::now()), ..AttemptEnd::default() };
    recording.history.attempts.push(Attempt { end: Some(end), ..Attempt::default() });
    if let Err(outcome) = (Checking { task, recording: &mut recording, runner: &mut *runner }).run()
    {
        return Ok(outcome);
    }
    drop(runner);

    let (mut report, mut history) = recording.close();
    let attempt = history.attempts.remove(0);
    let left = last_seen(&report);
    let was_repeated = attempt.superseded_checks > 0;
    let recheck = Recheck {
        job: *id,
        asked_at: store.read(|db| db.job(*id))?.created_at,
        was_asked_for: true,
        // After a repeat, the files that count are those that the first run left.
        seen: if was_repeated { left.clone() } else { seen },
        left,
        altered: report.has_warning(WarningKind::ChecksChangedFiles),
        results: attempt.current_checks().to_vec(),
        comparison: attempt.comparison,
    };
    if task.spec.worktree.is_none() {
        report = with_old_trees(report, task);
        recorder.warn_if_checks_saw_other_files(&mut report, &recheck.seen);
    }
    store.write(|db| {
        db.append_recheck(task.job.id, &recheck)?;
        db.replace_report(task, &report, &task.history)?;
        db.end_job(*id, Outcome::Succeeded)?;
        db.settle_findings(task.job.id)
    })?;
    Ok(Outcome::Succeeded)
}

fn last_seen(report: &Report) -> Snapshot {
    report.evidence.current_trees().map(|trees| trees.latest.clone()).unwrap_or_default()
}

/// In place, a revert takes back all that the trees show, so they must not show the user's edits.
fn with_old_trees(mut report: Report, task: &Task) -> Report {
    let Evidence { trees, changes, unrecorded, .. } = task.report.evidence.clone();
    report.evidence = Evidence { trees, changes, unrecorded, ..report.evidence };
    let is_of_trees = |kind| kind == WarningKind::SnapshotIncomplete;
    report.warnings.retain(|warning| !is_of_trees(warning.kind));
    report.warnings.extend(task.report.warnings.iter().filter(|w| is_of_trees(w.kind)).cloned());
    report
}

//! Carries out a task: snapshot, worker, snapshot, checks, and repairs while they help.

use std::fs;

use super::{Supervisor, attempt::Recording, checks::Shell, observer::Observer};
use crate::{
    domain::{
        brief,
        job::Outcome,
        task::{Task, WarningKind},
    },
    error::{IoContext, Result},
    text,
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
    let observer = Observer::new(&supervisor.store, task);
    observer.before_worker(&mut recording.report);
    recording.save();
    loop {
        let end = recording.attempt(&task.spec, task.dir(), &message);
        let changed = observer.after_worker(&mut recording.report);
        let answer = match end {
            Ok(answer) => answer,
            Err(outcome) => return Ok(outcome),
        };
        let path = supervisor.files.result();
        fs::write(&path, &answer).cannot("write", &path)?;
        recording.report.result = Some(text::head(&answer, RESULT_PREVIEW));

        if !task.spec.checks.is_empty() {
            let completed = check(supervisor, task, recording);
            observer.after_checks(&mut recording.report);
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

/// Runs every check, even after one has failed. False if the task was stopped first.
fn check(supervisor: &Supervisor, task: &Task, recording: &mut Recording) -> bool {
    let shell =
        Shell { supervisor, dir: task.dir(), timeout_seconds: task.spec.check_timeout_seconds };
    recording.report.evidence.checks.clear();
    for (index, script) in task.spec.checks.iter().enumerate() {
        recording.save();
        let log = supervisor.files.check_log(recording.report.evidence.fix_attempts, index);
        let Some(result) = shell.run(script, log) else { return false };
        recording.report.evidence.checks.push(result);
    }
    true
}

//! Carries out a task.

use std::fs;

use super::{Supervisor, attempt::Recording};
use crate::{
    domain::job::Outcome,
    error::{IoContext, Result},
    text,
};

/// More of the answer than any reply has room for.
const RESULT_PREVIEW: usize = 12_000;

pub fn run(supervisor: &Supervisor) -> Result<Outcome> {
    let Supervisor { id, store, files, .. } = supervisor;
    let (task, message) = store.read(|db| Ok((db.task(*id)?, db.message(*id)?)))?;
    let mut recording = Recording::open(supervisor, task.report.clone());
    let end = recording.attempt(&task.spec, &task.cwd, &message);
    let mut report = recording.close();
    if let Ok(answer) = &end {
        fs::write(files.result(), answer).cannot("write", &files.result())?;
        report.result = Some(text::head(answer, RESULT_PREVIEW));
    }
    store.write(|db| db.save_report(*id, &report))?;
    Ok(end.err().unwrap_or(Outcome::Succeeded))
}

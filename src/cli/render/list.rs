//! The table of tasks, and the cells that other tables share.

use std::path::Path;

use clap::builder::styling::Style;
use jiff::Timestamp;

use super::status;
use crate::{
    cli::{
        term::{self, DIM, PLAIN},
        words,
    },
    domain::{proof::Proof, review::Verdict, task::Task},
    id::JobId,
    service::Listed,
};

pub fn tasks(tasks: &[Listed<Task, JobId>]) {
    let rows: Vec<_> = tasks.iter().map(task_row).collect();
    term::table(["ID", "STATUS", "CHECKS", "REVIEW", "AGE", "PROJECT", "TASK"], &rows);
}

fn task_row(entry: &Listed<Task, JobId>) -> [(Style, String); 7] {
    let id = (PLAIN, words::short(entry.id()));
    let none = || (DIM, "-".to_owned());
    let task = match entry {
        Listed::Readable(task) => task,
        Listed::Unreadable { error, .. } => {
            return [
                id,
                status("unreadable"),
                none(),
                none(),
                none(),
                none(),
                (DIM, error.message.clone()),
            ];
        }
    };
    let checks = proof_cell(task.proof());
    let review = match task.verdict() {
        Some(Verdict::Approve) => status("approved"),
        Some(Verdict::RequestChanges) => status("rework"),
        Some(Verdict::Unknown) => status("unknown"),
        None if task.has_asked_question() && task.continued_as.is_none() => status("question"),
        None => none(),
    };
    [
        id,
        status(task.job.status()),
        checks,
        review,
        (PLAIN, age(task.job.created_at)),
        project_cell(&task.cwd),
        (PLAIN, task.title.clone()),
    ]
}

pub fn project_cell(cwd: &Path) -> (Style, String) {
    (PLAIN, term::clip(&cwd.file_name().unwrap_or_default().to_string_lossy(), 12))
}

pub fn proof_cell(proof: Proof) -> (Style, String) {
    if proof == Proof::None { (DIM, "-".into()) } else { status(proof) }
}

fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

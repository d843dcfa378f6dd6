//! Recording a verdict on a task.

use std::path::Path;

use jiff::Timestamp;

use super::{Service, request, view::TaskView};
use crate::{
    domain::{
        evidence::{LISTED, Trees},
        review::Review,
        task::Task,
    },
    error::{Code, Hint, Result},
    id::TreeId,
    workspace::Patterns,
};

/// A task's directory as it is now.
pub(super) struct PresentFiles {
    pub tree: TreeId,
    pub edited_since_run: Vec<String>,
}

impl Service {
    pub fn review(&self, request: request::Review) -> Result<TaskView> {
        let task = self.find_task(&request.task_id)?;
        let id = task.job.id;
        task.require_settled()?;
        // A directory that cannot be seen any more does not stand in the way of a verdict.
        let (snapshot, edited_since_run) = match self.present_files(&task) {
            Ok(Some(files)) => (Some(files.tree), files.edited_since_run),
            Ok(None) | Err(_) => (None, Vec::new()),
        };
        let redact = |text| self.settings.secrets.redact(text);
        let review = Review {
            verdict: request.verdict,
            evidence: request.evidence.into_iter().map(redact).collect(),
            feedback: request.feedback.map(redact),
            override_reason: request.r#override.map(redact),
            snapshot,
            edited_since_run,
            reviewed_at: Timestamp::now(),
        };
        refuse_protected_edits(&task, &review)?;
        let reviewed = self.store()?.write(|db| {
            db.task(id)?.admit_review(&review)?;
            db.append_review(id, &review)?;
            db.task(id)
        })?;
        self.wake_run_of(&reviewed);
        self.view_of(reviewed)
    }

    /// `None` if the task has no snapshot to compare with.
    pub(super) fn present_files(&self, task: &Task) -> Result<Option<PresentFiles>> {
        let Some(Trees { latest, .. }) = &task.report.evidence.trees else { return Ok(None) };
        let snapshots = self.snapshots()?;
        let tree = snapshots.take(task.dir(), Some(latest))?.snapshot.tree;
        let edits = snapshots.changes(&latest.tree, &tree)?;
        let edited_since_run = edits.iter().take(LISTED).map(|edit| edit.summary().path).collect();
        Ok(Some(PresentFiles { tree, edited_since_run }))
    }
}

/// In a worktree, an edit made after the run would be delivered along with the worker's.
fn refuse_protected_edits(task: &Task, review: &Review) -> Result<()> {
    if !review.is_plain_approval() || task.spec.worktree.is_none() {
        return Ok(());
    }
    let protected = Patterns::new("the protected paths", &task.spec.protected_paths)?;
    let Some(path) = review.edited_since_run.iter().find(|path| protected.cover(Path::new(path)))
    else {
        return Ok(());
    };
    Err(Code::ChecksFailed.error(
        format!(
            "task {} cannot be approved: the protected path {path} was edited after the run",
            task.job.id
        ),
        Hint::RestoreOrOverride,
    ))
}

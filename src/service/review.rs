//! Recording a verdict on a task.

use jiff::Timestamp;

use super::{Service, request, view::TaskView};
use crate::{
    domain::{
        evidence::{LISTED, some_of},
        review::{Review, Verdict},
        task::Task,
    },
    error::{Code, Hint, Result},
    evidence::candidate::{PresentFiles, present_files},
};

impl Service {
    pub fn review(&self, request: request::Review) -> Result<TaskView> {
        let task = self.find_task(&request.task_id)?;
        let id = task.job.id;
        task.require_settled()?;
        let redact = |text| self.settings.secrets.redact(text);
        let mut review = Review {
            verdict: request.verdict,
            evidence: request.evidence.into_iter().map(redact).collect(),
            feedback: request.feedback.map(redact),
            override_reason: request.r#override.map(redact),
            snapshot: None,
            manifest: None,
            candidate: None,
            edited_since_run: Vec::new(),
            reviewed_at: Timestamp::now(),
        };
        // It stays open until the review is stored, which keeps `gc` from the new snapshot.
        let snapshots = self.snapshots()?;
        let in_worktree = task.spec.worktree.is_some();
        match present_files(&snapshots, &task) {
            Ok(Some(present)) => note_files(&task, present, &mut review)?,
            Err(_) if in_worktree && !task.area().root.is_dir() => {
                note_checked_files(&task, &mut review);
            }
            Err(error) if in_worktree && review.verdict == Verdict::Approve => {
                let message = format!("task {id} cannot be approved unseen: {}", error.message);
                return Err(Code::Unavailable.error(message, error.hint));
            }
            // Files that cannot be seen any more do not stand in the way of any other verdict.
            Ok(None) | Err(_) => {}
        }
        let reviewed = self.store()?.write(|db| {
            db.task(id)?.admit_review(&review)?;
            db.append_review(id, &review)?;
            db.task(id)
        })?;
        self.wake_run_of(&reviewed);
        self.view_of(reviewed)
    }
}

fn note_files(task: &Task, present: PresentFiles, review: &mut Review) -> Result<()> {
    // In a worktree, an edit made after the run would be delivered along with the worker's.
    let is_news =
        !present.protected.is_empty() && task.report.evidence.protected_changes.is_empty();
    if review.is_plain_approval() && is_news {
        return Err(Code::ChecksFailed.error(
            format!(
                "task {} cannot be approved: these protected paths were edited after the run: {}",
                task.job.id,
                some_of(&present.protected)
            ),
            Hint::RestoreOrOverride,
        ));
    }
    review.edited_since_run = task.area().names(present.edited.iter().take(LISTED));
    review.snapshot = Some(present.snapshot.tree);
    review.manifest = present.snapshot.manifest;
    review.candidate = present.candidate;
    Ok(())
}

/// With the worktree gone, the review is of the files as the checks left them, or as they were last
/// approved. That is what the diff of the delivery shows.
fn note_checked_files(task: &Task, review: &mut Review) {
    if let Some(approval) = task.review.as_ref().filter(|last| last.verdict == Verdict::Approve) {
        review.snapshot.clone_from(&approval.snapshot);
        review.manifest.clone_from(&approval.manifest);
        review.candidate.clone_from(&approval.candidate);
        review.edited_since_run.clone_from(&approval.edited_since_run);
    } else if let Some(trees) = task.report.evidence.current_trees() {
        review.snapshot = Some(trees.latest.tree.clone());
        review.manifest.clone_from(&trees.latest.manifest);
        review.candidate.clone_from(&trees.candidate);
    }
}

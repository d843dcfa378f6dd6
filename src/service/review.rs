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
        let is_to_be_delivered = task.spec.worktree.is_some() && task.area().root.is_dir();
        match present_files(&snapshots, &task) {
            Ok(Some(present)) => note_files(&task, present, &mut review)?,
            Err(error) if is_to_be_delivered && review.verdict == Verdict::Approve => {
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

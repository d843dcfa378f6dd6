//! Recording a verdict on a task.

use std::path::Path;

use jiff::Timestamp;

use super::{
    Service,
    inspect::path_in_area,
    request,
    view::{Shown, TaskView},
};
use crate::{
    context::secrets,
    domain::{
        comparison::naming,
        evidence::{LISTED, Snapshot, some_of},
        finding::{Remark, Rulings},
        review::{Review, Verdict},
        task::Task,
    },
    error::{Code, Error, Hint, Result},
    evidence::candidate::{PresentFiles, present_files},
    id::TreeId,
    runs::require_uncommitted,
    text,
    workspace::Snapshots,
};

const LONGEST_QUOTE: usize = 500;

impl Service {
    pub fn review(&self, request: request::Review) -> Result<TaskView> {
        self.record_review(request, None)
    }

    /// The same, but only while the task is as its reviewer was `shown` it.
    pub fn review_as_shown(&self, request: request::Review, shown: &Shown) -> Result<TaskView> {
        self.record_review(request, Some(shown))
    }

    fn require_files_as_shown(
        &self,
        task: &Task,
        shown: Option<&Snapshot>,
        present: Option<&Snapshot>,
    ) -> Result<()> {
        let edited = match (shown, present) {
            (None, None) => return Ok(()),
            (Some(shown), Some(present)) if shown.has_same_files(present) => return Ok(()),
            (Some(shown), Some(present)) => self.paths_between(shown, present).unwrap_or_default(),
            _ => Vec::new(),
        };
        let names = naming(&task.area().names(edited));
        let message = format!("the files have changed since you were shown them{names}");
        Err(Code::Conflict.error(message, Hint::ReadDiffAgain))
    }

    fn record_review(&self, request: request::Review, shown: Option<&Shown>) -> Result<TaskView> {
        let store = self.jobs_for_host()?.store;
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
        self.note_what_is_reviewed(&task, &snapshots, shown, &mut review)?;
        let remark = |given| self.remark(given, &task, &snapshots, review.snapshot.as_ref());
        let rulings = Rulings {
            raise: request.findings.into_iter().flatten().map(remark).collect::<Result<_>>()?,
            resolve: request.resolve.unwrap_or_default(),
            reopen: request.reopen.unwrap_or_default(),
        };
        let reviewed = store.write(|db| {
            let task = db.task(id)?;
            if let Some(shown) = shown
                && shown.entries != Shown::entries_of(&task, &db.reviews(id)?)
            {
                let message = format!("task {id} has been reviewed or checked again meanwhile");
                return Err(Code::Conflict.error(message, Hint::ReadDiffAgain));
            }
            let findings = task.findings_after(&rulings, review.verdict)?;
            task.admit_review(&review, &findings)?;
            if review.verdict == Verdict::RequestChanges {
                require_uncommitted(db, &task)?;
            }
            db.append_review(&task, &review, &findings)?;
            db.task(id)
        })?;
        self.wake_run_of(&reviewed);
        self.view_of(reviewed)
    }

    /// Gives the `review` the files as they now are, which have to be those that were `shown`.
    fn note_what_is_reviewed(
        &self,
        task: &Task,
        snapshots: &Snapshots,
        shown: Option<&Shown>,
        review: &mut Review,
    ) -> Result<()> {
        let present = present_files(snapshots, task);
        if let Some(shown) = shown {
            task.require_open()?;
            let readable = present.as_ref().ok().and_then(Option::as_ref);
            let files = readable.map(|present| &present.snapshot);
            self.require_files_as_shown(task, shown.files.as_ref(), files)?;
        }
        let (id, in_worktree) = (task.job.id, task.spec.worktree.is_some());
        match present {
            Ok(Some(present)) => note_files(task, present, review)?,
            Err(_) if in_worktree && !task.area().root.is_dir() => note_checked_files(task, review),
            Err(error) if in_worktree && review.verdict == Verdict::Approve => {
                let message = format!("task {id} cannot be approved unseen: {}", error.message);
                return Err(Code::Unavailable.error(message, error.hint));
            }
            // Files that cannot be seen any more do not stand in the way of any other verdict.
            Ok(None) | Err(_) => {}
        }
        Ok(())
    }

    /// `seen` holds the files under review.
    fn remark(
        &self,
        given: request::Finding,
        task: &Task,
        snapshots: &Snapshots,
        seen: Option<&TreeId>,
    ) -> Result<Remark> {
        self.refuse_keys_in(&given.check)?;
        if given.line.is_some() && given.path.is_none() {
            return Err(Error::invalid(
                "a finding has a `line` but no `path`",
                "Name its file too.",
            ));
        }
        let path = given.path.map(|path| path_in_area(task, &path)).transpose()?;
        let mut quote = None;
        if let (Some(tree), Some(path), Some(line)) = (seen, &path, given.line) {
            quote = self.quote(snapshots, tree, path, line);
        }
        Ok(Remark {
            text: self.settings.secrets.redact(given.text),
            path: path.map(|path| task.area().name(&path)),
            line: given.line,
            quote,
            check: given.check,
        })
    }

    /// `None` if there is no such line, as in a file that has yet to be written.
    fn quote(
        &self,
        snapshots: &Snapshots,
        tree: &TreeId,
        path: &Path,
        line: u32,
    ) -> Option<String> {
        if secrets::is_secret_file(path) {
            return None;
        }
        let bytes = snapshots.bytes_in(tree, path)?;
        let content = text::file::decode(&bytes);
        let found = content.lines().nth(line as usize - 1)?;
        let masked = secrets::mask(self.settings.secrets.redact(found.into()));
        Some(text::head(&masked, LONGEST_QUOTE)).filter(|quote| !quote.contains('\0'))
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

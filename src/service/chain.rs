//! Gathers all that a reviewer needs to know of a task.

use std::path::PathBuf;

use super::{
    Service,
    view::{ChainView, Round},
};
use crate::{
    delivery,
    domain::{
        evidence::{Candidate, Snapshot},
        proof::Proof,
        task::Task,
    },
    error::Result,
    evidence::candidate::{PresentFiles, present_files},
};

impl Service {
    pub fn chain(&self, prefix: &str) -> Result<ChainView> {
        let record = self.record(self.task(prefix)?)?;
        let task = &record.view.task;
        let rounds = self.store()?.read(|db| {
            let round = |task: Task| Ok(Round { request: db.request(task.job.id)?, task });
            db.chain(task.chain)?.into_iter().map(round).collect()
        })?;
        let (present, unseen) = match self.files_to_decide_on(task) {
            Ok(present) => (present, None),
            Err(error) => (None, Some(error)),
        };
        let unchecked = match (&present, &task.review) {
            (Some(present), _) if !ChainView::is_users_own(task) => {
                task.area().names(self.edited_since_checks(task, present)?)
            }
            (_, Some(review)) if task.proof() == Proof::None => review.edited_since_run.clone(),
            _ => Vec::new(),
        };
        let can_undo = delivery::can_undo(&self.store()?.dir, task);
        Ok(ChainView { record, rounds, present, unseen, unchecked, can_undo })
    }

    /// `None` if they no longer matter, or cannot be told from what they were.
    pub(super) fn files_to_decide_on(&self, task: &Task) -> Result<Option<PresentFiles>> {
        if task.require_open().is_err() || !task.area().root.is_dir() {
            return Ok(None);
        }
        present_files(&self.snapshots()?, task)
    }

    fn edited_since_checks(&self, task: &Task, present: &PresentFiles) -> Result<Vec<PathBuf>> {
        match task.recheck() {
            Some(recheck) => self.paths_between(&recheck.left, &present.snapshot),
            None => Ok(present.edited.clone()),
        }
    }

    pub(super) fn paths_between(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<PathBuf>> {
        self.snapshots()?.paths_of(&Candidate { base: from.clone(), work: to.clone() })
    }
}

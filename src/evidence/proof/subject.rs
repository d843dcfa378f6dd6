//! The change that is to be proved.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::{
    domain::{
        evidence::Snapshot,
        task::{Report, Task, Warning, WarningKind},
    },
    id::TreeId,
};

#[derive(Clone, Default)]
pub struct Subject {
    /// The folder that the trees are of.
    pub root: PathBuf,
    pub base: TreeId,
    pub work: Snapshot,
    pub setup: Option<String>,
    /// When the work began. Unknown for a chain of 0.1.0.
    pub began_at: Option<Timestamp>,
    /// The worker has written ignored files, or to the installed dependencies.
    pub has_unrecorded_work: bool,
    /// In a worktree: the folders of the latter.
    pub changed_dependencies: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Subject {
    /// The whole of the task's chain, as last seen.
    pub fn of_task(task: &Task, report: &Report) -> Option<Self> {
        let trees = report.evidence.complete_trees()?;
        Some(Self {
            root: task.area().root,
            base: task.spec.run_base.clone().unwrap_or(trees.base.clone()),
            work: Snapshot { tree: trees.without_litter().clone(), ..trees.latest.clone() },
            setup: task.spec.worktree.as_ref().and_then(|worktree| worktree.setup.clone()),
            began_at: trees.began_at,
            has_unrecorded_work: report.has_unrecorded_work(),
            changed_dependencies: trees.changed_dependencies.iter().cloned().collect(),
            warnings: report.warnings.clone(),
        })
    }

    pub(super) fn warning(&self, kind: WarningKind) -> Option<&Warning> {
        self.warnings.iter().find(|warning| warning.kind == kind)
    }
}

//! All the copying for one worktree, within one budget.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use crate::{
    domain::delivery::Worktree,
    os::stop::Stop,
    project::{
        copy::{Batch, Budget},
        relocation::Relocation,
    },
};

pub struct Copier<'a> {
    worktree: &'a Worktree,
    stop: Stop,
    budget: Budget,
    /// What could not be copied, and why. It is not tried again.
    failures: BTreeMap<String, String>,
}

impl<'a> Copier<'a> {
    pub fn new(worktree: &'a Worktree, stop: Stop) -> Self {
        Self { worktree, stop, budget: Budget::default(), failures: BTreeMap::new() }
    }

    pub fn failures(&self) -> Vec<String> {
        self.failures.iter().map(|(what, why)| format!("{what} ({why})")).collect()
    }

    /// Copies those of the checkout's paths that the worktree lacks, and returns them.
    pub fn bring(
        &mut self,
        what: &str,
        mut paths: Vec<PathBuf>,
        is_skipped: fn(&Path) -> bool,
    ) -> Vec<PathBuf> {
        let Worktree { repository, root, .. } = self.worktree;
        paths.retain(|path| is_free(root, path) && repository.join(path).exists());
        let mut relocation = Relocation::of(self.worktree);
        for path in paths.iter().filter(|path| repository.join(path).is_symlink()) {
            if let Ok(real) = repository.join(path).canonicalize() {
                relocation.add(&real, &root.join(path));
            }
        }
        let fill = |batch: &mut Batch| {
            let mut pairs = paths.iter().map(|path| (repository.join(path), root.join(path)));
            pairs.try_for_each(|(source, target)| batch.add(&source, &target, is_skipped))
        };
        if self.copy(what, &relocation, fill) { paths } else { Vec::new() }
    }

    /// Copies what `fill` adds to a batch. False if it could not.
    pub fn copy(
        &mut self,
        what: &str,
        relocation: &Relocation,
        fill: impl FnOnce(&mut Batch) -> io::Result<()>,
    ) -> bool {
        if self.failures.contains_key(what) {
            return false;
        }
        let mut batch = Batch::default();
        let retarget = |link: &Path, copy: &Path, target| relocation.retarget(link, copy, target);
        let copied =
            fill(&mut batch).and_then(|()| batch.copy(&mut self.budget, &self.stop, retarget));
        if let Err(error) = &copied {
            self.failures.insert(what.into(), error.to_string());
        }
        copied.is_ok()
    }
}

/// Whether nothing is at `path`, and no link on the way there leads out of `root`.
pub(super) fn is_free(root: &Path, path: &Path) -> bool {
    let mut above = path.ancestors().skip(1).map(|folder| root.join(folder).symlink_metadata());
    root.join(path).symlink_metadata().is_err()
        && above.all(|meta| meta.ok().is_none_or(|meta| meta.is_dir()))
}

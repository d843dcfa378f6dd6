//! Gives the far side a worktree like the one here.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{Remote, mirror, rescue::Keeper};
use crate::{
    domain::{
        delivery::Worktree,
        evidence::{CheckResult, Snapshot},
        placement::PlacementState,
        task::{Report, Warning, WarningKind},
    },
    error::Result,
    project::{checks_naming_checkout, given},
    runner::{
        Halt,
        loose::{self, LooseFile},
        protocol::{Furnished, Furnishings, Reply, Request},
        setup_failure,
    },
    workspace::{Found, Prober, Unfit, worktree::excludes_of},
};

impl Remote<'_> {
    /// For a worktree that has just been made here.
    pub(super) fn furnish_first(
        &mut self,
        report: &mut Report,
    ) -> Result<Option<CheckResult>, Halt> {
        self.mirror.set_state(PlacementState::Unready)?;
        // The copy here can be edited as usual, and lets us warn if one of them would be delivered.
        let Worktree { repository, root, .. } = &self.mirror.worktree;
        given::copy(repository, &self.given_files_in(repository)?, root)?;
        self.give_files(report)?;
        let setup = self.furnish_with(&self.mirror.look(None)?, false, report)?;
        // The far side would know only its own checkout, though it may well see this one.
        let naming = checks_naming_checkout(&self.need.site, &self.need.spec.checks);
        if !naming.is_empty() {
            let lead = "The checks may test or change the checkout instead of the worktree";
            report.warn_of(WarningKind::UsesCheckout, lead, &naming);
        }
        Ok(setup)
    }

    /// For a chain that has lost its place.
    pub(super) fn furnish_again(&mut self, report: &mut Report) -> Result<(), Halt> {
        let trees = report.evidence.trees.clone();
        let now = self.mirror.look(trees.as_ref().map(|trees| &trees.latest))?;
        let Some(failed) = self.furnish_with(&now, true, report)?.filter(|it| !it.passed()) else {
            return Ok(());
        };
        // The work may be what breaks it, and only the worker can mend that. It did pass on the
        // base.
        if let Some(base) = trees.map(|trees| trees.base).filter(|base| *base != now.tree) {
            let base = Snapshot { tree: base, ..now };
            if self.furnish_with(&base, true, report)?.is_some_and(|setup| setup.passed()) {
                return self.mirror.send_changes(&self.connection, self.shared()?);
            }
        }
        Err(setup_failure(&failed))
    }

    /// Sends the ignored files that the project names, as the worktree here has them.
    pub(super) fn give_files(&mut self, report: &mut Report) -> Result<(), Halt> {
        self.has_given_files = true;
        let (connection, worktree) = (&self.connection, &self.mirror.worktree);
        // Those of the checkout too, since the work may have stopped git from ignoring them here.
        let mut paths = BTreeSet::from_iter(self.given_files_in(&worktree.repository)?);
        paths.extend(self.given_files_in(&worktree.root)?);
        // A link that came back in a file's place must not lead to any other file of this machine.
        let mut prober = Prober::new(&worktree.root);
        paths.retain(|path| {
            matches!(prober.probe(path), Found::File(_) | Found::Unfit(Unfit::TooLarge))
        });
        if paths.is_empty() && self.mirror.shared().is_none() {
            return Ok(());
        }
        let files =
            Vec::from_iter(paths.into_iter().filter_map(|it| LooseFile::at(&worktree.root, it)));
        let contents = loose::contents(&worktree.root, &files);
        connection.send(&Request::Give(files))?;
        connection.write_files(contents)?;
        let keeper = Keeper { supervisor: self.need.supervisor, connection, worktree };
        connection.answer(|reply| match reply {
            Some(Reply::Files(files)) => {
                let names = self.need.site.area().names(files.iter().map(|file| &file.path));
                let folder = keeper.keep_aside(&keeper.receive(files)?.finish()?)?;
                let lead = format!(
                    "Your edits to these have replaced the worker's, whose versions are in {}",
                    folder.display()
                );
                report.warn_of(WarningKind::RunnerConflict, &lead, &names);
                Ok(())
            }
            Some(_) => Err(connection.out_of_turn()),
            None => Ok(()),
        })
    }

    fn given_files_in(&self, top: &Path) -> Result<Vec<PathBuf>> {
        let patterns = self.need.spec.project.as_ref().map_or(&[][..], |project| &project.copy);
        given::find(top, patterns, &self.mirror.snapshots)
    }

    fn furnish_with(
        &mut self,
        snapshot: &Snapshot,
        is_replacement: bool,
        report: &mut Report,
    ) -> Result<Option<CheckResult>, Halt> {
        self.mirror.set_state(PlacementState::Unready)?;
        let (parcel, excludes) =
            (self.mirror.pack_all(snapshot)?, excludes_of(&self.mirror.worktree.root)?);
        let sent = parcel.snapshot.clone();
        mirror::send(&self.connection, parcel, |parcel| {
            Request::Furnish(Furnishings { parcel, excludes, is_replacement })
        })?;
        let log = self.need.supervisor.files.setup_log(0);
        let Furnished { setup, warnings } = self.answer_with_log(log)?;
        let script = self.mirror.worktree.setup.as_deref();
        let setup = script.zip(setup).map(|(script, result)| self.cleaned(result, script));
        if !is_replacement || setup.as_ref().is_none_or(CheckResult::passed) {
            self.mirror.set_state(PlacementState::Ready(sent))?;
        }
        for Warning { kind, message } in self.cleaned_warnings(warnings) {
            report.warn(kind, message);
        }
        Ok(setup)
    }
}

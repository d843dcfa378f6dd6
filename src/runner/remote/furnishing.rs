//! Gives the far side a worktree like the one here.

use super::{Remote, mirror};
use crate::{
    domain::{
        evidence::{CheckResult, Snapshot},
        placement::PlacementState,
        task::{Report, Warning, WarningKind},
    },
    error::Result,
    project::{checks_naming_checkout, given},
    runner::{
        Halt,
        protocol::{Furnished, Furnishings, LooseFile, Request},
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
        self.give_files()?;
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
        // The work may be what breaks it, and only the worker can mend that. It did pass on the base.
        if let Some(base) = trees.map(|trees| trees.base).filter(|base| *base != now.tree) {
            let base = Snapshot { tree: base, ..now };
            if self.furnish_with(&base, true, report)?.is_some_and(|setup| setup.passed()) {
                return self.mirror.send_changes(&self.connection, self.shared()?);
            }
        }
        Err(setup_failure(&failed))
    }

    /// Sends the ignored files that the project names, as the worktree here has them. It gets a copy
    /// too, so that it can be edited as usual and we can warn if a copy would be delivered.
    pub(super) fn give_files(&mut self) -> Result<(), Halt> {
        self.has_given_files = true;
        let (checkout, root) = (&self.mirror.worktree.repository, &self.mirror.worktree.root);
        let patterns = self.need.spec.project.as_ref().map_or(&[][..], |project| &project.copy);
        let mut paths = given::find(checkout, patterns, &self.mirror.snapshots)?;
        if self.mirror.shared().is_none() {
            given::copy(checkout, &paths, root)?;
        }
        // A link that came back in a file's place must not lead to any other file of this machine.
        let mut prober = Prober::new(root);
        paths.retain(|path| {
            matches!(prober.probe(path), Found::File(_) | Found::Unfit(Unfit::TooLarge))
        });
        if paths.is_empty() {
            return Ok(());
        }
        let files: Vec<LooseFile> =
            paths.into_iter().map(|path| LooseFile::at(root, path)).collect::<Result<_>>()?;
        let contents = Vec::from_iter(files.iter().map(|file| (root.join(&file.path), file.size)));
        self.connection.send(&Request::Give(files))?;
        self.connection.write_files(contents)?;
        self.connection.single_answer()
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

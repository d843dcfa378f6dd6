//! Brings into a new worktree what its project needs but git ignores.

mod find;

use std::{
    io,
    path::{Path, PathBuf},
};

use find::Inventory;

use super::{
    Site,
    annex::{Annex, Notes},
    cargo,
    copy::{Batch, Budget},
    leaks, node, python,
    relocation::Relocation,
};
use crate::{
    domain::{
        delivery::Worktree,
        evidence::some_of,
        task::{Report, WarningKind},
    },
    error::Result,
    os::capture::Leash,
    text::shell,
    workspace::Snapshots,
};

pub fn is_dependency_folder(folder: &Path) -> bool {
    folder.ends_with("node_modules") || python::is_venv(folder)
}

pub struct Supplies<'a> {
    worktree: &'a Worktree,
    leash: Leash,
    inventory: Inventory,
    annex: Annex,
    notes: Notes,
    budget: Budget,
    /// The folders of dependencies that we have copied, from the top.
    brought: Vec<PathBuf>,
    /// What we could not copy, and why.
    failures: Vec<String>,
    /// The interpreters that only our hook keeps from the checkout's code.
    redirected: Vec<PathBuf>,
}

impl<'a> Supplies<'a> {
    /// `copy` has the patterns of the project's file.
    pub fn find(
        worktree: &'a Worktree,
        copy: &[String],
        snapshots: &Snapshots,
        leash: Leash,
    ) -> Result<Self> {
        Ok(Self {
            inventory: Inventory::of(&worktree.repository, copy, snapshots)?,
            annex: Annex::of(worktree),
            worktree,
            leash,
            notes: Notes::default(),
            budget: Budget::default(),
            brought: Vec::new(),
            failures: Vec::new(),
            redirected: Vec::new(),
        })
    }

    /// All but the installed dependencies.
    pub fn bring_files(&mut self) -> Result<()> {
        self.bring("the ignored files that it needs", &self.inventory.included.clone(), |_| false);
        if self.inventory.is_rust {
            self.bring_cargo_artifacts();
        }
        if self.inventory.is_python {
            python::install_hook(&self.annex)?;
            self.notes.is_python = true;
        }
        if let Some(venv) = self.inventory.venvs.first() {
            self.notes.guards_pip = true;
            // An environment whose interpreter has gone has none to offer.
            let _ = python::provide_interpreter(&self.annex, &self.worktree.repository.join(venv));
        }
        self.annex.save(&self.notes)
    }

    /// Those that the worktree lacks, except for any that the command `setup` is about to make.
    pub fn bring_dependencies(&mut self, setup: Option<&str>) {
        let is_wanted = |folder: &&PathBuf| {
            let has_package = self.worktree.root.join(folder).parent().is_some_and(Path::is_dir);
            has_package && !setup.is_some_and(|setup| makes_folder(setup, folder))
        };
        let venvs: Vec<PathBuf> = self.inventory.venvs.iter().filter(is_wanted).cloned().collect();
        let modules: Vec<PathBuf> =
            self.inventory.node_modules.iter().filter(is_wanted).cloned().collect();
        for venv in venvs {
            let brought =
                self.bring(&venv.to_string_lossy(), std::slice::from_ref(&venv), |_| false);
            self.brought.extend(brought);
        }
        let brought = self.bring("node_modules", &modules, node::is_cache);
        self.brought.extend(brought);

        // Also what `setup` has copied itself, and what git does not ignore.
        if let Err(error) = self.relocate() {
            self.failures.push(format!("the paths inside its dependencies ({error})"));
        }
    }

    /// Whether a `setup` that makes these folders itself may have tripped over our copies.
    pub fn may_have_hindered(&self, has_setup_passed: bool) -> bool {
        // That is what `ln -s` and `cp -r` do when their target is already a folder.
        let is_nested = |folder: &PathBuf| {
            let inner =
                self.worktree.root.join(folder).join(folder.file_name().unwrap_or_default());
            inner.symlink_metadata().is_ok()
        };
        self.brought.iter().any(|folder| !has_setup_passed || is_nested(folder))
    }

    /// Deals with each Python outside the worktree that has the checkout's code installed. The
    /// virtual environment on PATH is copied, so that pip changes the copy. Any other has our hook.
    pub fn isolate_python(&mut self, site: &Site, checks: &[String]) -> Result<()> {
        if !self.inventory.is_python {
            return Ok(());
        }
        let Worktree { repository, root, .. } = self.worktree;
        let ours = [&**root, &self.worktree.annex()];
        for importer in leaks::importers(site, checks, repository, &ours, &self.leash) {
            let can_be_copied = importer.is_on_path && self.notes.outside_venv.is_none();
            if can_be_copied && python::is_venv(&importer.prefix) {
                self.bring_outside_venv(&importer.prefix);
            } else {
                self.redirected.push(importer.prefix);
            }
            self.notes.guards_pip = true;
        }
        self.annex.save(&self.notes)
    }

    /// Says what is missing, and how the checks might not be of the worktree's code.
    pub fn warn(&self, checks: &[String], report: &mut Report) {
        let lead = "These were not copied to the worktree, so provide them with `setup`";
        report.warn_of(WarningKind::NotCopied, lead, &self.failures);

        let prefixes: Vec<String> =
            self.redirected.iter().map(|prefix| prefix.display().to_string()).collect();
        let lead = "These Pythons have the checkout's code installed. Their imports are redirected \
                    to the worktree, unless a script replaces PYTHONPATH";
        report.warn_of(WarningKind::ImportsRedirected, lead, &prefixes);

        let Worktree { repository, root, .. } = self.worktree;
        let mut leaks = Vec::new();
        for check in checks {
            if leaks::names_checkout(check, repository) {
                leaks.push(format!("`{check}` names the checkout"));
            } else if !prefixes.is_empty() && leaks::evades_hook(check) {
                leaks.push(format!(
                    "`{check}` imports from the checkout, through {}",
                    some_of(&prefixes)
                ));
            }
        }
        for folder in self.inventory.venvs.iter().chain(&self.inventory.node_modules) {
            let real = |top: &Path| top.join(folder).canonicalize().ok();
            if real(root).is_some() && real(root) == real(repository) {
                leaks.push(format!("{} is a link to the checkout's own", folder.display()));
            }
        }
        let lead = "The checks may test or change the checkout instead of the worktree";
        report.warn_of(WarningKind::UsesCheckout, lead, &leaks);
    }

    /// Copies those of the paths that the worktree has room for, and returns them.
    fn bring(
        &mut self,
        what: &str,
        paths: &[PathBuf],
        is_skipped: fn(&Path) -> bool,
    ) -> Vec<PathBuf> {
        let Worktree { repository, root, .. } = self.worktree;
        let mut paths = paths.to_vec();
        paths.retain(|path| is_free(root, path) && repository.join(path).exists());
        let fill = |batch: &mut Batch| {
            paths.iter().try_for_each(|path| {
                batch.add(&repository.join(path), &root.join(path), is_skipped)
            })
        };
        let mut relocation = Relocation::of(self.worktree);
        for path in paths.iter().filter(|path| repository.join(path).is_symlink()) {
            if let Ok(real) = repository.join(path).canonicalize() {
                relocation.add(&real, &root.join(path));
            }
        }
        if self.copy(what, &relocation, fill) { paths } else { Vec::new() }
    }

    /// False, with the reason noted, if nothing was copied.
    fn copy(
        &mut self,
        what: &str,
        relocation: &Relocation,
        fill: impl FnOnce(&mut Batch) -> io::Result<()>,
    ) -> bool {
        // One that failed before `setup` is not tried again after it.
        if self.failures.iter().any(|failure| failure.starts_with(&format!("{what} ("))) {
            return false;
        }
        let mut batch = Batch::default();
        let retarget = |link: &Path, copy: &Path, target| relocation.retarget(link, copy, target);
        let copied = fill(&mut batch)
            .and_then(|()| batch.copy(&mut self.budget, &self.leash.stop, retarget));
        if let Err(error) = &copied {
            self.failures.push(format!("{what} ({error})"));
        }
        copied.is_ok()
    }

    fn bring_outside_venv(&mut self, venv: &Path) {
        let (copy, mut relocation) = (self.annex.venv(), Relocation::of(self.worktree));
        relocation.add(venv, &copy);
        // Even with no copy, the original is taken off PATH.
        self.notes.outside_venv = Some(venv.into());
        let what = venv.to_string_lossy();
        if self.copy(&what, &relocation, |batch| batch.add(venv, &copy, |_| false))
            && let Err(error) = python::relocate(&copy, None, relocation)
        {
            self.failures.push(format!("the paths inside {what} ({error})"));
        }
    }

    fn bring_cargo_artifacts(&mut self) {
        let Worktree { repository, root, .. } = self.worktree;
        let configured = cargo::configured_target(repository);
        self.notes.cargo_target =
            configured.as_ref().map(|target| match target.strip_prefix(repository) {
                Ok(inside) if inside.starts_with("..") => self.annex.cargo_target(),
                Ok(inside) => root.join(inside),
                Err(_) => self.annex.cargo_target(),
            });
        for lock in self.inventory.cargo_locks.clone() {
            let usual = lock.with_file_name("target");
            let target = configured.clone().unwrap_or(repository.join(&usual));
            let copy = self.notes.cargo_target.clone().unwrap_or(root.join(&usual));
            if copy.symlink_metadata().is_err() {
                let fill = |batch: &mut Batch| {
                    cargo::add_artifacts(batch, &repository.join(&lock), &target, &copy)
                };
                self.copy("what Cargo has built", &Relocation::of(self.worktree), fill);
            }
        }
    }

    fn relocate(&self) -> io::Result<()> {
        let (root, relocation) = (&self.worktree.root, Relocation::of(self.worktree));
        // Never through a link, which may lead to the user's own.
        let is_ours = |folder: &&PathBuf| {
            root.join(folder).canonicalize().is_ok_and(|real| real == root.join(folder))
        };
        for venv in self.inventory.venvs.iter().filter(is_ours) {
            python::relocate(&root.join(venv), Some(venv), relocation.clone())?;
        }
        for modules in self.inventory.node_modules.iter().filter(is_ours) {
            node::relocate(&root.join(modules), &relocation)?;
        }
        Ok(())
    }
}

/// Whether nothing is at `path`, and no link on the way there leads out of `root`.
fn is_free(root: &Path, path: &Path) -> bool {
    let mut above = path.ancestors().skip(1).map(|folder| root.join(folder).symlink_metadata());
    root.join(path).symlink_metadata().is_err()
        && above.all(|meta| meta.ok().is_none_or(|meta| meta.is_dir()))
}

/// Whether the script plainly creates, links or copies a folder of this name.
fn makes_folder(script: &str, folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    shell::calls(script).iter().any(|call| {
        let has =
            |word: &str| call.arguments.iter().any(|argument| shell::last_part(argument) == word);
        match call.name() {
            "ln" | "cp" | "mv" | "rsync" | "mkdir" | "virtualenv" => has(&name),
            "uv" => has("venv") && name != "node_modules",
            python if python.starts_with("python") => {
                (has("venv") || has("virtualenv")) && has(&name)
            }
            _ => false,
        }
    })
}

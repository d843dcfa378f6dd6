//! Brings into a new worktree what its project needs but git ignores.

mod copier;
mod find;
pub mod given;
mod warnings;

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use copier::Copier;
use find::Inventory;

use super::{
    Site,
    annex::{Annex, Notes},
    cargo,
    copy::Batch,
    leaks, node, python,
    relocation::Relocation,
};
use crate::{
    domain::delivery::Worktree,
    error::{IoContext, Result},
    os::{self, capture::Leash},
    text::shell::{self, Call},
    workspace::Snapshots,
};

pub fn is_dependency_folder(folder: &Path) -> bool {
    folder.ends_with("node_modules") || python::is_venv(folder)
}

/// `path` is from `top`.
pub fn is_in_dependencies(top: &Path, path: &Path) -> bool {
    path.iter().any(|part| part == "node_modules") || python::is_in_venv(top, path)
}

pub struct Supplies<'a> {
    worktree: &'a Worktree,
    leash: Leash,
    inventory: Inventory,
    annex: Annex,
    notes: Notes,
    copier: Copier<'a>,
    /// What we have copied, from the top.
    brought: Vec<PathBuf>,
    /// The interpreters that only our hook keeps from the checkout's code.
    redirected: BTreeSet<String>,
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
            copier: Copier::new(worktree, leash.stop.clone()),
            worktree,
            leash,
            notes: Notes::default(),
            brought: Vec::new(),
            redirected: BTreeSet::new(),
        })
    }

    /// Prepares what every command there needs, whatever is copied.
    pub fn prepare_annex(&mut self) -> Result<()> {
        let Worktree { repository, root, .. } = self.worktree;
        if self.inventory.is_rust {
            self.notes.cargo_target =
                cargo::configured_target(repository).map(|target| {
                    match target.strip_prefix(repository) {
                        Ok(inside) if !inside.starts_with("..") => root.join(inside),
                        _ => self.annex.cargo_target(),
                    }
                });
        }
        if self.inventory.is_python {
            python::install_hook(&self.annex)?;
            self.notes.is_python = true;
        }
        if let Some(venv) = self.inventory.venvs.first() {
            self.notes.guards_pip = true;
            // An environment whose interpreter has gone has none to offer.
            let _ = python::provide_interpreter(&self.annex, &repository.join(venv));
        }
        self.annex.save(&self.notes)
    }

    /// Dependencies that git does not ignore have come with the project's files: a link to the
    /// user's own, or part of a virtual environment. They make way for a copy.
    pub fn make_way(&self) -> Result<()> {
        let (root, Inventory { venvs, node_modules, .. }) = (&self.worktree.root, &self.inventory);
        for folder in venvs.iter().chain(node_modules) {
            let path = root.join(folder);
            if path.is_symlink() && leaks::is_linked(folder, self.worktree) {
                fs::remove_file(&path).cannot("remove", &path)?;
            } else if venvs.contains(folder) && path.canonicalize().is_ok_and(|real| real == path) {
                os::file::remove_tree(&path).cannot("remove", &path)?;
            }
        }
        Ok(())
    }

    /// Copies all that the worktree lacks, except what the command `setup` is about to make.
    pub fn bring(&mut self, setup: Option<&str>) -> Result<()> {
        let (root, calls) = (&self.worktree.root, shell::calls(setup.unwrap_or_default()));
        let is_wanted = |path: &&PathBuf| !calls.iter().any(|call| makes(call, path));
        // What is installed for a package that has gone would bring its folder back.
        let has_package = |folder: &&PathBuf| root.join(folder).parent().is_some_and(Path::is_dir);

        let included = self.inventory.included.iter().filter(is_wanted).cloned().collect();
        self.brought
            .extend(self.copier.bring("the ignored files that it needs", included, |_| false));
        for venv in self.inventory.venvs.iter().filter(is_wanted).filter(has_package) {
            for venv in self.copier.bring(&venv.to_string_lossy(), vec![venv.clone()], |_| false) {
                python::hide_from_git(&root.join(&venv))?;
                self.brought.push(venv);
            }
        }
        let modules = self.inventory.node_modules.iter().filter(is_wanted).filter(has_package);
        self.brought.extend(self.copier.bring(
            "node_modules",
            modules.cloned().collect(),
            node::is_cache,
        ));
        for target in self.inventory.cargo_targets.clone().iter().filter(is_wanted) {
            self.bring_cargo_artifacts(target);
        }
        // Also what `setup` has copied itself.
        self.relocate().cannot("adapt the dependencies in", root)
    }

    /// Whether a `setup` that makes these paths itself may have tripped over our copies.
    pub fn may_have_hindered(&self, has_setup_passed: bool) -> bool {
        // That is what `ln -s` and `cp -r` do when their target is already a folder.
        let is_nested = |folder: &PathBuf| {
            let inner =
                self.worktree.root.join(folder).join(folder.file_name().unwrap_or_default());
            inner.symlink_metadata().is_ok()
        };
        if has_setup_passed { self.brought.iter().any(is_nested) } else { !self.brought.is_empty() }
    }

    /// Deals with the Pythons outside the project. The virtual environment in use is copied, so
    /// that installing changes the copy. Any other that has the checkout's code relies on our hook.
    pub fn isolate_python(&mut self, site: &Site, checks: &[String]) -> Result<()> {
        if !self.inventory.is_python {
            return Ok(());
        }
        let Worktree { repository, root, .. } = self.worktree;
        if let Some(venv) = python::chosen_venv().filter(|venv| !venv.starts_with(repository)) {
            self.bring_outside_venv(&venv)?;
        }
        let ours = [&**root, &self.worktree.annex()];
        for importer in leaks::importers(site, checks, repository, &ours, &self.leash) {
            let can_be_copied = importer.is_on_path && self.notes.outside_venv.is_none();
            if can_be_copied && python::is_venv(&importer.prefix) {
                self.bring_outside_venv(&importer.prefix)?;
            } else {
                self.redirected.insert(importer.prefix.display().to_string());
                self.notes.guards_pip = true;
            }
        }
        self.annex.save(&self.notes)
    }

    fn bring_outside_venv(&mut self, venv: &Path) -> Result<()> {
        let (copy, mut relocation) = (self.annex.venv(), Relocation::of(self.worktree));
        relocation.add(venv, &copy);
        let fill = |batch: &mut Batch| batch.add(venv, &copy, |_| false);
        if self.copier.copy(&venv.to_string_lossy(), &relocation, fill) {
            python::relocate(&copy, None, relocation).cannot("adapt", &copy)?;
        }
        // Even with no copy, the original is taken off PATH.
        self.notes.outside_venv = Some(venv.into());
        self.notes.guards_pip = true;
        self.annex.save(&self.notes)
    }

    /// `usual` is where a workspace builds unless the user has said otherwise.
    fn bring_cargo_artifacts(&mut self, usual: &Path) {
        let Worktree { repository, root, .. } = self.worktree;
        let lock = repository.join(usual).with_file_name("Cargo.lock");
        let target = cargo::configured_target(repository).unwrap_or(repository.join(usual));
        let copy = self.notes.cargo_target.clone().unwrap_or(root.join(usual));
        if copy.symlink_metadata().is_err() {
            let fill = |batch: &mut Batch| cargo::add_artifacts(batch, &lock, &target, &copy);
            self.copier.copy("what Cargo has built", &Relocation::of(self.worktree), fill);
            if root.join(usual).exists() {
                self.brought.push(usual.into());
            }
        }
    }

    fn relocate(&self) -> io::Result<()> {
        let (root, relocation) = (&self.worktree.root, Relocation::of(self.worktree));
        let is_folder =
            |path: &&PathBuf| root.join(path).symlink_metadata().is_ok_and(|meta| meta.is_dir());
        for venv in self.inventory.venvs.iter().filter(is_folder) {
            python::relocate(&root.join(venv), Some(venv), relocation.clone())?;
        }
        for modules in self.inventory.node_modules.iter().filter(is_folder) {
            node::relocate(&root.join(modules), &relocation)?;
        }
        Ok(())
    }
}

/// Whether the command plainly creates, links or copies something of this name.
fn makes(call: &Call, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has = |word: &str| call.arguments.iter().any(|each| shell::last_part(each) == word);
    match call.name() {
        // As its target, or as its source if that is elsewhere.
        "ln" | "cp" | "mv" | "rsync" => call.arguments.iter().any(|argument| {
            let is_elsewhere = argument.starts_with(['/', '$', '~']) || argument.starts_with("..");
            shell::last_part(argument) == name
                && (is_elsewhere || call.arguments.last() == Some(argument))
        }),
        "mkdir" | "virtualenv" => has(&name),
        "uv" => has("venv") && (name == ".venv" || has(&name)),
        python if python.starts_with("python") => (has("venv") || has("virtualenv")) && has(&name),
        _ => false,
    }
}

//! Where a job's commands run, and the variables that make them use the project as it is there.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    annex::{Annex, Notes},
    python,
};
use crate::{
    domain::{
        area::Area,
        delivery::Worktree,
        task::{Spec, Task},
    },
    error::Result,
    os::search,
};

#[derive(Clone)]
pub struct Site {
    pub dir: PathBuf,
    /// The top of the user's checkout. Absent where there is no project to test.
    checkout: Option<PathBuf>,
    worktree: Option<Worktree>,
    /// Its commands are told that the worktree is the checkout.
    stands_in: bool,
}

impl Site {
    pub fn bare(dir: &Path) -> Self {
        Self { dir: dir.into(), checkout: None, worktree: None, stands_in: false }
    }

    pub fn of(task: &Task) -> Self {
        match &task.spec {
            Spec { worktree: Some(worktree), .. } => Self::in_worktree(worktree, &task.cwd),
            Spec { project, .. } => {
                let top = project.as_ref().map_or(&*task.cwd, |project| project.top(&task.cwd));
                Self { checkout: Some(top.into()), ..Self::bare(&task.cwd) }
            }
        }
    }

    /// `cwd` is a directory of the checkout.
    pub fn in_worktree(worktree: &Worktree, cwd: &Path) -> Self {
        let checkout = Some(worktree.repository.clone());
        Self { checkout, worktree: Some(worktree.clone()), ..Self::bare(&worktree.dir_for(cwd)) }
    }

    /// The same place in a copy of the files under test.
    pub fn in_copy(&self, copy: &Worktree) -> Self {
        let site = Self::in_worktree(copy, &self.checkout().join(self.area().prefix));
        Self { stands_in: !self.is_in_worktree(), ..site }
    }

    pub fn worktree(&self) -> Option<&Worktree> {
        self.worktree.as_ref()
    }

    /// Its commands' directory, within all the files that they work on.
    pub fn area(&self) -> Area {
        let prefix = self.dir.strip_prefix(self.top()).unwrap_or(Path::new(""));
        Area { root: self.top().into(), prefix: prefix.into() }
    }

    pub fn is_in_worktree(&self) -> bool {
        self.worktree.is_some()
    }

    pub fn checkout(&self) -> &Path {
        self.checkout.as_ref().unwrap_or(&self.dir)
    }

    /// The top of the files that its commands work on.
    pub fn top(&self) -> &Path {
        self.worktree.as_ref().map_or(self.checkout(), |worktree| &worktree.root)
    }

    pub fn annex(&self) -> Option<PathBuf> {
        self.worktree.as_ref().map(Worktree::annex).filter(|annex| annex.exists())
    }

    /// The virtual environment that we activate for its commands.
    pub fn venv(&self) -> Option<PathBuf> {
        let active = env::var_os("VIRTUAL_ENV").filter(|venv| !venv.is_empty()).map(PathBuf::from);
        match &self.worktree {
            _ if active.is_none() && python::is_conda_chosen() => None,
            None if active.is_some() => None,
            // A desktop host has not activated the project's, as the user would have.
            None => python::nearest_venv(&self.dir, self.checkout.as_ref()?),
            Some(worktree) => {
                let annex = Annex::of(worktree);
                let copy_of_active =
                    active.and_then(|venv| counterpart(&venv, worktree, &annex.notes()));
                let candidates = [
                    copy_of_active,
                    python::nearest_venv(&self.dir, &worktree.root),
                    Some(annex.venv()),
                ];
                candidates.into_iter().flatten().find(|venv| python::is_venv(venv))
            }
        }
    }

    /// A worker that makes a worktree's environment anew may leave it in git's sight.
    pub fn hide_venv(&self) -> Result<()> {
        let (Some(worktree), Some(venv)) = (&self.worktree, self.venv()) else { return Ok(()) };
        // A link may lead to the user's own.
        if venv.starts_with(&worktree.root) && venv.canonicalize().is_ok_and(|real| real == venv) {
            python::hide_from_git(&venv)?;
        }
        Ok(())
    }

    pub fn set_variables(&self, command: &mut Command) {
        let Some(checkout) = &self.checkout else { return };
        let source = if self.stands_in { self.top() } else { checkout };
        command.env("WB_SOURCE_DIR", source).env("PWD", &self.dir);
        if let Some(worktree) = &self.worktree {
            point_at(worktree, command);
        }
        if let Some(venv) = self.venv() {
            command.env("VIRTUAL_ENV", &venv).env_remove("PYTHONHOME");
            prepend(command, "PATH", venv.join("bin"));
        }
    }
}

fn point_at(worktree: &Worktree, command: &mut Command) {
    let annex = Annex::of(worktree);
    let notes = annex.notes();
    let relocate = |path: PathBuf| counterpart(&path, worktree, &notes).unwrap_or(path);
    for name in ["PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"] {
        if let Some(list) = variable(command, name) {
            command.env(name, search::join(env::split_paths(&list).map(relocate)));
        }
    }
    if notes.is_python {
        command.env("WB_CHECKOUT_DIR", &worktree.repository).env("WB_WORKTREE_DIR", &worktree.root);
        prepend(command, "PYTHONPATH", annex.python_hook());
        let path = list(command, "PATH").chain([annex.programs()]);
        command.env("PATH", search::join(path));
    }
    if notes.guards_pip {
        command.env("PIP_REQUIRE_VIRTUALENV", "1");
    }
    if let Some(target) = &notes.cargo_target {
        command.env("CARGO_TARGET_DIR", target).env("CARGO_BUILD_BUILD_DIR", target);
    }
}

/// What stands in the worktree for a folder of the user's. The user's virtual environments are
/// never used, even if there is no copy. Other tools that only the checkout has still are.
fn counterpart(path: &Path, worktree: &Worktree, notes: &Notes) -> Option<PathBuf> {
    if !path.is_absolute() {
        return None;
    }
    let real = path.canonicalize().ok()?;
    if let Some(inside) = notes.outside_venv.as_ref().and_then(|venv| real.strip_prefix(venv).ok())
    {
        return Some(Annex::of(worktree).venv().iter().chain(inside).collect());
    }
    let in_checkout =
        [path, &real].into_iter().find(|path| path.starts_with(&worktree.repository))?;
    let copy = worktree.dir_for(in_checkout);
    let is_of_venv = notes.is_python && path.ancestors().take(2).any(python::is_venv);
    if is_of_venv || copy.exists() { Some(copy) } else { None }
}

fn prepend(command: &mut Command, name: &str, first: PathBuf) {
    let rest: Vec<PathBuf> = list(command, name).filter(|dir| *dir != first).collect();
    command.env(name, search::join([first].into_iter().chain(rest)));
}

fn list(command: &Command, name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let value = variable(command, name);
    Vec::from_iter(value.iter().flat_map(env::split_paths)).into_iter()
}

/// As the command would get it.
pub(super) fn variable(command: &Command, name: &str) -> Option<OsString> {
    let value = match command.get_envs().find(|(set, _)| *set == name) {
        Some((_, value)) => value.map(OsString::from),
        None => env::var_os(name),
    };
    value.filter(|value| !value.is_empty())
}

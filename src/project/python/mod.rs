//! Python's virtual environments: finding them, and adapting their copies.

mod interpreter;

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

pub use interpreter::prefix_if_importing;
use serde_json::Value;

use super::{
    annex::Annex,
    relocation::{Relocation, as_in_url},
};
use crate::{
    domain::delivery::Worktree,
    error::{IoContext, Result},
    os,
};

const MARK: &str = "pyvenv.cfg";

pub fn is_venv(folder: &Path) -> bool {
    folder.join(MARK).is_file()
}

/// `path` is from `top`.
pub fn is_in_venv(top: &Path, path: &Path) -> bool {
    path.ancestors().any(|folder| folder.parent().is_some() && is_venv(&top.join(folder)))
}

/// The environment that a listed path is, or is the mark of. One that ignores itself, as uv's
/// does, is listed by what it holds.
pub fn venv_of<'a>(top: &Path, listed: &'a Path) -> Option<&'a Path> {
    let folder = if listed.ends_with(MARK) { listed.parent()? } else { listed };
    Some(folder).filter(|folder| folder.parent().is_some() && is_venv(&top.join(folder)))
}

/// The one that the user would activate in `dir`, which is in the project at `top`.
pub fn nearest_venv(dir: &Path, top: &Path) -> Option<PathBuf> {
    let folders = dir.ancestors().take_while(|folder| folder.starts_with(top));
    let mut candidates =
        folders.flat_map(|folder| [".venv", "venv", "env", ".env"].map(|name| folder.join(name)));
    candidates.find(|candidate| is_venv(candidate))
}

/// The environment that the host's variables have chosen, by its real path.
pub fn chosen_venv() -> Option<PathBuf> {
    let named = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"].into_iter().filter_map(env::var_os);
    named.map(PathBuf::from).find(|venv| venv.is_absolute() && is_venv(venv))?.canonicalize().ok()
}

/// Most people's shells have conda's `base` active without their having chosen it.
pub fn is_conda_chosen() -> bool {
    env::var_os("CONDA_PREFIX").is_some()
        && env::var_os("CONDA_DEFAULT_ENV").is_none_or(|name| name != "base")
}

/// So that what is installed in a copy is never delivered. Newer tools do this themselves.
pub fn hide_from_git(venv: &Path) -> Result<()> {
    let path = venv.join(".gitignore");
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    fs::write(&path, "*\n").cannot("write", &path)
}

/// What setuptools makes in the folder `build` for a strict editable install. Paths are from `top`.
pub fn link_trees(top: &Path, build: &Path) -> Vec<PathBuf> {
    let names = entries(&top.join(build))
        .into_iter()
        .filter_map(|entry| Some(entry.file_name()?.to_owned()));
    let trees = names.filter(|name| name.as_encoded_bytes().starts_with(b"__editable__"));
    trees.map(|name| build.join(name)).collect()
}

/// The project's own packages that were installed without `-e`, so that no edit reaches them.
pub fn installed_as_copies(venv: &Path, worktree: &Worktree) -> Vec<String> {
    let urls =
        [&worktree.root, &worktree.repository].map(|top| format!("file://{}", as_in_url(top)));
    let mut names = Vec::new();
    for package in site_packages(venv) {
        let Ok(origin) = fs::read(package.join("direct_url.json")) else { continue };
        let origin: Value = serde_json::from_slice(&origin).unwrap_or_default();
        let url = Path::new(origin["url"].as_str().unwrap_or_default());
        let folder = &origin["dir_info"];
        if folder.is_object()
            && folder["editable"] != true
            && urls.iter().any(|top| url.starts_with(top))
        {
            names.extend(package.file_stem().map(|name| name.to_string_lossy().into_owned()));
        }
    }
    names
}

pub fn site_packages(venv: &Path) -> Vec<PathBuf> {
    entries(&venv.join("lib"))
        .iter()
        .flat_map(|library| entries(&library.join("site-packages")))
        .collect()
}

/// Points the launchers and the editable installs of a copied environment at the worktree.
/// `place` is the original's path from the top of its project, if it has one.
pub fn relocate(venv: &Path, place: Option<&Path>, mut relocation: Relocation) -> io::Result<()> {
    let launchers = entries(&venv.join("bin"));
    // The project may have been copied since, or have been reached through a link.
    if let Some(spelled) = launchers.iter().find_map(|launcher| venv_named_by(launcher)) {
        relocation.add(&spelled, venv);
        if let Some(place) = place.filter(|place| spelled.ends_with(place))
            && let [Some(old_top), Some(top)] =
                [&*spelled, venv].map(|path| path.ancestors().nth(place.iter().count()))
            && old_top.parent().is_some()
        {
            relocation.add(old_top, top);
        }
    }
    launchers.iter().try_for_each(|launcher| relocation.rewrite(launcher, true))?;
    for entry in site_packages(venv) {
        let origin = entry.join("direct_url.json");
        if is_import_hook(&entry) {
            relocation.rewrite(&entry, false)?;
        } else if origin.exists() {
            relocation.rewrite(&origin, false)?;
        }
    }
    Ok(())
}

/// The environment whose interpreter a launcher starts, in its first or its second line.
fn venv_named_by(launcher: &Path) -> Option<PathBuf> {
    if !launcher.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() < 4096) {
        return None;
    }
    let script = fs::read_to_string(launcher).ok()?;
    let mut lines = script.strip_prefix("#!")?.lines().take(2);
    let (start, _) = lines.find_map(|line| line.rsplit_once("/bin/python"))?;
    let venv = Path::new(&start[start.find('/')?..]);
    // Not `/usr`, which a script that was put there by hand may name.
    (is_venv(venv) || !venv.exists()).then(|| venv.into())
}

/// What the build back ends leave in `site-packages` for an editable install.
fn is_import_hook(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || (name.ends_with(".py") && name.contains("editable"))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Makes any interpreter that is started in the worktree import its code and not the checkout's.
pub fn install_hook(annex: &Annex) -> Result<()> {
    let folder = annex.python_hook();
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(folder.join("sitecustomize.py"), include_str!("sitecustomize.py")))
        .cannot("write to", &folder)
}

/// The user's environment is taken off PATH, and on many systems only that has a `python`.
pub fn provide_interpreter(annex: &Annex, venv: &Path) -> io::Result<()> {
    fs::create_dir_all(annex.programs())?;
    os::file::link(&venv.join("bin/python").canonicalize()?, &annex.programs().join("python"))
}

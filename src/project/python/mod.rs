//! Python's virtual environments, and the interpreters that would import the checkout's code.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use super::{annex::Annex, relocation::Relocation};
use crate::{
    error::{IoContext, Result},
    os::{
        self,
        capture::{Leash, capture},
        child::Exit,
    },
};

const MARK: &str = "pyvenv.cfg";

pub fn is_venv(folder: &Path) -> bool {
    folder.join(MARK).is_file()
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
    for library in entries(&venv.join("lib")) {
        for entry in entries(&library.join("site-packages")) {
            let origin = entry.join("direct_url.json");
            if is_import_hook(&entry) {
                relocation.rewrite(&entry, false)?;
            } else if origin.exists() {
                relocation.rewrite(&origin, false)?;
            }
        }
    }
    Ok(())
}

/// The environment whose interpreter a launcher starts, in its first or its second line.
fn venv_named_by(launcher: &Path) -> Option<PathBuf> {
    launcher.symlink_metadata().ok().filter(|meta| meta.is_file() && meta.len() < 4096)?;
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

/// If this interpreter has the checkout's code installed, the folder that it is installed in.
pub fn prefix_if_importing(
    mut interpreter: Command,
    checkout: &Path,
    leash: &Leash,
) -> Option<PathBuf> {
    // `-E` keeps our hook out of it.
    let report =
        "import os, sys; sys.stdout.buffer.write(os.fsencode('\\n'.join([sys.prefix] + sys.path)))";
    interpreter.args(["-E", "-B", "-c", report]);
    let output = capture(interpreter, &[], Duration::from_secs(30), Some(leash)).ok()?;
    if output.exit != Exit::Code(0) {
        return None;
    }
    let paths = output.stdout.split(|&byte| byte == b'\n').map(os::path_from_bytes);
    let mut paths =
        paths.filter(|path| path.is_absolute()).filter_map(|path| path.canonicalize().ok());
    let prefix = paths.next()?;
    let names_checkout = |hook: &PathBuf| {
        let code = fs::read_to_string(hook).unwrap_or_default();
        code.contains(&format!("{}/", checkout.display()))
    };
    let is_importing = paths.any(|path| {
        let mut hooks = entries(&path).into_iter().filter(|entry| is_import_hook(entry));
        (path.starts_with(checkout) && !path.starts_with(&prefix))
            || hooks.any(|hook| names_checkout(&hook))
    });
    is_importing.then_some(prefix)
}

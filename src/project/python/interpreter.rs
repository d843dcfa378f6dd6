//! Asks an interpreter whether it would import the checkout's code.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use super::{entries, is_import_hook};
use crate::os::{
    self,
    capture::{Leash, capture},
    child::Exit,
};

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

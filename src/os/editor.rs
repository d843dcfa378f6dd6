//! The user's text editor.

use std::{env, io, path::Path, process::Command};

/// False if the editor ends with an error, which is how people say that they give up.
///
/// As for git, the variable is a shell command, such as `code --wait`.
pub fn edit(path: &Path) -> io::Result<bool> {
    let chosen = ["VISUAL", "EDITOR"].into_iter().filter_map(env::var_os).find(|it| !it.is_empty());
    let mut script = chosen.unwrap_or("vi".into());
    script.push(" \"$@\"");
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(script).arg("editor").arg(path);
    // Our own output may be going to a file or to another program.
    Ok(command.stdout(io::stderr()).status()?.success())
}

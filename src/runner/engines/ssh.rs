//! OpenSSH's client.

use std::process::Command;

/// They come before the user's own settings. The worker there is to reach nothing of this
/// machine's, and nobody is here to answer a question.
const OPTIONS: &[&str] = &[
    "BatchMode=yes",
    "ConnectTimeout=15",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "RequestTTY=no",
    "EscapeChar=none",
];

/// A command gets a bare PATH, without the folders that `cargo install` and people put programs in.
/// Any login shell reads this line in the same way. With `exec`, whatever a login script has
/// started would become our child there, and be stopped with the worker's.
const COMMAND: &str =
    r#"sh -c 'PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin" workbuddy-mcp runner serve; exit'"#;

pub(super) fn dial(ssh: &mut Command, host: &str) {
    ssh.args(OPTIONS.iter().flat_map(|option| ["-o", option])).args(["--", host, COMMAND]);
}

//! Finds out whether a worker's program can hold a two-way session.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    domain::task::Spec,
    jobs::Supervisor,
    os::{self, capture::capture, child::Exit},
    project::Site,
    text,
    worker::{HelpSign, Program, Worker},
};

/// A shim stays the same when the program behind it is replaced.
const YES_HOLDS_FOR: Duration = Duration::from_secs(24 * 3600);
/// A no may also come from a passing fault, such as a launcher that had no network.
const NO_HOLDS_FOR: Duration = Duration::from_secs(3600);

pub fn is_supported(
    supervisor: &Supervisor,
    spec: &Spec,
    worker: &dyn Worker,
    program: &Program,
) -> bool {
    let Some(sign) = worker.profile().two_way_sign else { return true };
    if let Some(known) = recall(&note(supervisor, worker, program)) {
        return known;
    }
    let Some(found) = ask_for_help(supervisor, spec, program, sign) else { return false };
    remember(supervisor, worker, program, found);
    found
}

pub fn remember(
    supervisor: &Supervisor,
    worker: &dyn Worker,
    program: &Program,
    is_supported: bool,
) {
    let _ =
        os::file::replace(&note(supervisor, worker, program), is_supported.to_string().as_bytes());
}

fn note(supervisor: &Supervisor, worker: &dyn Worker, program: &Program) -> PathBuf {
    let mark = program.path.metadata().map(|meta| os::file::change_mark(&meta)).unwrap_or_default();
    let key = format!("{} {} {mark}", worker.profile().command, program.path.display());
    supervisor.store.dir.worker_note(&text::digest(key))
}

fn recall(note: &Path) -> Option<bool> {
    let age = note.metadata().ok()?.modified().ok()?.elapsed().ok()?;
    let is_supported = fs::read_to_string(note).ok()?.parse().ok()?;
    (age < if is_supported { YES_HOLDS_FOR } else { NO_HOLDS_FOR }).then_some(is_supported)
}

/// A wrapper may pass the question on, and yet read its input to the end first. So the program is
/// given a line, which has to be still there afterwards.
fn ask_for_help(
    supervisor: &Supervisor,
    spec: &Spec,
    program: &Program,
    sign: HelpSign,
) -> Option<bool> {
    let mut command = program.in_shell(r#""$@" && read -r unread"#);
    command.args(sign.arguments);
    // One that ignores its arguments sets to work, so it gets an empty folder.
    let folder = tempfile::tempdir_in(supervisor.temp_dir().ok()?).ok()?;
    let command = supervisor.prepare(command, &Site::bare(folder.path()), spec, None).ok()?;
    let help = capture(command, b"\n", program.time_to_answer(), Some(&supervisor.leash())).ok()?;
    Some(
        help.exit == Exit::Code(0) && String::from_utf8_lossy(&help.stdout).contains(sign.mentions),
    )
}

//! Finds out whether a worker's program can hold a two-way session.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    domain::task::Spec,
    jobs::JobContext,
    os::{self, capture::capture, child::Exit},
    project::Site,
    text,
    worker::{HelpSign, Program, Worker},
};

/// A shim stays the same when the program behind it is replaced.
const YES_HOLDS_FOR: Duration = Duration::from_secs(24 * 3600);
/// A no may also come from a passing fault, such as a launcher that had no network.
const NO_HOLDS_FOR: Duration = Duration::from_secs(3600);

pub struct TwoWay<'a> {
    job: JobContext<'a>,
    program: &'a Program,
    sign: Option<HelpSign>,
    /// The file that has the last answer.
    note: PathBuf,
}

impl<'a> TwoWay<'a> {
    pub fn of(job: JobContext<'a>, worker: &dyn Worker, program: &'a Program) -> Self {
        let (profile, path) = (worker.profile(), &program.path);
        let mark = path.metadata().map(|meta| os::file::change_mark(&meta)).unwrap_or_default();
        let key = format!("{} {} {mark}", profile.command, path.display());
        let note = job.state.worker_note(&text::digest(key));
        Self { job, program, sign: profile.two_way_sign, note }
    }

    pub fn is_supported(&self, spec: &Spec) -> bool {
        let Some(sign) = self.sign else { return true };
        if let Some(known) = recall(&self.note) {
            return known;
        }
        let Some(found) = ask_for_help(self.job, spec, self.program, sign) else { return false };
        self.remember(found);
        found
    }

    pub fn remember(&self, is_supported: bool) {
        let _ = os::file::replace(&self.note, is_supported.to_string().as_bytes());
    }
}

fn recall(note: &Path) -> Option<bool> {
    let age = note.metadata().ok()?.modified().ok()?.elapsed().ok()?;
    let is_supported = fs::read_to_string(note).ok()?.parse().ok()?;
    (age < if is_supported { YES_HOLDS_FOR } else { NO_HOLDS_FOR }).then_some(is_supported)
}

/// A wrapper may pass the question on, and yet read its input to the end first. So the program is
/// given a line, which has to be still there afterwards.
fn ask_for_help(job: JobContext, spec: &Spec, program: &Program, sign: HelpSign) -> Option<bool> {
    let mut command = program.in_shell(r#""$@" && read -r unread"#);
    command.args(sign.arguments);
    // One that ignores its arguments sets to work, so it gets an empty folder.
    let folder = tempfile::tempdir_in(job.temp_dir().ok()?).ok()?;
    let command = job.prepare(command, &Site::bare(folder.path()), spec, None).ok()?;
    let help = capture(command, b"\n", program.time_to_answer(), Some(&job.leash())).ok()?;
    Some(
        help.exit == Exit::Code(0) && String::from_utf8_lossy(&help.stdout).contains(sign.mentions),
    )
}

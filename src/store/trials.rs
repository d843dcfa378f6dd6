//! Remembers what a check gave in a scratch copy, for later rounds and other steps.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use super::StateDir;
use crate::{
    domain::test_results::CheckRun,
    os::{self, lock},
    text,
};

/// Tests may rest on what no key covers, such as a database or the date.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// Losing it costs only time, so its failures are no errors.
pub struct TrialCache {
    folder: PathBuf,
}

impl TrialCache {
    pub fn open(state_dir: &StateDir) -> Self {
        Self { folder: state_dir.root().join("trials") }
    }

    pub fn get(&self, key: &str) -> Option<CheckRun> {
        let path = self.path(key, "json");
        if has_expired(&path) {
            return None;
        }
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    pub fn put(&self, key: &str, run: &CheckRun) {
        self.remove_expired();
        if let Ok(json) = serde_json::to_vec(run) {
            let _ = os::file::replace(&self.path(key, "json"), &json);
        }
    }

    /// Lets one of several jobs that need the same results make them. `None` while another does.
    pub fn try_turn(&self, key: &str) -> io::Result<Option<File>> {
        os::file::create_private_dir(&self.folder)?;
        lock::within(&self.path(key, "lock"), Duration::from_millis(100))
    }

    pub fn remove_expired(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if has_expired(&entry.path()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    fn path(&self, key: &str, extension: &str) -> PathBuf {
        self.folder.join(text::digest(key)).with_extension(extension)
    }
}

fn has_expired(path: &Path) -> bool {
    let written = path.metadata().and_then(|meta| meta.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME))
}

//! Reads the changed tests for `domain::tampering` to judge.

use crate::{
    domain::{
        area::Area,
        tampering::{self, File},
    },
    error::Result,
    workspace::{Change, Snapshots},
};

/// Each test or test setting that the changes may have weakened, with what was done to it.
pub fn find(snapshots: &Snapshots, area: &Area, changes: &[Change]) -> Result<Vec<String>> {
    let watched: Vec<&Change> = changes
        .iter()
        .filter(|change| change.paths().any(|path| tampering::is_watched(&path.to_string_lossy())))
        .collect();
    let mut findings = Vec::new();
    // In batches, to bound the memory that a sweeping change takes.
    for batch in watched.chunks(64) {
        let versions: Vec<_> =
            batch.iter().flat_map(|change| change.old.iter().chain(&change.new)).collect();
        let contents = snapshots.contents(&versions)?;
        let files: Vec<_> = versions
            .iter()
            .zip(&contents)
            .map(|(version, bytes)| (area.name(&version.path), String::from_utf8_lossy(bytes)))
            .collect();
        let mut files = files.iter().map(|(path, text)| File { path, text });
        for change in batch {
            let [old, new] =
                [&change.old, &change.new].map(|side| side.as_ref().and_then(|_| files.next()));
            if let Some((file, finding)) = old.or(new).zip(tampering::judge(old, new)) {
                findings.push(format!("{} ({finding})", file.path));
            }
        }
    }
    Ok(findings)
}

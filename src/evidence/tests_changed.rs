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
        for (change, texts) in batch.iter().zip(snapshots.texts(batch)?) {
            let sides = [&change.old, &change.new];
            let paths = sides.map(|side| side.as_ref().map(|version| area.name(&version.path)));
            let [old, new] = [0, 1]
                .map(|side| paths[side].as_deref().map(|path| File { path, text: &texts[side] }));
            if let Some((file, finding)) = old.or(new).zip(tampering::judge(old, new)) {
                findings.push(format!("{} ({finding})", file.path));
            }
        }
    }
    Ok(findings)
}

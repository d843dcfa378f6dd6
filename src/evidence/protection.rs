//! Which files of a task's work area are protected.

use std::{collections::BTreeMap, path::Path};

use crate::{
    domain::{
        area::Area,
        evidence::{LISTED, Snapshot},
        task::Task,
    },
    error::Result,
    workspace::{Patterns, Snapshots},
};

/// It takes paths from the area's root. The patterns are relative to the task's directory.
pub struct Protection {
    patterns: Patterns,
    area: Area,
}

impl Protection {
    pub fn of(task: &Task) -> Result<Self> {
        Self::new(&task.spec.protected_paths, task.area())
    }

    pub fn new(patterns: &[String], area: Area) -> Result<Self> {
        Ok(Self { patterns: Patterns::new("the protected paths", patterns)?, area })
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.patterns.cover(&self.area.relative(path))
    }

    /// Fingerprints of the ignored files that a pattern names, by their paths from the root.
    pub fn guard(
        &self,
        snapshots: &Snapshots,
        first: &Snapshot,
    ) -> Result<BTreeMap<String, String>> {
        let mut guarded = BTreeMap::new();
        let unseen = snapshots.unseen(first)?;
        let named = unseen.iter().filter(|path| self.patterns.name(&self.area.relative(path)));
        for path in named.take(LISTED) {
            let fingerprint = Snapshots::fingerprint(&self.area.root.join(path));
            guarded.extend(path.to_str().map(String::from).zip(fingerprint));
        }
        Ok(guarded)
    }

    /// The protected ones among the `changed` paths, and the guarded files that now differ.
    pub fn violations<'a>(
        &self,
        changed: impl Iterator<Item = &'a Path>,
        guarded: &'a BTreeMap<String, String>,
    ) -> Vec<String> {
        let mut paths: Vec<&Path> = changed.filter(|path| self.covers(path)).collect();
        paths.dedup();
        for (path, was) in guarded {
            let differs = Snapshots::fingerprint(&self.area.root.join(path)).as_ref() != Some(was);
            if differs && !paths.contains(&Path::new(path)) {
                paths.push(Path::new(path));
            }
        }
        self.area.names(paths.into_iter().take(LISTED))
    }
}

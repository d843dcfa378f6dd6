//! Which files of a task's work area are protected.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};

use crate::{
    domain::{
        area::{self, Area},
        evidence::{LISTED, Snapshot},
        project::{PROJECT_FILE, ProjectRules},
        task::{Spec, Task},
    },
    error::Result,
    workspace::{Patterns, Snapshots},
};

/// It takes paths from the area's root.
pub struct Protection {
    /// Relative to the task's directory.
    of_call: Patterns,
    /// Relative to the top of the project.
    of_project: Patterns,
    rules: ProjectRules,
    area: Area,
    /// A reviewer has let the chain change these.
    overridden: Vec<String>,
}

impl Protection {
    pub fn of(task: &Task) -> Result<Self> {
        let own = task.spec.overrides.iter().filter(|given| given.chain == task.chain);
        let overridden = own.flat_map(|given| given.protected_paths.clone()).collect();
        Ok(Self { overridden, ..Self::new(&task.spec, task.area())? })
    }

    pub fn new(spec: &Spec, area: Area) -> Result<Self> {
        let rules = spec.project.clone().unwrap_or_default();
        let file = spec.project.as_ref().map(|_| format!("/{PROJECT_FILE}"));
        Ok(Self {
            of_call: Patterns::new("the protected paths", &spec.protected_paths)?,
            of_project: Patterns::new(PROJECT_FILE, rules.protected_paths.iter().chain(&file))?,
            rules,
            area,
            overridden: Vec::new(),
        })
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.matches(path, Patterns::cover)
    }

    /// Whether a pattern matches the file itself, and not only a folder that holds it.
    pub fn names(&self, path: &Path) -> bool {
        self.matches(path, Patterns::name)
    }

    /// Whether a pattern spells out the last name of this path.
    pub fn mentions(&self, path: &Path) -> bool {
        self.of_call.mention(path) || self.of_project.mention(path)
    }

    /// Apart from the project's own file.
    pub fn has_patterns(&self) -> bool {
        !self.of_call.is_empty() || !self.rules.protected_paths.is_empty()
    }

    fn matches(&self, path: &Path, test: fn(&Patterns, &Path) -> bool) -> bool {
        let relative = self.area.relative(path);
        let from_top = area::follow(&self.rules.prefix, &relative);
        test(&self.of_call, &relative) || from_top.is_some_and(|path| test(&self.of_project, &path))
    }

    /// Fingerprints of the ignored files that a pattern names, by their paths from the root.
    pub fn guard(
        &self,
        snapshots: &Snapshots,
        first: &Snapshot,
    ) -> Result<BTreeMap<String, String>> {
        let mut guarded = BTreeMap::new();
        let unseen = snapshots.unseen(first)?;
        let named = unseen.iter().filter(|path| self.names(path));
        // In a subfolder of the checkout, the project's file lies above the area.
        let file = self.rules.way_up().join(PROJECT_FILE);
        let above =
            Some(&file).filter(|file| self.rules.has_file && self.area.resolve(file).is_none());
        for path in named.take(LISTED).chain(above) {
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
        // A folder is among them if it cannot be listed, and then stands for all that it holds.
        let is_covered = |path: &&Path| {
            self.covers(path)
                || (self.covers(&path.join("*")) && self.area.root.join(path).is_dir())
        };
        let mut paths: Vec<&Path> = changed.filter(is_covered).collect();
        let mut seen = HashSet::new();
        paths.retain(|path| seen.insert(*path));
        for (path, was) in guarded {
            let differs = Snapshots::fingerprint(&self.area.root.join(path)).as_ref() != Some(was);
            if differs && !paths.contains(&Path::new(path)) {
                paths.push(Path::new(path));
            }
        }
        paths.retain(|path| !self.overridden.contains(&self.area.name(path)));
        self.area.names(paths.into_iter().take(LISTED))
    }
}

//! Changes that the checks cannot see, because a worktree has copies of what was built and
//! installed in the checkout.

use std::path::PathBuf;

use crate::{
    domain::{
        evidence::{Candidate, Trees},
        task::Task,
    },
    error::Result,
    project::{self, requirements},
    workspace::{Snapshots, Version},
};

/// The changed sources of extension modules.
pub(super) fn sources(
    snapshots: &Snapshots,
    task: &Task,
    work: &Candidate,
) -> Result<Vec<PathBuf>> {
    let has_extension = |path: &PathBuf, ends: &[&str]| {
        path.extension().is_some_and(|end| ends.iter().any(|each| end == *each))
    };
    let builds =
        |check: &String| ["install", "build", "develop"].iter().any(|word| check.contains(word));
    let checks = &task.spec.checks;
    if task.spec.worktree.is_none()
        || checks.is_empty()
        || checks.iter().any(builds)
        || !snapshots.unseen(&work.work)?.iter().any(|path| has_extension(path, &["so"]))
    {
        return Ok(Vec::new());
    }
    let mut sources = snapshots.paths_of(work)?;
    sources.retain(|path| {
        has_extension(path, &["c", "cc", "cpp", "h", "hpp", "pyx", "pxd", "rs", "f90"])
    });
    Ok(sources)
}

/// The manifests and lock files that ask for other dependencies than the checks will have.
pub(super) fn requirements(
    snapshots: &Snapshots,
    task: &Task,
    trees: &Trees,
) -> Result<Vec<PathBuf>> {
    let Some(worktree) = &task.spec.worktree else { return Ok(Vec::new()) };
    // What a step's worker installs reaches neither the later steps nor the final checks.
    let is_provided_for = if task.is_step_of_run() {
        worktree.setup.as_ref().is_some_and(|setup| requirements::sets_up(setup, task.dir()))
    } else {
        task.spec.checks.is_empty() || !trees.changed_dependencies.is_empty()
    };
    if is_provided_for || task.spec.checks.iter().any(|check| requirements::installs(check)) {
        return Ok(Vec::new());
    }
    let given = snapshots.unseen(&trees.latest)?;
    if !given.iter().any(|path| project::is_in_dependencies(&worktree.root, path))
        && project::outside_venv(worktree).is_none()
    {
        return Ok(Vec::new());
    }
    let read = |side: &Option<Version>| -> Result<Vec<u8>> {
        Ok(snapshots.contents(&Vec::from_iter(side))?.concat())
    };
    let mut changed = Vec::new();
    for change in snapshots.changes(&trees.base, trees.without_litter())? {
        let path = change.path();
        if requirements::are_listed_in(path)
            && requirements::differ(path, &read(&change.old)?, &read(&change.new)?)
        {
            changed.push(path.to_owned());
        }
    }
    Ok(changed)
}

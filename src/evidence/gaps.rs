//! Warnings of what a task's diff does not show, or its delivery does not carry.

use std::path::PathBuf;

use crate::{
    domain::{
        evidence::{Candidate, Trees, some_of},
        task::{Report, Task, WarningKind},
    },
    error::Result,
    workspace::{Snapshots, Taken},
};

/// Also withdraws the warnings that no longer hold. `taken` is the latest snapshot.
pub(super) fn warn(
    snapshots: &Snapshots,
    task: &Task,
    trees: &Trees,
    taken: &Taken,
    report: &mut Report,
) -> Result<()> {
    let gaps = gaps_in_snapshots(snapshots, task, trees, taken)?;
    report.warnings.retain(|warning| warning.kind != WarningKind::SnapshotIncomplete);
    if !gaps.is_empty() {
        report.warn(WarningKind::SnapshotIncomplete, gaps.join(" "));
    }

    let whole = Candidate { base: trees.start_of_chain(), work: trees.latest.clone() };
    let changes = snapshots.repository_changes(&whole)?;
    report.warn_of(
        WarningKind::RepositoryChanged,
        "These submodules or nested repositories were added, removed or set to another commit, \
         and a delivery handles only their files",
        &task.area().names(changes.iter().map(|change| &change.path)),
    );

    let lead = "The worker wrote these, but git ignores them, so they are not delivered";
    report.warn_of(WarningKind::IgnoredFiles, lead, &task.area().names(&trees.ignored_work));
    report.warn_of(
        WarningKind::DependenciesChanged,
        "The worker changed the worktree's copy of these. The checks use that, but yours stays as \
         it was",
        &task.area().names(&trees.changed_dependencies),
    );

    let lead = "The checks may use compiled modules that were built before these sources changed";
    let stale = stale_sources(snapshots, task, &whole)?;
    report.warn_of(WarningKind::StaleBuild, lead, &task.area().names(stale));
    Ok(())
}

/// A worktree gets the extension modules that were built in the checkout.
fn stale_sources(snapshots: &Snapshots, task: &Task, work: &Candidate) -> Result<Vec<PathBuf>> {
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

/// A sentence for each.
fn gaps_in_snapshots(
    snapshots: &Snapshots,
    task: &Task,
    trees: &Trees,
    taken: &Taken,
) -> Result<Vec<String>> {
    let (area, mut gaps) = (task.area(), Vec::new());
    if trees.starts_late {
        gaps.push("Earlier rounds have no snapshots, so their changes are unknown.".into());
    }
    if task.spec.worktree.as_ref().is_some_and(|worktree| worktree.root != area.root) {
        let gap = "An older version began this chain, so edits outside its directory are neither \
                   shown nor delivered.";
        gaps.push(gap.into());
    }
    let surroundings = snapshots.surroundings(trees.surroundings.as_ref())?;
    let gone = area.names(surroundings.vanished(&area.root));
    if !gone.is_empty() {
        let gone = some_of(&gone);
        gaps.push(format!("These were in no snapshot, and are no longer in their place: {gone}."));
    }
    let with_reason = |(path, reason): &(PathBuf, _)| format!("{} ({reason})", area.name(path));
    let left_out: Vec<String> = taken.left_out.iter().map(with_reason).collect();
    if !left_out.is_empty() {
        gaps.push(format!("These are watched, but no diff shows them: {}.", some_of(&left_out)));
    }
    Ok(gaps)
}

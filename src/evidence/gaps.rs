//! Warnings of what a task's diff does not show, or its delivery does not carry.

use std::path::PathBuf;

use super::{given, stale};
use crate::{
    domain::{
        evidence::{Trees, some_of},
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
    report.withdraw(WarningKind::SnapshotIncomplete);
    if !gaps.is_empty() {
        report.warn(WarningKind::SnapshotIncomplete, gaps.join(" "));
    }

    let whole = trees.whole_chain();
    let changes = snapshots.repository_changes(&whole)?;
    report.warn_of(
        WarningKind::RepositoryChanged,
        "These submodules or nested repositories were added, removed or set to another commit, \
         and a delivery handles only their files",
        &task.area().names(changes.iter().map(|change| &change.path)),
    );

    let lead = match task.spec.worktree {
        Some(_) => {
            "These were written in the worktree, but are ignored files, and are not delivered"
        }
        None => "These were written, but a new ignore rule keeps them out of the diff",
    };
    report.warn_of(WarningKind::IgnoredFiles, lead, &task.area().names(&trees.ignored_work));
    report.warn_of(
        WarningKind::DependenciesChanged,
        "The worker changed the worktree's copy of these. The checks use that, but yours stays as \
         it was",
        &Vec::from_iter(trees.changed_dependencies.clone()),
    );

    let lead = "The checks may use compiled modules that were built before these sources changed";
    let sources = stale::sources(snapshots, task, &whole)?;
    report.warn_of(WarningKind::StaleBuild, lead, &task.area().names(sources));

    let lead = if task.is_step_of_run() {
        "Later steps and the final checks get the checkout's dependencies, unless the run is given \
         a `setup` that installs what these now ask for"
    } else {
        "The checks use the checkout's dependencies, as nothing has installed what these now ask \
         for"
    };
    let requirements = stale::requirements(snapshots, task, trees)?;
    report.warn_of(WarningKind::StaleDependencies, lead, &task.area().names(requirements));

    if let Some(candidate) = &trees.candidate {
        let lead = "These new files would be delivered, and may hold what was in your ignored \
                    files, such as a key";
        let copies = given::possible_copies(snapshots, &task.area().root, candidate)?;
        report.warn_of(WarningKind::PrivateFiles, lead, &task.area().names(copies));
    }
    Ok(())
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
    let given = given::unignored(snapshots, task, &trees.whole_chain())?;
    let left_out = taken.left_out.iter().filter(|(path, _)| !given.contains(path));
    let left_out: Vec<String> = left_out.map(with_reason).collect();
    if !left_out.is_empty() {
        gaps.push(format!("These are watched, but no diff shows them: {}.", some_of(&left_out)));
    }
    Ok(gaps)
}

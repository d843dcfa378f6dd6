//! What `setup` does to the project's own files.

use crate::{
    domain::{
        area::Area,
        task::{Report, WarningKind},
    },
    project::is_in_dependencies,
    store::StateDir,
    workspace::{Change, Snapshots, Taken},
};

/// Runs `set_up`, and warns if it adds or changes a file of the project. The chain begins after
/// it, so the checks would rely on a change that no delivery makes.
pub fn watch<T>(
    state: &StateDir,
    area: &Area,
    report: &mut Report,
    set_up: impl FnOnce() -> T,
) -> T {
    let Ok(snapshots) = Snapshots::open(state.root()) else { return set_up() };
    let before = snapshots.take(&area.root, None);
    let outcome = set_up();
    // If a snapshot fails here, so does the chain's first, which says so.
    let changes = before.and_then(|Taken { snapshot, .. }| {
        let after = snapshots.take(&area.root, Some(&snapshot))?.snapshot;
        snapshots.changes(&snapshot.tree, &after.tree)
    });
    let is_installed =
        |change: &&Change| change.old.is_none() && is_in_dependencies(&area.root, change.path());
    let edited = changes.iter().flatten().filter(|change| !is_installed(change));
    report.warn_of(
        WarningKind::SetupChangedFiles,
        "`setup` changed these files, which the checks see, but that change is not delivered",
        &area.names(edited.map(Change::path)),
    );
    outcome
}

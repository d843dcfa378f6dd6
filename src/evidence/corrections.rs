//! In place, tells a person's corrections to the work from edits that are their own affair.

use std::{collections::HashSet, path::Path};

use crate::{
    domain::evidence::{Candidate, Snapshot},
    error::Result,
    id::TreeId,
    workspace::Snapshots,
};

/// Of the edits by hand from `before` to `after`: those to files in which they change or remove a
/// line that the `work` wrote. Without them, a line that someone had taken out would be committed.
pub(super) fn find(
    snapshots: &Snapshots,
    work: &[Candidate],
    before: Snapshot,
    after: &TreeId,
) -> Result<Option<Candidate>> {
    let mut edits = snapshots.changes(&before.tree, after)?;
    if edits.is_empty() {
        return Ok(None);
    }
    let mut worked_on = HashSet::new();
    for part in work {
        worked_on.extend(snapshots.paths_of(part)?);
    }
    edits.retain(|edit| {
        let Some(path) = edit.old.as_ref().map(|old| &old.path) else { return false };
        if !worked_on.contains(path) {
            return false;
        }
        let lost = lines_only_in(snapshots, path, &before.tree, after);
        let wrote_one = |part: &Candidate| {
            !lines_only_in(snapshots, path, &part.work.tree, &part.base.tree).is_disjoint(&lost)
        };
        work.iter().any(wrote_one)
    });
    if edits.is_empty() {
        return Ok(None);
    }
    let tree = snapshots.with_changes(&before.tree, &edits)?;
    Ok(Some(Candidate { work: Snapshot { tree, ..before.clone() }, base: before }))
}

fn lines_only_in(
    snapshots: &Snapshots,
    path: &Path,
    one: &TreeId,
    other: &TreeId,
) -> HashSet<Vec<u8>> {
    let lines = |tree| -> HashSet<Vec<u8>> {
        let Some(content) = snapshots.bytes_in(tree, path) else { return HashSet::new() };
        content.split(|&byte| byte == b'\n').map(Vec::from).collect()
    };
    &lines(one) - &lines(other)
}

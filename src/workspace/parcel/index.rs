//! What the other side has told its git, and a snapshot here has to learn from ours.

use std::path::Path;

use crate::{
    domain::evidence::Candidate,
    error::Result,
    os,
    workspace::{
        Snapshots,
        git::{self, Git},
        submodule::{Nested, index_record},
    },
};

/// Updates the index of `dir`, to which the `change` has just been made by writing these files.
pub(super) fn follow(
    snapshots: &Snapshots,
    change: &Candidate,
    written: &[&Path],
    dir: &Path,
) -> Result<()> {
    let git = Git::user(dir);
    for change in snapshots.repository_changes(change)? {
        match change.new {
            Some(Nested::Submodule(id)) => {
                let record = index_record(&change.path, &id);
                git.feed(&["update-index", "-z", "--index-info"], &record)?;
            }
            _ if change.is_of_submodule() => {
                git.with_paths(&["update-index", "--force-remove"], &[change.path])?;
            }
            _ => {}
        }
    }
    add_by_force(snapshots, change, written, &git)
}

/// The other side counts these as the project's, so a rule that ignores them has been overruled
/// there.
fn add_by_force(
    snapshots: &Snapshots,
    change: &Candidate,
    written: &[&Path],
    git: &Git,
) -> Result<()> {
    if written.is_empty() {
        return Ok(());
    }
    // It names only those that the index lacks, and its exit code is whether there are any.
    let ignored = git.attempt(&["check-ignore", "-z", "--stdin"], &git::nul_list(written))?.stdout;
    let mut ignored: Vec<_> = git::records(&ignored).map(os::path_from_bytes).collect();
    if ignored.is_empty() {
        return Ok(());
    }
    let old = snapshots.files_of(&change.base.tree)?;
    ignored.retain(|path| !old.contains(path));
    git.add_by_force(&ignored)
}

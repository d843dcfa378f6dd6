//! The user's files, seen through git. All use of git is here.
//!
//! [`Snapshots`] records files, [`Merge`] works out the edits that carry a change into a directory,
//! and [`Journal`] alone makes such edits. [`worktree`] makes and sets aside whole worktrees,
//! and a [`parcel`] takes a snapshot to another machine.

mod branches;
mod commits;
mod content;
mod diff;
mod export;
mod folders;
mod git;
mod history;
mod journal;
mod listing;
mod manifest;
mod marks;
mod merge;
mod overview;
mod parcel;
mod patch;
mod patterns;
mod probe;
mod prune;
mod remote;
mod replay;
mod repository;
mod scan;
mod selection;
mod snapshot;
mod storing;
mod submodule;
mod surroundings;
#[cfg(test)]
mod tests;
mod tree;
mod watch;
mod work_diff;
pub mod worktree;

pub use branches::{Branch, Branches};
pub use commits::Commit;
pub use content::Edits;
pub use diff::{Change, LineCounts, Version};
pub use git::{is_repository, repository_root};
pub use journal::Journal;
pub use merge::{CONFLICTS_FOLDER, MARKERS, Merge, Merged};
pub use parcel::{Incoming, Label, Outgoing, Unpacked, is_plain_path};
pub use patch::sections;
pub use patterns::Patterns;
pub use probe::{Found, Prober, Unfit};
pub use remote::Remote;
pub use replay::Replayed;
pub use repository::Repository;
pub use snapshot::{Snapshots, Taken};
pub use surroundings::Surroundings;
pub use watch::Watched;

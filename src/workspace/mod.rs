//! The user's files, seen through git. All use of git is here.

mod diff;
mod git;
mod history;
pub mod journal;
mod listing;
mod merge;
mod patterns;
mod prune;
mod snapshot;
pub mod worktree;

pub use diff::{Change, sections};
pub use git::repository_root;
pub use history::Repository;
pub use listing::{Found, Prober};
pub use merge::Merge;
pub use patterns::Patterns;
pub use snapshot::{Snapshots, Taken};

//! The user's files, seen through git. All use of git is here.

mod diff;
mod git;
mod history;
mod listing;
mod patterns;
mod snapshot;

pub use diff::{Change, sections};
pub use git::repository_root;
pub use history::Repository;
pub use listing::{Found, Prober};
pub use patterns::Patterns;
pub use snapshot::Snapshots;

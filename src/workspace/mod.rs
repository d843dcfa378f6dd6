//! The user's files, seen through git. All use of git is here.

mod diff;
mod git;
mod listing;
mod patterns;
mod snapshot;

pub use diff::Change;
pub use patterns::Patterns;
pub use snapshot::Snapshots;

//! What each operation can be asked. Every face goes through the same declarations and limits.

mod overview;
mod params;
mod plans;
mod project;
mod tasks;
mod workplan;

pub use overview::Overview;
use params::{Case, Param, unraw};
pub use params::{Request, missing, one_of};
pub use plans::*;
pub use project::ProjectFile;
pub use tasks::*;
pub use workplan::Plan;

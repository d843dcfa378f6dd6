//! What this program sees for itself: what changed, whether the checks pass, and what that proves.

pub mod candidate;
pub mod changes;
pub mod checks;
mod corrections;
pub mod furnish;
mod gaps;
pub mod given;
mod guard;
mod ignored;
pub mod leftovers;
pub mod missing;
pub mod proof;
pub mod protection;
pub mod reports;
pub mod setup_changes;
mod sight;
mod stale;
mod tests_changed;

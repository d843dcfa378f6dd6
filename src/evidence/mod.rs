//! What this program sees for itself: what changed, and whether the checks pass.

pub mod candidate;
pub mod changes;
pub mod checks;
mod gaps;
mod given;
mod ignored;
pub mod leftovers;
pub mod missing;
pub mod protection;
mod sight;
mod stale;
mod tests_changed;

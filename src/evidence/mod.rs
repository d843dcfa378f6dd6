//! What this program sees for itself: what changed, and whether the checks pass.

pub mod candidate;
pub mod changes;
pub mod checks;
mod gaps;
pub mod leftovers;
pub mod protection;
mod tests_changed;

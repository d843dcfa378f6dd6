//! What this program sees for itself: what changed, and whether the checks pass.

pub mod changes;
pub mod checks;

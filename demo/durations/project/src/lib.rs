//! Durations as people write them.

mod format;
mod parse;

pub use format::*;
pub use parse::parse;

//! Packs a codebase into a model's window: select the files, rank them, and step down from full
//! text to outline to name until they fit.

pub mod outline;
mod pack;
mod rank;
pub mod secrets;
mod select;
mod terms;
pub mod tokens;

pub use pack::{Pack, Wanted};
pub use select::{CONTEXT_FILE, Codebase, IGNORE_FILE, Rules};

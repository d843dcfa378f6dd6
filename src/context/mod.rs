//! Packs a codebase into a model's window.
//!
//! [`select`] lists the files that a model may see. [`survey`] cuts each into [`pieces`] and counts
//! the terms of the [`query`] in them, and [`rank`] weighs the [`signals`] that this gives.
//! [`choose`] spends the budget, and [`pack`] writes out what it chose.

mod cache;
mod choose;
mod excerpt;
mod grammar;
mod lines;
mod mentions;
pub mod outline;
mod pack;
mod packer;
mod pieces;
mod query;
mod rank;
pub mod secrets;
mod select;
mod signals;
pub mod source;
mod survey;
mod words;

pub use cache::OutlineCache;
pub use grammar::Grammar;
pub use pack::Pack;
pub use packer::Wanted;
pub use query::Topic;
pub use select::{CONTEXT_FILE, Codebase, IGNORE_FILE, Rules};
pub use signals::Signals;

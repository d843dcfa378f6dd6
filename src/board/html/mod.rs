//! What all pages are made of.

pub mod controls;
pub mod entrance;
pub mod frame;
mod markdown;
pub mod parts;
mod text;

pub use frame::{Page, Section};
pub use markdown::markdown;
pub use text::{message, plain, printed};

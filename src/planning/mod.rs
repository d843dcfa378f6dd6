//! Planning jobs: a model writes or revises a plan, judges a diff, or chooses context.
//!
//! [`job`] gathers the inputs and stores the result. In between, a [`conversation`] puts the
//! [`prompts`] to a [`responder`], and [`extract`] and [`render`] turn its answer into a document.

mod conversation;
mod curate;
pub mod diff;
pub mod extract;
mod job;
mod judge;
mod leads;
mod prompts;
mod question;
pub mod render;
mod responder;

pub use curate::output_path;
pub use job::PlanningJob;

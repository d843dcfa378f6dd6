//! What a project needs in order to be tested, in its checkout or in a worktree.
//!
//! [`Supplies`] copies the installed dependencies and other ignored files into a new worktree, and
//! points them at it. [`Site`] gives each command the variables that go with them. [`template`]
//! works out a project's checks from its manifests.

mod annex;
mod cargo;
mod copy;
pub mod installed;
mod leaks;
mod node;
mod python;
pub mod reach;
mod relocation;
pub mod requirements;
pub mod scripts;
mod site;
mod supplies;
pub mod template;

pub use annex::outside_venv;
pub use leaks::checks_naming_checkout;
pub use node::is_cache as is_bundler_cache;
pub use python::is_in_venv;
pub use site::Site;
pub use supplies::{Supplies, given, is_dependency_folder, is_in_dependencies};

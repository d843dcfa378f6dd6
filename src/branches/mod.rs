//! Work on its way to a branch, and from there to a pull request. The user's checkout is never
//! touched.
//!
//! A [`Checkout`] makes the commits, and [`checks`] them as anyone would check them out.
//! [`pull_request`] pushes the branch, with a [`description`] of the evidence.

mod checkout;
mod checks;
pub mod description;
pub mod pull_request;

pub use checkout::{Checkout, Landing, remove_checkout};
pub use checks::Checked;

use crate::error::{Code, Error};

/// Whether the user may have mended this refusal by committing more of their own edits.
pub fn is_for_want_of_edits(error: &Error) -> bool {
    matches!(error.code, Code::Conflict | Code::ChecksFailed)
}

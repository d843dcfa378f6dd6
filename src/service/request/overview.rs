//! The arguments of the overview of all chains.

use std::path::PathBuf;

use super::{
    params::{Form::*, request},
    tasks::{ID, PATH},
};

request! {
    #[derive(Default)]
    Overview in Camel {
        /// Only the work of this very directory.
        project: Option<PathBuf> = PATH,
        /// Words that all have to occur.
        search: Option<String> = Text(500),
        /// The last task of the page before.
        before: Option<String> = ID,
    }
}

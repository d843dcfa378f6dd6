//! Lists of gitignore-style patterns.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Error, Result};

pub struct Patterns(Gitignore);

impl Patterns {
    /// `source` names the list in errors.
    pub fn new<S: AsRef<str>>(source: &str, patterns: impl IntoIterator<Item = S>) -> Result<Self> {
        let wrong = |error: ignore::Error| {
            Error::invalid(
                format!("{source}: {error}"),
                "Write the pattern as in a .gitignore file.",
            )
        };
        let mut builder = GitignoreBuilder::new(".");
        for pattern in patterns {
            let pattern = pattern.as_ref().trim();
            // To git `./src` matches nothing, which is never what was meant.
            let anchored = pattern.strip_prefix("./").map(|rest| format!("/{rest}"));
            builder.add_line(None, anchored.as_deref().unwrap_or(pattern)).map_err(wrong)?;
        }
        builder.build().map(Self).map_err(wrong)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a pattern matches this relative file, or a folder that holds it.
    pub fn cover(&self, file: &Path) -> bool {
        self.0.matched_path_or_any_parents(file, false).is_ignore()
    }

    /// Whether a pattern matches the file itself.
    pub fn name(&self, file: &Path) -> bool {
        self.0.matched(file, false).is_ignore()
    }
}

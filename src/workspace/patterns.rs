//! Lists of gitignore-style patterns.

use std::{collections::HashSet, ffi::OsString, path::Path};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Error, Result};

pub struct Patterns {
    matcher: Gitignore,
    /// The names between their slashes.
    parts: HashSet<OsString>,
}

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
        let mut parts = HashSet::new();
        for pattern in patterns {
            let pattern = pattern.as_ref().trim();
            parts.extend(pattern.split('/').map(OsString::from));
            // To git `./src` matches nothing, which is never what was meant.
            let anchored = pattern.strip_prefix("./").map(|rest| format!("/{rest}"));
            builder.add_line(None, anchored.as_deref().unwrap_or(pattern)).map_err(wrong)?;
        }
        Ok(Self { matcher: builder.build().map_err(wrong)?, parts })
    }

    pub fn is_empty(&self) -> bool {
        self.matcher.is_empty()
    }

    /// Whether a pattern matches this relative file, or a folder that holds it.
    pub fn cover(&self, file: &Path) -> bool {
        self.matcher.matched_path_or_any_parents(file, false).is_ignore()
    }

    /// Whether a pattern spells out the last name of this path.
    pub fn mention(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| self.parts.contains(name))
    }

    /// Whether a pattern matches the file itself.
    pub fn name(&self, file: &Path) -> bool {
        self.matcher.matched(file, false).is_ignore()
    }
}

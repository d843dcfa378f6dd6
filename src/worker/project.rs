//! The settings that a project, or its user, has for a worker.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::CstRootNode;
use serde_json::{Value, json};

use super::own_log::entries;
use crate::{
    error::{Error, Result},
    text,
};

/// Where a worker looks for a project's settings.
#[derive(Clone, Default)]
pub struct ProjectFolders {
    /// The worker's directory, and those above it up to the top of the project.
    pub own: Vec<PathBuf>,
    /// The same in the user's checkout, which also has the files that git ignores.
    pub checkout: Vec<PathBuf>,
}

impl ProjectFolders {
    /// `dir` is at or below `top`, which is the `checkout` or a worktree of it.
    pub fn new(dir: &Path, top: &Path, checkout: &Path) -> Self {
        let inside = dir.strip_prefix(top).unwrap_or(Path::new(""));
        let in_checkout = |path| checkout.join(path).components().collect();
        Self {
            own: dir.ancestors().take(inside.ancestors().count()).map(PathBuf::from).collect(),
            checkout: inside.ancestors().map(in_checkout).collect(),
        }
    }

    pub fn dir(&self) -> &Path {
        self.own.first().map_or(Path::new(""), PathBuf::as_path)
    }

    /// Those of the `names` that the worker's folders have.
    pub(super) fn own_files(&self, names: &[&str]) -> Vec<PathBuf> {
        existing(&self.own, names)
    }

    /// The same, and those of the checkout.
    pub(super) fn all_files(&self, names: &[&str]) -> Vec<PathBuf> {
        let mut files = [existing(&self.own, names), existing(&self.checkout, names)].concat();
        files.sort();
        files.dedup();
        files
    }

    /// Those of the checkout that the worker's folders lack, as when git ignores them.
    pub fn left_behind(&self, names: &[&str]) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for (own, checkout) in self.own.iter().zip(&self.checkout) {
            for path in names.iter().map(|name| checkout.join(name)) {
                let each = if path.is_dir() { entries(&path).collect() } else { vec![path] };
                let is_lacking = |path: &PathBuf| {
                    path.strip_prefix(checkout).is_ok_and(|inside| !own.join(inside).exists())
                };
                files.extend(each.into_iter().filter(|path| path.exists() && is_lacking(path)));
            }
        }
        files
    }

    /// Whether the worker would find settings by one of these `names` with a value at `pointer`, or
    /// might, because they cannot be read.
    pub(super) fn may_set(&self, names: &[&str], pointer: &str) -> bool {
        let is_set = |value: &Value| !value.is_null() && *value != json!({}) && value != "";
        let has_it = |settings: Value| settings.pointer(pointer).is_some_and(is_set);
        self.own_files(names).iter().any(|path| read_json(path).map_or(true, has_it))
    }
}

fn existing(folders: &[PathBuf], names: &[&str]) -> Vec<PathBuf> {
    let paths = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    paths.filter(|path| path.is_file() || path.is_dir()).collect()
}

/// It may have comments. An empty file is null.
pub(super) fn read_json(path: &Path) -> Result<Value> {
    let content = text::file::read(path, 64 << 20)?;
    let root = CstRootNode::parse(&content, &Default::default()).map_err(|error| {
        let message = format!("{} is not JSON, at line {}", path.display(), error.line_display());
        Error::invalid(message, "Mend it.")
    })?;
    Ok(root.to_serde_value().unwrap_or_default())
}

pub(super) fn json_or_null(path: &Path) -> Value {
    read_json(path).unwrap_or_default()
}

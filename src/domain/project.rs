//! What a chain keeps of its project's own settings. They are read once, when it starts.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::area;

/// At the top of the repository.
pub const PROJECT_FILE: &str = ".workbuddy.toml";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProjectRules {
    /// The way from the top of the project down to the task's directory.
    pub prefix: PathBuf,
    /// The file is protected even if there is none, since it would rule later tasks.
    pub has_file: bool,
    /// Patterns from the top, unlike those of a call.
    pub protected_paths: Vec<String>,
    /// Patterns of the ignored files that a worktree needs.
    pub copy: Vec<String>,
    /// For checking a commit of work that was done in place.
    pub setup: Option<String>,
}

impl ProjectRules {
    /// The way from the task's directory up to the top.
    pub fn way_up(&self) -> PathBuf {
        area::way_up(&self.prefix)
    }

    pub fn top<'a>(&self, cwd: &'a Path) -> &'a Path {
        cwd.ancestors().nth(self.prefix.iter().count()).unwrap_or(cwd)
    }

    /// What the worker is told not to change.
    pub fn protected(&self) -> Vec<String> {
        let file = self.has_file.then(|| format!("/{PROJECT_FILE}"));
        self.protected_paths.iter().cloned().chain(file).collect()
    }

    /// A command of the project's, as it has to be written in the task's directory.
    pub fn at_top(&self, command: String) -> String {
        if self.prefix.as_os_str().is_empty() {
            return command;
        }
        format!("cd {} && {command}", self.way_up().display())
    }
}

//! Has the model choose the directories that matter to a task.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;

use super::{conversation::Conversation, prompts};
use crate::{
    context::CONTEXT_FILE,
    domain::{job::FailureKind, plan::Curation},
    error::{Error, Result},
    llm::AskError,
    text,
    text::markdown::Markdown,
};

const HEADER: &str = "# Planning sees only these directories.";
const MOST_LISTED: usize = 3000;

#[derive(Deserialize)]
struct Choice {
    directories: Vec<String>,
}

impl Conversation<'_> {
    /// Leaves the content of the context file in the draft.
    pub fn curate(&mut self, curation: &Curation) -> Result<(), AskError> {
        let folders = self
            .codebase
            .files
            .iter()
            .flat_map(|file| file.match_indices('/').map(|(end, _)| &file[..end]));
        let deep_enough = |folder: &&str| {
            curation.depth_limit == 0 || folder.split('/').count() <= curation.depth_limit as usize
        };
        let known: BTreeSet<&str> = folders.filter(deep_enough).chain(["."]).collect();
        let mut listed: Vec<&str> = known.iter().copied().collect();
        listed.sort_by_key(|folder| folder.matches('/').count());
        listed.truncate(MOST_LISTED);
        let request = Markdown::new("# The request")
            .section("Task", &curation.task)
            .list("Directories", &listed)
            .finish();

        let keep_known = |choice: Choice| {
            let names = choice
                .directories
                .iter()
                .map(|name| name.trim().trim_matches('/').trim_start_matches("./"));
            let names: BTreeSet<&str> = names.filter(|name| known.contains(name)).collect();
            let directories: Vec<String> = names.into_iter().map(String::from).collect();
            if directories.is_empty() {
                Err("it names none of the listed directories".into())
            } else {
                Ok(Choice { directories })
            }
        };
        let answer = self.shrinking(|this| {
            let user = this.with_codebase(prompts::CURATE, &request, &curation.task, &[])?;
            this.ask_for(prompts::CURATE, &user, keep_known)
        })?;
        let choice = answer.map_err(|_| {
            AskError::Failed(FailureKind::Model.failure(
                "the model named no directory of this project",
                "Ask again, or use another `model`.",
            ))
        })?;
        let lines: String =
            choice.directories.iter().map(|name| format!("{}/\n", literal(name))).collect();
        self.draft.markdown =
            format!("{HEADER}\n# Chosen for: {}\n{lines}", text::one_line(&curation.task, 200));
        self.draft.directories = choice.directories;
        Ok(())
    }
}

/// A pattern that matches just this name, even if it is `[id]` or `#notes`.
fn literal(name: &str) -> String {
    let escaped =
        |character| "\\*?[]{}#!".contains(character).then_some('\\').into_iter().chain([character]);
    name.chars().flat_map(escaped).collect()
}

/// Where the context file may be written: inside `dir`, and over nothing but another like it.
pub fn output_path(dir: &Path, given: &Path) -> Result<PathBuf> {
    let path: PathBuf = dir.join(given).components().collect();
    let refuse = |problem: &str| {
        let hint = format!("Give a file inside the project, such as {CONTEXT_FILE}.");
        Err(Error::invalid(format!("`output_path` {} {problem}", given.display()), hint))
    };
    let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok());
    let stays_inside = existing
        .and_then(|part| part.canonicalize().ok())
        .is_some_and(|real| real.starts_with(dir));
    if !stays_inside
        || given.components().any(|part| part == Component::ParentDir || part.as_os_str() == ".git")
    {
        return refuse("is outside the project");
    }
    let is_ours = || {
        path.to_string_lossy().contains(&CONTEXT_FILE[1..])
            || fs::read(&path).is_ok_and(|old| old.starts_with(HEADER.as_bytes()))
    };
    if path.is_dir() || (path.exists() && !is_ours()) {
        return refuse("exists and is not a context file");
    }
    Ok(path)
}

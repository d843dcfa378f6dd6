//! Has the model choose the directories that matter to a task.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;

use super::{
    conversation::Conversation,
    prompts,
    question::{Question, Subject},
};
use crate::{
    context::CONTEXT_FILE,
    domain::{job::FailureKind, plan::Curation},
    error::{Error, Result},
    llm::AskError,
    text::{self, markdown::Markdown},
};

const HEADER: &str = "# Planning sees only these directories.";
const MOST_LISTED: usize = 3000;

#[derive(Deserialize)]
struct Choice {
    directories: Vec<String>,
}

impl Choice {
    /// Drops the names that are not `known`. It is an error if none is left.
    fn among(self, known: &BTreeSet<&str>) -> Result<Self, String> {
        let names: BTreeSet<&str> = self
            .directories
            .iter()
            .map(|name| name.trim().trim_matches('/').trim_start_matches("./"))
            .filter(|name| known.contains(name))
            .collect();
        if names.is_empty() {
            return Err("it names none of the listed directories".into());
        }
        Ok(Self { directories: names.into_iter().map(String::from).collect() })
    }
}

impl Conversation<'_> {
    /// Leaves the content of the context file in the draft.
    pub fn curate(&mut self, curation: &Curation) -> Result<(), AskError> {
        let known = folders(&self.codebase.files, curation.depth_limit as usize);
        let mut listed: Vec<&str> = known.iter().copied().collect();
        listed.sort_by_key(|folder| folder.matches('/').count());
        listed.truncate(MOST_LISTED);
        let request = Markdown::new("# The request")
            .section("Task", &curation.task)
            .list("Directories", &listed)
            .finish();

        let reply = self.shrink_to_fit(|this| {
            let question = Question::new(prompts::CURATE, &request);
            let question = this.with_codebase(question, &Subject::new(&curation.task))?;
            this.ask_for(&question, |choice: Choice| choice.among(&known))
        })?;
        let Some(choice) = reply.structured() else {
            return Err(AskError::Failed(FailureKind::Model.failure(
                "the model named no directory of this project",
                "Ask again, or use another model.",
            )));
        };
        let lines: String =
            choice.directories.iter().map(|name| format!("{}/\n", literal(name))).collect();
        self.draft.markdown =
            format!("{HEADER}\n# Chosen for: {}\n{lines}", text::one_line(&curation.task, 200));
        self.draft.directories = choice.directories;
        Ok(())
    }
}

/// The folders that hold `files`, and `.`. A `depth_limit` of 0 means no limit.
fn folders(files: &[String], depth_limit: usize) -> BTreeSet<&str> {
    let mut folders = BTreeSet::from(["."]);
    for file in files {
        for (index, (end, _)) in file.match_indices('/').enumerate() {
            if depth_limit == 0 || index < depth_limit {
                folders.insert(&file[..end]);
            }
        }
    }
    folders
}

/// A pattern that matches just this name, even if it is `[id]` or `#notes`.
fn literal(name: &str) -> String {
    let mut pattern = String::new();
    for character in name.chars() {
        if "\\*?[]{}#!".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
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
    let has_forbidden_part =
        given.components().any(|part| part == Component::ParentDir || part.as_os_str() == ".git");
    if !stays_inside || has_forbidden_part {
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

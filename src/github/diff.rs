//! A pull request's diff.

use serde_json::Value;

use super::Issues;
use crate::{
    error::{Code, Result},
    json::{count, string},
    text, workspace,
};

const MEDIA_TYPE: &str = "application/vnd.github.diff";
/// GitHub lists no more of a pull request's files.
const MOST_FILES: u64 = 3000;

pub struct PullRequest {
    pub base: String,
    pub base_commit: String,
    pub head_commit: String,
    number: u32,
    changed_files: u64,
}

impl Issues {
    pub fn pull_request(&self, number: u32) -> Result<PullRequest> {
        let about = self.call("GET", &format!("pulls/{number}"), None)?;
        Ok(PullRequest {
            base: string(&about["base"]["ref"]).into(),
            base_commit: string(&about["base"]["sha"]).into(),
            head_commit: string(&about["head"]["sha"]).into(),
            number,
            changed_files: count(&about["changed_files"]),
        })
    }

    /// GitHub refuses a diff of over 300 files, and gh one that holds a terminal escape.
    pub fn whole_diff(&self, number: u32) -> Option<String> {
        let path = format!("pulls/{number}");
        let response = self.gh.api(&self.repo, "GET", &path, None, Some(MEDIA_TYPE)).ok()?;
        let diff = response.bytes().ok().filter(|diff| !diff.is_empty())?;
        Some(workspace::sections(diff).into_iter().map(text::file::decode_diff).collect())
    }

    /// The diff, and the files that it can only name.
    pub fn diff_by_file(&self, pull: &PullRequest) -> Result<(String, Vec<String>)> {
        let PullRequest { number, changed_files, .. } = *pull;
        let hint = format!("Fetch its base and `pull/{number}/head` with git, and ask again.");
        let mut files = Vec::new();
        if changed_files <= MOST_FILES {
            let listed = self.all(&format!("pulls/{number}/files"), "");
            files = listed.map_err(|error| error.with_hint(hint.clone()))?;
        }
        if (files.len() as u64) < changed_files {
            let message = format!("GitHub does not give all {changed_files} files of #{number}");
            return Err(Code::Unavailable.error(message, hint));
        }
        let unseen = files.iter().filter(|file| hunks(file).is_none());
        let unseen = unseen.map(|file| string(&file["filename"]).into()).collect();
        Ok((files.iter().map(section).collect(), unseen))
    }
}

/// `None` for a binary or a very large file.
fn hunks(file: &Value) -> Option<&str> {
    let is_only_renamed = file["status"] == "renamed" && file["changes"] == 0;
    file["patch"].as_str().or(is_only_renamed.then_some("@@ renamed @@"))
}

fn section(file: &Value) -> String {
    // A line break in a name would pass for the start of another line of the diff.
    let name = |key: &str| file[key].as_str().map(|name| name.replace(char::is_control, "?"));
    let new = name("filename").unwrap_or_default();
    let old = name("previous_filename").unwrap_or(new.clone());
    let (from, to) = match string(&file["status"]) {
        "added" => ("/dev/null".into(), format!("b/{new}")),
        "removed" => (format!("a/{old}"), "/dev/null".into()),
        _ => (format!("a/{old}"), format!("b/{new}")),
    };
    let hunks = hunks(file).unwrap_or("@@ not shown @@");
    format!("diff --git a/{old} b/{new}\n--- {from}\n+++ {to}\n{hunks}\n")
}

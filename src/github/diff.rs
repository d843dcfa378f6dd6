//! A pull request's diff, whole or not at all.

use serde_json::Value;

use super::Issues;
use crate::{
    error::{Code, Result},
    json::{count, string},
};

const MEDIA_TYPE: &str = "application/vnd.github.diff";
/// GitHub lists no more of a pull request's files.
const MOST_FILES: u64 = 3000;

pub struct PullRequest {
    pub base: String,
    pub base_commit: String,
    pub head_commit: String,
    pub diff: String,
}

impl Issues {
    pub fn pull_request(&self, number: u32) -> Result<PullRequest> {
        let path = format!("pulls/{number}");
        let about = self.call("GET", &path, None)?;
        let response = self.gh.api(&self.repo, "GET", &path, None, Some(MEDIA_TYPE));
        // GitHub refuses a diff of over 300 files, and gh one that holds a terminal escape.
        let diff = match response.and_then(|response| response.text()) {
            Ok(diff) if !diff.is_empty() => diff,
            _ => self.diff_by_file(number, count(&about["changed_files"]))?,
        };
        Ok(PullRequest {
            base: string(&about["base"]["ref"]).into(),
            base_commit: string(&about["base"]["sha"]).into(),
            head_commit: string(&about["head"]["sha"]).into(),
            diff,
        })
    }

    fn diff_by_file(&self, number: u32, changed: u64) -> Result<String> {
        let mut files = Vec::new();
        if changed <= MOST_FILES {
            files = self.all(&format!("pulls/{number}/files"), "")?;
        }
        if (files.len() as u64) < changed {
            return Err(Code::Unavailable.error(
                format!("GitHub does not give all {changed} files of pull request #{number}"),
                "Fetch its branch, and judge that against its base.",
            ));
        }
        Ok(files.iter().map(section).collect())
    }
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
    let hunks = match file["patch"].as_str() {
        Some(hunks) => hunks,
        None if old != new && file["changes"] == 0 => "@@ renamed @@",
        None => "@@ not shown: GitHub gives no diff of a binary or very large file @@",
    };
    format!("diff --git a/{old} b/{new}\n--- {from}\n+++ {to}\n{hunks}\n")
}

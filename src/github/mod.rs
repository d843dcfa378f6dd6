//! GitHub issues and pull requests, through the user's own `gh`.

pub mod body;
mod diff;
mod gh;
mod pulls;

use std::{path::Path, time::Instant};

pub use gh::{Gh, is_chosen};
pub use pulls::NewPullRequest;
use serde_json::{Value, json};

use crate::{
    domain::publication::{Issue, Repo},
    error::{Code, Error, Result},
    json::{items, string},
};

/// Yellhorn's, so that its users' filters keep working.
pub const LABEL: &str = "yellhorn-mcp";
pub const JUDGEMENT_LABEL: &str = "yellhorn-judgement-subissue";
const MOST_PAGES: usize = 50;

/// One repository's issues.
pub struct Issues {
    gh: Gh,
    pub repo: Repo,
}

impl Issues {
    pub fn new(gh: Gh, repo: Repo) -> Self {
        Self { gh, repo }
    }

    /// The repository of the project in `dir`. If publishing `is_implied` by a setting, and not
    /// asked for, that is never someone else's.
    pub fn of(dir: &Path, is_implied: bool, deadline: Instant) -> Result<Self> {
        let gh = Gh::new(dir, deadline);
        let repo = if is_implied { gh.own_repository()? } else { gh.repository()? };
        Ok(Self { repo, gh })
    }

    fn call(&self, method: &str, path: &str, body: Option<Value>) -> Result<Value> {
        self.gh.api(&self.repo, method, path, body, None)?.json()
    }

    /// One page, and the query of the next.
    pub fn page(&self, path: &str, query: &str) -> Result<(Vec<Value>, Option<String>)> {
        let response = self.gh.api(&self.repo, "GET", &format!("{path}?{query}"), None, None)?;
        Ok((items(&response.json()?).cloned().collect(), response.next_query()))
    }

    fn all(&self, path: &str, query: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        let mut query = format!("per_page=100{query}");
        for _ in 0..MOST_PAGES {
            let (page, next) = self.page(path, &query)?;
            all.extend(page);
            let Some(next) = next else { return Ok(all) };
            query = next;
        }
        let message = format!("GitHub has more than {} entries under {path}", all.len());
        Err(Code::Unavailable.error(message, "That is more than we read. Use another issue."))
    }

    pub fn identify(&self, issue: &Value) -> Result<Issue> {
        let unexpected =
            || Code::Unavailable.error("GitHub's answer is not an issue", "Try again.");
        let number = issue["number"].as_u64().ok_or_else(unexpected)?;
        let id = issue["id"].as_u64().ok_or_else(unexpected)?;
        Ok(Issue {
            repo: self.repo.clone(),
            number: number.try_into().map_err(|_| unexpected())?,
            id,
            url: string(&issue["html_url"]).into(),
        })
    }

    pub fn get(&self, number: u32) -> Result<Value> {
        let issue = self.call("GET", &format!("issues/{number}"), None)?;
        if issue["pull_request"].is_object() {
            return Err(Error::invalid(
                format!("#{number} is a pull request, not a plan"),
                "Judge it as a pull request instead.",
            ));
        }
        Ok(issue)
    }

    /// The issue's whole text, with the comments that it continues in.
    pub fn text(&self, issue: &Value) -> Result<String> {
        let (mut text, parts) = body::read(string(&issue["body"]));
        if parts.is_empty() {
            return Ok(text);
        }
        let number = self.identify(issue)?.number;
        let comments = self.comments(number)?;
        for id in parts {
            let Some(comment) = comments.iter().find(|comment| comment["id"] == id) else {
                return Err(Code::NotFound.error(
                    format!("the text of #{number} continues in a comment that has been deleted"),
                    format!("To accept the shorter text, take {id} out of the issue's last line."),
                ));
            };
            text += &body::read(string(&comment["body"])).0;
        }
        Ok(text)
    }

    pub fn create(&self, title: &str, body: &str, labels: &[&str]) -> Result<Issue> {
        let fields = json!({"title": title, "body": body, "labels": labels});
        let created = self.call("POST", "issues", Some(fields))?;
        self.identify(&created)
    }

    /// Finds an issue that we created without getting a reply. Labels can be dropped, so all
    /// issues are read.
    pub fn find(&self, mark: &str, since: jiff::Timestamp) -> Result<Option<Issue>> {
        let query = format!("&state=all&since={}", since.strftime("%FT%TZ"));
        let recent = self.all("issues", &query)?;
        let marked = recent.iter().rfind(|issue| string(&issue["body"]).contains(mark));
        marked.map(|issue| self.identify(issue)).transpose()
    }

    pub fn edit(&self, number: u32, title: Option<&str>, body: &str) -> Result<()> {
        let changes = match title {
            Some(title) => json!({"title": title, "body": body}),
            None => json!({"body": body}),
        };
        let saved = self.call("PATCH", &format!("issues/{number}"), Some(changes))?;
        // GitHub has been seen to answer 200 and save nothing.
        if string(&saved["body"]).trim() != body.trim() {
            let message = format!("GitHub did not save the text of #{number}");
            return Err(Code::Unavailable.error(message, "Try again."));
        }
        Ok(())
    }

    pub fn comments(&self, number: u32) -> Result<Vec<Value>> {
        self.all(&format!("issues/{number}/comments"), "")
    }

    pub fn comment(&self, number: u32, body: &str) -> Result<Value> {
        self.call("POST", &format!("issues/{number}/comments"), Some(json!({"body": body})))
    }

    pub fn delete_comment(&self, id: u64) -> Result<()> {
        self.call("DELETE", &format!("issues/comments/{id}"), None)?;
        Ok(())
    }

    /// False if this GitHub has no sub-issues, or the parent has no room for more.
    pub fn add_sub_issue(&self, parent: u32, child: &Issue) -> Result<bool> {
        let body = json!({"sub_issue_id": child.id});
        let path = format!("issues/{parent}/sub_issues");
        let response = self.gh.api(&self.repo, "POST", &path, Some(body), None)?;
        if matches!(response.status, 403 | 404 | 410 | 422) {
            return Ok(false);
        }
        response.json()?;
        Ok(true)
    }
}

/// Only the author of an issue, and those who may write to the repository, can edit it.
pub fn is_by_member(issue: &Value) -> bool {
    matches!(string(&issue["author_association"]), "OWNER" | "MEMBER" | "COLLABORATOR")
}

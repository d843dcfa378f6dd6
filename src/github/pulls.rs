//! Opening a pull request, and keeping our part of its body up to date.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Issues, body};
use crate::{
    error::{Code, Result},
    id::CommitId,
    json::string,
};

pub struct NewPullRequest<'a> {
    /// `owner:branch`.
    pub head: String,
    pub commit: &'a CommitId,
    /// The repository's default branch stands in for one that it does not have.
    pub base: Option<&'a str>,
    pub title: &'a str,
    pub description: &'a str,
}

impl Issues {
    /// Returns the URL of the branch's pull request, which is opened only if there is none.
    pub fn open_pull_request(&self, new: &NewPullRequest) -> Result<String> {
        if let Some(earlier) = self.pull_request_of(new)? {
            if earlier["state"] != "open" && earlier["merged_at"].is_null() {
                let message = format!("its pull request {} has been closed", url_of(&earlier)?);
                return Err(Code::InvalidState.error(message, "Reopen it there, if it is wanted."));
            }
            self.describe(&earlier, new.description)?;
            return url_of(&earlier);
        }
        let fields = json!({
            "title": new.title,
            "head": new.head,
            "base": self.existing_branch(new.base)?,
            "body": body::section(new.description),
        });
        match self.call("POST", "pulls", Some(fields)) {
            Ok(opened) => url_of(&opened),
            // It may have been opened all the same, or by someone else meanwhile.
            Err(error) => self.pull_request_of(new)?.as_ref().map_or(Err(error), url_of),
        }
    }

    /// One that was closed counts only for the commit that it was closed with.
    fn pull_request_of(&self, new: &NewPullRequest) -> Result<Option<Value>> {
        let is_ours =
            |pull: &Value| pull["state"] == "open" || pull["head"]["sha"] == new.commit.as_str();
        Ok(self.pull_requests_of(&new.head)?.into_iter().find(is_ours))
    }

    /// `url` is that of one of the pull requests of `head`.
    pub fn is_merged(&self, head: &str, url: &str) -> Result<bool> {
        let all = self.pull_requests_of(head)?;
        Ok(all.iter().any(|pull| pull["html_url"] == url && !pull["merged_at"].is_null()))
    }

    fn pull_requests_of(&self, head: &str) -> Result<Vec<Value>> {
        let mut all = self.all("pulls", &format!("&state=all&head={}", encoded(head)))?;
        let branch = head.split_once(':').map(|(_, branch)| branch);
        all.retain(|pull| pull["head"]["ref"].as_str() == branch);
        Ok(all)
    }

    fn describe(&self, pull: &Value, description: &str) -> Result<()> {
        let old = string(&pull["body"]);
        if pull["state"] == "open"
            && let Some(body) = body::with_section(old, description).filter(|new| new != old)
        {
            self.call("PATCH", &format!("pulls/{}", pull["number"]), Some(json!({"body": body})))?;
        }
        Ok(())
    }

    fn existing_branch(&self, wanted: Option<&str>) -> Result<String> {
        if let Some(branch) = wanted {
            match self.call("GET", &format!("branches/{}", encoded(branch)), None) {
                Ok(_) => return Ok(branch.into()),
                Err(error) if error.code == Code::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        self.default_branch()
    }

    pub fn default_branch(&self) -> Result<String> {
        Ok(string(&self.call("GET", "", None)?["default_branch"]).into())
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn url_of(pull: &Value) -> Result<String> {
    let url = pull["html_url"].as_str().map(String::from);
    url.ok_or_else(|| {
        Code::Unavailable.error("GitHub's answer is not a pull request", "Try again.")
    })
}

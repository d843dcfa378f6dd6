//! A plan's copy on GitHub, and the ways in which people refer to a plan.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    id::PlanId,
    text,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repo {
    pub host: String,
    /// `owner/name`, in lower case.
    pub name: String,
}

impl Repo {
    /// The repository in a web address, and the rest of the path.
    pub fn from_url(url: &str) -> Option<(Self, Vec<&str>)> {
        let address = url.strip_prefix("https://").or(url.strip_prefix("http://"))?;
        let address = address.split(['?', '#']).next()?;
        let parts: Vec<&str> = address.split('/').collect();
        let ([host, owner, name], rest) = parts.split_first_chunk()?;
        let is_plain = |part: &str| {
            !part.is_empty()
                && part != ".."
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        let is_plain_host = is_plain(&host.replace(':', "")) && !host.starts_with('-');
        if !is_plain_host || !is_plain(owner) || !is_plain(name) {
            return None;
        }
        let name = format!("{owner}/{name}").to_lowercase();
        Some((Self { host: host.to_lowercase(), name }, rest.to_vec()))
    }

    /// The repository and number in the address of an item of this `kind`: `issues` or `pull`.
    pub fn item(url: &str, kind: &str) -> Option<(Self, u32)> {
        let (repo, rest) = Self::from_url(url.trim())?;
        match rest[..] {
            [found, number, ..] if found == kind => Some((repo, number.parse().ok()?)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Issue {
    pub repo: Repo,
    pub number: u32,
    /// Sub-issues are linked by this, not by the number.
    pub id: u64,
    pub url: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Publication {
    /// Someone asked for it to be published. An issue that was only read is never written to.
    pub wanted: bool,
    /// In so many words, not by Yellhorn's settings. Only then may its issue be opened in someone
    /// else's repository. 0.1.0 drops this, which errs on the safe side.
    pub is_asked_for: bool,
    /// Marks all that we post, so that nothing is posted twice.
    pub key: String,
    /// Set before the issue is created: if the reply is lost, the issue has to be looked for.
    pub attempted_at: Option<Timestamp>,
    pub issue: Option<Issue>,
    /// A judgement has been tied to its parent's issue.
    pub linked: bool,
    /// A digest of the issue's text when we last read or wrote it.
    pub seen: Option<String>,
    /// Why the last attempt to publish failed.
    pub problem: Option<String>,
}

pub enum Reference {
    Local(PlanId),
    /// An issue's number, or a local id without its prefix.
    Number(u32),
    Url(Repo, u32),
}

impl Reference {
    pub fn parse(given: &str) -> Result<Self> {
        let reference = given.trim().trim_start_matches("workplan://");
        if let Some(number) = reference.strip_prefix("wp-")
            && let Ok(number) = number.parse()
        {
            return Ok(Self::Local(PlanId(number)));
        }
        if let Ok(number) = reference.trim_start_matches('#').parse() {
            return Ok(Self::Number(number));
        }
        if let Some((repo, number)) = Repo::item(reference, "issues") {
            return Ok(Self::Url(repo, number));
        }
        Err(Error::invalid(
            format!("{:?} is not a plan's id", text::head(given, 100)),
            "Give wp-3, 12, #12 or an issue's URL.",
        ))
    }
}

//! `review`: a verdict, and the findings that go with it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{checked, one_of};
use crate::{
    domain::review::Verdict,
    error::{Error, Result},
    service::request::{self, Request},
};

#[derive(clap::Args)]
pub struct Args {
    id: String,
    #[arg(value_parser = one_of::<Verdict>(&["approve", "request-changes"]))]
    verdict: Verdict,
    /// What you checked; may be repeated
    #[arg(long, short, required = true, value_name = "TEXT", allow_hyphen_values = true)]
    evidence: Vec<String>,
    /// What has to change
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    feedback: Option<String>,
    /// A fault to track: TEXT, PATH:LINE: TEXT, or JSON; may be repeated
    #[arg(long = "finding", value_name = "TEXT", allow_hyphen_values = true)]
    findings: Vec<String>,
    /// A shell command that exits 0 once the finding is fixed; one for each --finding
    #[arg(long = "check", value_name = "CMD", requires = "findings")]
    checks: Vec<String>,
    /// Findings that are fixed, such as F1,F2
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    resolve: Vec<String>,
    /// Findings that have come back
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    reopen: Vec<String>,
    /// Approve in spite of failed checks, for this reason
    #[arg(long = "override", value_name = "REASON")]
    reason: Option<String>,
}

impl Args {
    pub fn into_request(self) -> Result<request::Review> {
        let mut findings = self.findings.into_iter().map(finding).collect::<Result<Vec<_>>>()?;
        if !self.checks.is_empty() && self.checks.len() != findings.len() {
            return Err(Error::invalid(
                "it is not clear which --finding each --check belongs to",
                "Give one --check for each --finding, and --check '' for one that has none.",
            ));
        }
        for (finding, check) in findings.iter_mut().zip(self.checks) {
            if !check.is_empty() {
                finding.check = Some(check);
            }
        }
        checked(request::Review {
            task_id: self.id,
            verdict: self.verdict,
            evidence: self.evidence,
            feedback: self.feedback,
            findings: Some(findings),
            resolve: Some(self.resolve),
            reopen: Some(self.reopen),
            r#override: self.reason,
        })
    }
}

/// A place is written as compilers and `grep -n` print it, with a colon of either width.
fn finding(given: String) -> Result<request::Finding> {
    static PLACED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)^([^:：\n]+)[:：]([0-9]{1,8})(?::[0-9]+)?(?::\s|：)\s*(\S.*)$")
            .expect("valid")
    });
    if let Ok(object @ Value::Object(_)) = serde_json::from_str(&given) {
        return request::Finding::parse(object);
    }
    let Some((_, [path, line, text])) = PLACED.captures(&given).map(|found| found.extract()) else {
        return Ok(request::Finding { text: given, ..Default::default() });
    };
    let (path, line) = (Some(path.into()), line.parse().ok());
    Ok(request::Finding { text: text.into(), path, line, check: None })
}

//! Findings: what a reviewer has found wrong. They last through the chain, so none is forgotten.

use std::{fmt, str::FromStr};

use serde::{Serialize, Serializer};

use super::{evidence::some_of, review::Verdict, stored_enum, task::Task};
use crate::{
    error::{Code, Error, Hint, Result},
    text,
};

/// In one chain.
const MOST_FINDINGS: usize = 500;

/// `F1`, `F2` and so on, through the chain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FindingId(pub u32);

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "F{}", self.0)
    }
}

impl FromStr for FindingId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().trim_start_matches(['F', 'f']).parse().map(Self)
    }
}

impl Serialize for FindingId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

stored_enum! {
    pub enum FindingStatus {
        Open,
        Fixed,
        /// It had been fixed or accepted.
        Reopened,
        /// It was still open when the work was approved.
        Accepted,
    }
}

impl FindingStatus {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Fixed | Self::Accepted)
    }
}

/// What a reviewer says of a fault.
#[derive(Clone, Debug, Default)]
pub struct Remark {
    pub text: String,
    /// Relative to the task's directory.
    pub path: Option<String>,
    pub line: Option<u32>,
    /// That line as the reviewer saw it, since later edits move it.
    pub quote: Option<String>,
    /// A shell command that exits 0 once the fault is fixed.
    pub check: Option<String>,
}

impl Remark {
    /// `path:line`, or as much of it as there is.
    pub fn place(&self) -> Option<String> {
        let path = self.path.as_ref()?;
        Some(self.line.map_or(path.clone(), |line| format!("{path}:{line}")))
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub id: FindingId,
    /// Its check is absent if the host has dropped that since.
    pub remark: Remark,
    pub status: FindingStatus,
}

impl Finding {
    pub fn is_open(&self) -> bool {
        self.status.is_open()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.remark.place() {
            Some(place) => write!(f, "{} ({place}): {}", self.id, self.remark.text),
            None => write!(f, "{}: {}", self.id, self.remark.text),
        }
    }
}

/// What one review does to the findings.
#[derive(Default)]
pub struct Rulings {
    pub raise: Vec<Remark>,
    pub resolve: Vec<String>,
    pub reopen: Vec<String>,
}

impl Task {
    /// The findings as a review leaves them.
    pub fn findings_after(&self, rulings: &Rulings, verdict: Verdict) -> Result<Vec<Finding>> {
        let mut findings = self.findings.clone();
        let resolved = self.positions_of(&rulings.resolve)?;
        for &position in &resolved {
            let finding = &mut findings[position];
            if self.is_unverified(finding) {
                let message =
                    format!("{} is settled by its check, which has not passed", finding.id);
                return Err(Code::ChecksFailed.error(message, Hint::CheckOrDrop(self.job.id)));
            }
            finding.status = FindingStatus::Fixed;
        }
        for position in self.positions_of(&rulings.reopen)? {
            let finding = &mut findings[position];
            if resolved.contains(&position) {
                let message = format!("{} is both resolved and reopened", finding.id);
                return Err(Error::invalid(message, "Name it once."));
            }
            if !finding.is_open() {
                finding.status = FindingStatus::Reopened;
            }
        }
        for remark in &rulings.raise {
            raise(&mut findings, remark)?;
        }
        if verdict == Verdict::Approve {
            for finding in &mut findings {
                if finding.is_open() && !self.is_unverified(finding) {
                    finding.status = FindingStatus::Accepted;
                }
            }
        }
        Ok(findings)
    }

    fn positions_of(&self, ids: &[String]) -> Result<Vec<usize>> {
        let position_of = |given: &String| {
            let found = self.findings.iter().position(|finding| given.parse() == Ok(finding.id));
            found.ok_or_else(|| {
                let hint = match self.findings.last() {
                    Some(last) => format!("Its findings are F1 to {}.", last.id),
                    None => "It has no findings yet.".into(),
                };
                let given = text::head(given, 100);
                Code::NotFound.error(format!("task {} has no finding `{given}`", self.job.id), hint)
            })
        };
        ids.iter().map(position_of).collect()
    }

    /// The findings as the latest checks leave them.
    pub fn findings_after_checks(&self) -> Vec<Finding> {
        let mut findings = self.findings.clone();
        for finding in &mut findings {
            finding.status = match self.has_check_passed(finding) {
                Some(true) if finding.is_open() => FindingStatus::Fixed,
                Some(false) if !finding.is_open() => FindingStatus::Reopened,
                _ => finding.status,
            };
        }
        findings
    }

    /// Unknown if it has no check, or if that has not run on the worker's latest edits.
    fn has_check_passed(&self, finding: &Finding) -> Option<bool> {
        let check = finding.remark.check.as_ref()?;
        let result = self.checks().iter().find(|result| result.command == *check)?;
        if !result.passed() {
            return Some(false);
        }
        self.are_checks_current().then(|| !self.has_run_no_test(finding))
    }

    fn has_run_no_test(&self, finding: &Finding) -> bool {
        let (Some(check), Some(found)) = (&finding.remark.check, self.comparison()) else {
            return false;
        };
        found.without_tests.contains(check)
    }

    fn is_unverified(&self, finding: &Finding) -> bool {
        finding.remark.check.is_some() && self.has_check_passed(finding) != Some(true)
    }

    /// Those whose check fails, and counts against the work.
    pub fn failing_findings(&self) -> Vec<FindingId> {
        let failed = self.failed_checks();
        let fails = |finding: &&Finding| {
            failed.iter().any(|result| finding.remark.check.as_ref() == Some(&result.command))
        };
        self.findings.iter().filter(fails).map(|finding| finding.id).collect()
    }

    /// Those whose check exits 0 for want of any test.
    pub fn untested_findings(&self) -> Vec<FindingId> {
        let untested = self.findings.iter().filter(|finding| self.has_run_no_test(finding));
        untested.map(|finding| finding.id).collect()
    }

    /// Those whose check has yet to run.
    pub fn unchecked_findings(&self) -> Vec<FindingId> {
        let is_unchecked = |finding: &&Finding| {
            finding.remark.check.is_some() && self.has_check_passed(finding).is_none()
        };
        self.findings.iter().filter(is_unchecked).map(|finding| finding.id).collect()
    }
}

/// A review that is sent twice raises each finding once.
fn raise(findings: &mut Vec<Finding>, remark: &Remark) -> Result<()> {
    let is_same = |Finding { remark: other, .. }: &&mut Finding| {
        other.text == remark.text && other.place() == remark.place() && other.check == remark.check
    };
    if let Some(earlier) = findings.iter_mut().find(is_same) {
        if !earlier.is_open() {
            earlier.status = FindingStatus::Reopened;
        }
        return Ok(());
    }
    if findings.len() == MOST_FINDINGS {
        let message = format!("the chain has {MOST_FINDINGS} findings, which is the limit");
        return Err(Error::invalid(message, "Reopen earlier ones, or give feedback instead."));
    }
    let id = FindingId(findings.len() as u32 + 1);
    findings.push(Finding { id, remark: remark.clone(), status: FindingStatus::Open });
    Ok(())
}

pub fn checks_of(findings: &[Finding]) -> Vec<String> {
    findings.iter().filter_map(|finding| finding.remark.check.clone()).collect()
}

pub fn names(ids: &[FindingId]) -> String {
    some_of(&ids.iter().map(FindingId::to_string).collect::<Vec<_>>())
}

//! What every job that runs checks does in the same way, whatever its runner.

use super::{Halt, Runner};
use crate::{domain::test_results::CheckRun, evidence::proof::Findings, store::JobFiles};

/// One run of each check, and how their tests compare with the base.
pub struct Compared {
    pub runs: Vec<CheckRun>,
    pub findings: Findings,
}

/// If only flaky tests have failed, the checks get a second run, which is the one that counts.
/// `check_and_compare` is then given the findings of the first.
pub fn again_if_flaky(
    mut check_and_compare: impl FnMut(Option<Findings>) -> Result<Compared, Halt>,
) -> Result<Compared, Halt> {
    let first = check_and_compare(None)?;
    if first.findings.flaky_checks.is_empty() {
        return Ok(first);
    }
    check_and_compare(Some(first.findings))
}

/// Runs every check, even after one has failed, for a job that makes no attempts.
pub fn check_all(
    runner: &mut dyn Runner,
    checks: &[String],
    files: &JobFiles,
) -> Result<Vec<CheckRun>, Halt> {
    (0..).zip(checks).map(|(at, script)| runner.check(script, files.check_log(0, at))).collect()
}

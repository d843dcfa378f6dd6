//! The branches that chains and runs offer, and the jobs that open a run's pull request.

use std::fmt;

use rusqlite::params;

use super::{Db, columns::bad_row, jobs::job_from};
use crate::{
    domain::{job::Job, proposal::Proposal},
    error::Result,
    id::{JobId, RunId},
    store::columns::Columns,
};

#[derive(Clone, Copy)]
pub enum ProposalOwner {
    Chain(JobId),
    Run(RunId),
}

impl fmt::Display for ProposalOwner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Chain(id) => id.fmt(f),
            Self::Run(id) => id.fmt(f),
        }
    }
}

impl Db<'_> {
    pub fn append_proposal(&self, owner: ProposalOwner, job: JobId, new: &Proposal) -> Result<()> {
        let values = params![owner.to_string(), job, serde_json::to_string(new)?];
        self.execute("INSERT INTO proposals (owner, job, proposal) VALUES (?, ?, ?)", values)
            .map(drop)
    }

    /// The latest.
    pub fn proposal(&self, owner: ProposalOwner) -> Result<Option<Proposal>> {
        let sql = "SELECT proposal FROM proposals WHERE owner = ? ORDER BY seq DESC LIMIT 1";
        self.first(sql, [owner.to_string()], |row| row.json("proposal"))
    }

    /// Oldest first.
    pub fn proposals(&self, owner: ProposalOwner) -> Result<Vec<Proposal>> {
        let sql = "SELECT proposal FROM proposals WHERE owner = ? ORDER BY seq";
        self.all(sql, [owner.to_string()], |row| row.json("proposal"))
    }

    /// The job must have been inserted first. `run_job` is the last that carried the run out.
    pub fn insert_pull_request_job(&self, job: JobId, run: RunId, run_job: JobId) -> Result<()> {
        self.guard_delivery(job)?;
        let sql = "INSERT INTO run_pull_requests (job, run, run_job) VALUES (?, ?, ?)";
        self.execute(sql, params![job, run, run_job]).map(drop)
    }

    pub fn run_job_for_pull_request(&self, job: JobId) -> Result<JobId> {
        let sql = "SELECT run_job FROM run_pull_requests WHERE job = ?";
        let found = self.first(sql, [job], |row| row.parsed("run_job"))?;
        found.ok_or_else(|| bad_row(format!("job {job} has no run")))
    }

    pub fn last_pull_request_job(&self, run: RunId) -> Result<Option<Job>> {
        let sql = "SELECT jobs.* FROM run_pull_requests JOIN jobs ON id = job
                   WHERE run = ? ORDER BY seq DESC LIMIT 1";
        self.first(sql, [run], job_from)
    }
}

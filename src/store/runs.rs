//! Plan runs: a row for each job that carries one out, and the run's history.

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::{Db, columns::bad_row, compat};
use crate::{
    domain::{
        job::Job,
        placement::LOCAL,
        proposal::Home,
        run::{FinalChecks, Run, RunEntry, RunHistory, StepEvent},
        stored_enum,
        task::Task,
        workplan::Step,
    },
    error::Result,
    id::{CommitId, JobId, PlanId, StepId},
    store::columns::Columns,
};

impl Db<'_> {
    /// The run's job must have been inserted first.
    pub fn insert_run(&self, job: JobId, run: &Run) -> Result<()> {
        let json = compat::run_json(run, &self.run_history(run)?)?;
        let runner = run.template.runner.as_deref().unwrap_or(LOCAL);
        self.execute(
            "INSERT INTO runs (job, plan, run, runner) VALUES (?, ?, ?, ?)",
            params![job, run.plan.0, json, runner],
        )
        .map(drop)
    }

    pub fn run(&self, job: JobId) -> Result<Run> {
        let found =
            self.first("SELECT run FROM runs WHERE job = ?", [job], |row| row.json("run"))?;
        found.ok_or_else(|| bad_row(format!("job {job} has no run")))
    }

    /// The newest job of the plan's newest run.
    pub fn latest_run(&self, plan: PlanId) -> Result<Option<(Job, Run)>> {
        let sql = "SELECT job, run FROM runs WHERE plan = ? ORDER BY seq DESC LIMIT 1";
        self.first(sql, [plan.0], |row| Ok((self.job(row.parsed("job")?)?, row.json("run")?)))
    }

    /// `job` is the one that is carrying the run out.
    pub fn append_to_run(&self, job: JobId, run: &Run, entry: &RunEntry) -> Result<()> {
        let (kind, commit, files) = match entry {
            RunEntry::Began(Home { head, branch }) => {
                (EntryKind::Began, Some(head), Some(&Vec::from_iter(branch.clone())))
            }
            RunEntry::Based(commit) => (EntryKind::Based, Some(commit), None),
            RunEntry::Checked(checks) => {
                (EntryKind::Checked, Some(&checks.commit), Some(&checks.refused))
            }
            RunEntry::Step { event, .. } => match event {
                StepEvent::Started => (EntryKind::Started, None, None),
                StepEvent::Kept(commit) => (EntryKind::Kept, commit.as_ref(), None),
                StepEvent::Conflicted(files) => (EntryKind::Conflicted, None, Some(files)),
                StepEvent::InSubmodule(files) => (EntryKind::InSubmodule, None, Some(files)),
                StepEvent::Returned => (EntryKind::Returned, None, None),
                StepEvent::Committed(commit) => (EntryKind::Committed, commit.as_ref(), None),
            },
        };
        let (step, task) = match entry {
            RunEntry::Step { step, task, .. } => (Some(step), Some(task)),
            _ => (None, None),
        };
        let files = files.map(serde_json::to_string).transpose()?;
        let at = Timestamp::now().as_millisecond();
        self.execute(
            "INSERT INTO run_history (run, job, kind, step, task, commit_id, files, at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![run.id, job, kind.to_string(), step, task, commit, files, at],
        )?;
        if let RunEntry::Checked(checks) = entry {
            let seq = self.0.last_insert_rowid();
            self.append_check_runs(job, seq, &checks.results, checks.comparison.as_ref())?;
        }
        self.copy_entry_for_0_1(job, run, entry)
    }

    pub fn run_history(&self, run: &Run) -> Result<RunHistory> {
        let sql = "SELECT run_history.*, jobs.seq AS job_seq FROM run_history JOIN jobs ON id = job
                   WHERE run = ? ORDER BY run_history.seq";
        let mut entries = self
            .all(sql, [run.id], |row| Ok((row.value::<i64>("job_seq")?, self.entry_from(row)?)))?;
        if let Some((job_seq, older)) = self.run_history_of_0_1(run)? {
            let place = entries.partition_point(|(seq, _)| *seq < job_seq);
            entries.splice(place..place, older.into_iter().map(|entry| (job_seq, Some(entry))));
        }
        Ok(RunHistory(entries.into_iter().filter_map(|(_, entry)| entry).collect()))
    }

    /// `None` for a kind of entry that a later version added.
    fn entry_from(&self, row: &Row) -> Result<Option<RunEntry>> {
        let commit = || row.value::<String>("commit_id").map(CommitId::new);
        let event = match row.variant("kind")? {
            EntryKind::Unknown => return Ok(None),
            EntryKind::Began => {
                let branch = row.json::<Vec<String>>("files")?.pop();
                return Ok(Some(RunEntry::Began(Home { head: commit()?, branch })));
            }
            EntryKind::Based => return Ok(Some(RunEntry::Based(commit()?))),
            EntryKind::Checked => {
                let job = row.parsed("job")?;
                let results = self.check_runs(job, row.value("seq")?)?;
                return Ok(Some(RunEntry::Checked(FinalChecks {
                    job,
                    commit: commit()?,
                    results,
                    comparison: self.comparison(job, row.value("seq")?)?,
                    refused: row.json::<Option<_>>("files")?.unwrap_or_default(),
                })));
            }
            EntryKind::Started => StepEvent::Started,
            EntryKind::Kept => {
                StepEvent::Kept(row.value::<Option<String>>("commit_id")?.map(CommitId::new))
            }
            EntryKind::Conflicted => StepEvent::Conflicted(row.json("files")?),
            EntryKind::InSubmodule => StepEvent::InSubmodule(row.json("files")?),
            EntryKind::Returned => StepEvent::Returned,
            EntryKind::Committed => StepEvent::Committed(Some(commit()?)),
        };
        let step = StepId::new(row.value::<String>("step")?);
        Ok(Some(RunEntry::Step { step, task: row.parsed("task")?, event }))
    }

    /// For each of the run's steps, the newest task of its chain.
    pub fn step_tasks(&self, run: &Run, history: &RunHistory) -> Result<Vec<Option<Task>>> {
        let newest = |step: &Step| match history.first_task(&step.id) {
            Some(chain) => Ok(self.chain(chain)?.pop()),
            None => Ok(None),
        };
        run.steps(history).iter().map(newest).collect()
    }
}

stored_enum! {
    enum EntryKind {
        Began, Based, Started, Kept, Conflicted, InSubmodule, Returned, Committed, Checked,
    }
}

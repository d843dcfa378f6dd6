//! 0.1.0 keeps a run's progress inside `runs.run`, and finds a step's tasks by their request ids.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        evidence::CheckResult,
        run::{FinalChecks, Run, RunEntry, RunHistory, StepEvent},
        workplan::Step,
    },
    error::Result,
    id::{CommitId, JobId, StepId},
    store::{Db, columns::Columns},
};

/// The fields of `runs.run` that are history to us.
#[derive(Serialize, Deserialize)]
struct OldProgress {
    base: Option<CommitId>,
    /// The tasks whose conflict was left to the host, with the files.
    conflicts: Vec<(JobId, Vec<String>)>,
    verified: Option<(CommitId, Vec<CheckResult>)>,
}

/// The request id of a step's first task.
fn first_request(run: &Run, step: &StepId) -> String {
    format!("run/{}/{step}", run.id)
}

/// The request id of the first task that was given the step's conflict.
fn conflict_request(run: &Run, step: &StepId) -> String {
    format!("conflict/{}", first_request(run, step))
}

pub fn run_json(run: &Run, history: &RunHistory) -> Result<String> {
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        run: &'a Run,
        #[serde(flatten)]
        progress: OldProgress,
    }

    let mut conflicts = Vec::new();
    for entry in &history.0 {
        if let RunEntry::Step { step, task, event: StepEvent::Conflicted(files) } = entry
            && history.open_conflict(step, *task).is_some()
            && !conflicts.iter().any(|(listed, _)| listed == task)
        {
            conflicts.push((*task, files.clone()));
        }
    }
    let verified =
        history.final_checks().map(|checks| (checks.commit.clone(), checks.results.clone()));
    let progress = OldProgress { base: history.base().cloned(), conflicts, verified };
    Ok(serde_json::to_string(&Whole { run, progress })?)
}

impl Db<'_> {
    /// Writes an entry that has just been appended in the places where 0.1.0 looks.
    pub(in crate::store) fn copy_entry_for_0_1(
        &self,
        job: JobId,
        run: &Run,
        entry: &RunEntry,
    ) -> Result<()> {
        match entry {
            RunEntry::Step { step, task, event } if event.begins_chain() => {
                // A chain that was discarded gives its ids up.
                let sql = "UPDATE tasks SET request_id = NULL, fingerprint = NULL
                           WHERE request_id IN (?, ?)";
                self.execute(sql, [first_request(run, step), conflict_request(run, step)])?;
                let sql = "UPDATE tasks SET request_id = ?, fingerprint = ''
                           WHERE chain = ? AND parent IS NULL";
                self.execute(sql, params![first_request(run, step), task])?;
            }
            RunEntry::Step { step, task, event: StepEvent::Returned } => {
                // Only the first return has one.
                let sql = "UPDATE OR IGNORE tasks SET request_id = ?, fingerprint = ''
                           WHERE parent = ?";
                self.execute(sql, params![conflict_request(run, step), task])?;
            }
            _ => {}
        }
        let json = run_json(run, &self.run_history(run)?)?;
        self.execute("UPDATE runs SET run = ? WHERE job = ?", params![json, job]).map(drop)
    }

    /// If 0.1.0 has carried out any of this run: the `seq` of its last job, and what it then knew.
    pub(in crate::store) fn run_history_of_0_1(
        &self,
        run: &Run,
    ) -> Result<Option<(i64, Vec<RunEntry>)>> {
        let sql = "SELECT jobs.seq, job, run FROM runs JOIN jobs ON id = job
                   WHERE plan = ? AND format IS NULL AND started_at NOT NULL
                   ORDER BY runs.seq DESC LIMIT 1";
        let last = self.first(sql, [run.plan.0], |row| {
            if row.json::<Run>("run")?.id != run.id {
                return Ok(None);
            }
            Ok(Some((
                row.value("seq")?,
                self.entries_from(run, row.parsed("job")?, row.json("run")?)?,
            )))
        })?;
        Ok(last.flatten())
    }

    fn entries_from(&self, run: &Run, job: JobId, progress: OldProgress) -> Result<Vec<RunEntry>> {
        let mut entries = Vec::from_iter(progress.base.map(RunEntry::Based));
        for Step { id: step, .. } in &run.workplan.steps {
            let mut add =
                |task, event| entries.push(RunEntry::Step { step: step.clone(), task, event });
            let sql = "SELECT chain FROM tasks WHERE request_id = ?";
            let Some(chain) =
                self.first(sql, [first_request(run, step)], |row| row.parsed("chain"))?
            else {
                continue;
            };
            add(chain, StepEvent::Started);

            let sql = "SELECT parent FROM tasks WHERE request_id = ?";
            if let Some(task) =
                self.first(sql, [conflict_request(run, step)], |row| row.parsed("parent"))?
            {
                add(task, StepEvent::Returned);
            }
            let sql = "
                SELECT id FROM tasks JOIN jobs USING (seq) WHERE chain = ?
                AND created_at <= coalesce((SELECT ended_at FROM jobs WHERE id = ?), created_at)";
            for task in self.all(sql, [chain, job], |row| row.parsed("id"))? {
                if let Some((_, files)) = progress.conflicts.iter().find(|(id, _)| *id == task) {
                    add(task, StepEvent::Conflicted(files.clone()));
                }
                // 0.1.0 did not note which task it committed. The branch confirms at most one.
                add(task, StepEvent::Committed(None));
            }
        }
        if let Some((commit, results)) = progress.verified {
            entries.push(RunEntry::Checked(FinalChecks {
                comparison: None,
                job,
                commit,
                results,
                refused: Vec::new(),
            }));
        }
        Ok(entries)
    }
}

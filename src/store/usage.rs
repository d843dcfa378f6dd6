//! The ledger of tokens and cost.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::{Db, compat};
use crate::{
    domain::{history::Usage, job::Kind},
    error::Result,
    id::JobId,
    store::columns::Columns,
};

/// No worker counts this far, and it leaves SQLite's integers room for any sum.
const MOST_TOKENS: u64 = 1 << 50;

/// What the jobs of one kind used of one model.
pub struct Spending {
    pub kind: Kind,
    pub model: String,
    pub jobs: usize,
    /// Its cost is the part that is known.
    pub usage: Usage,
}

/// What one job used of one model.
pub struct JobUsage {
    pub kind: Kind,
    pub model: String,
    pub usage: Usage,
    pub created_at: Timestamp,
}

impl Spending {
    /// Tasks first, and then by model.
    pub fn of(jobs: &[JobUsage]) -> Vec<Self> {
        let mut groups: BTreeMap<(Kind, &str), Vec<Usage>> = BTreeMap::new();
        for job in jobs {
            groups.entry((job.kind, &job.model)).or_default().push(job.usage);
        }
        let spending = |((kind, model), jobs): ((Kind, &str), Vec<Usage>)| Self {
            kind,
            model: model.into(),
            jobs: jobs.len(),
            usage: Usage::total(&jobs),
        };
        groups.into_iter().map(spending).collect()
    }
}

const SUMS: &str =
    "sum(input_tokens) AS input, sum(output_tokens) AS output, sum(cost_usd) AS cost";

fn usage_from(row: &Row) -> Result<Usage> {
    let tokens = |column| row.value::<i64>(column).map(|sum| sum.max(0).cast_unsigned());
    Ok(Usage {
        input_tokens: tokens("input")?,
        output_tokens: tokens("output")?,
        cost_usd: row.value("cost")?,
    })
}

impl Db<'_> {
    /// Appends the row that brings the job's sum to `total`.
    pub(super) fn append_usage(&self, job: JobId, model: &str, total: Usage) -> Result<()> {
        let stored = self.usage(job)?;
        let so_far = stored.unwrap_or_default();
        let growth = |from: u64, to: u64| to.min(MOST_TOKENS).cast_signed() - from.cast_signed();
        let input = growth(so_far.input_tokens, total.input_tokens);
        let output = growth(so_far.output_tokens, total.output_tokens);
        let cost = match total.cost_usd {
            Some(cost) if so_far.cost_usd != Some(cost) => {
                Some(cost - so_far.cost_usd.unwrap_or(0.0))
            }
            _ => None,
        };
        if stored.is_some() && input == 0 && output == 0 && cost.is_none() {
            return Ok(());
        }
        self.execute(
            "INSERT INTO usage (job, model, input_tokens, output_tokens, cost_usd, at)
             VALUES (?, ?, ?, ?, ?, ?)",
            params![job, model, input, output, cost, Timestamp::now().as_millisecond()],
        )
        .map(drop)
    }

    pub(super) fn usage(&self, job: JobId) -> Result<Option<Usage>> {
        self.first(
            &format!("SELECT {SUMS} FROM usage WHERE job = ? GROUP BY job"),
            [job],
            usage_from,
        )
    }

    /// What counts against the caps of a chain: its own tasks, or all those of its latest run.
    pub fn spent_with(&self, chain: JobId, except: Option<JobId>) -> Result<Usage> {
        let sql = "
            SELECT id, format FROM tasks JOIN jobs USING (seq) WHERE id IS NOT ?2 AND chain IN (
                SELECT ?1 UNION SELECT task FROM run_history WHERE run = (
                    SELECT run FROM run_history WHERE task = ?1 ORDER BY seq DESC LIMIT 1))";
        let parts = self.all(sql, params![chain, except], |row| {
            if compat::is_supervised_by_0_1(row)? {
                return Ok(self.task(row.parsed("id")?)?.history.usage);
            }
            Ok(self.usage(row.parsed("id")?)?.unwrap_or_default())
        })?;
        Ok(Usage::total(&parts))
    }

    /// For each job made since then.
    pub fn usage_since(&self, since: Timestamp) -> Result<Vec<JobUsage>> {
        // A worker may name its model late, so a job counts under the one in its last row.
        let sql = format!(
            "SELECT kind, model, created_at, max(usage.seq), {SUMS} FROM usage JOIN jobs ON id = job
             WHERE created_at >= ? GROUP BY job"
        );
        let mut jobs = self.all(&sql, [since.as_millisecond()], |row| {
            Ok(JobUsage {
                kind: row.variant("kind")?,
                model: row.value("model")?,
                usage: usage_from(row)?,
                created_at: row.time("created_at")?,
            })
        })?;
        jobs.extend(self.usage_without_rows(since)?);
        Ok(jobs)
    }
}

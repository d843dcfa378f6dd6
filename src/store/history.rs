//! A task's attempts and their checks, as rows that are only ever appended.

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::Db;
use crate::{
    domain::{
        evidence::CheckResult,
        history::{Attempt, AttemptEnd, History},
        proof::Comparison,
    },
    error::Result,
    id::{JobId, TreeId},
    store::columns::Columns,
};

impl Db<'_> {
    /// Appends what is not yet stored, so a save that failed is made up for by the next.
    pub(super) fn append_attempts(&self, job: JobId, attempts: &[Attempt]) -> Result<()> {
        for (number, attempt) in (0i64..).zip(attempts) {
            let started_at = attempt.started_at.map(Timestamp::as_millisecond);
            self.execute(
                "INSERT INTO attempts (job, number, tool_calls_before, started_at)
                 VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                params![job, number, attempt.tool_calls_before.cast_signed(), started_at],
            )?;
            if let Some(end) = &attempt.end {
                self.execute(
                    "INSERT INTO attempt_ends (job, number, answer, tree, ended_at)
                     VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                    params![
                        job,
                        number,
                        end.answer,
                        end.tree,
                        end.at.map(Timestamp::as_millisecond)
                    ],
                )?;
            }
            self.append_check_runs(job, number, &attempt.checks, attempt.comparison.as_ref())?;
            if attempt.superseded_checks > 0 {
                self.execute(
                    "INSERT INTO check_repeats (job, number, position)
                     VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                    params![job, number, attempt.superseded_checks as i64],
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn append_check_runs(
        &self,
        job: JobId,
        attempt: i64,
        results: &[CheckResult],
        comparison: Option<&Comparison>,
    ) -> Result<()> {
        if let Some(comparison) = comparison {
            self.execute(
                "INSERT INTO comparisons (job, attempt, comparison)
                 VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                params![job, attempt, serde_json::to_string(comparison)?],
            )?;
        }
        for (position, result) in (0i64..).zip(results) {
            let CheckResult { command, exit_code, timed_out, seconds, output_tail } = result;
            self.execute(
                "INSERT INTO check_runs
                     (job, attempt, position, command, exit_code, timed_out, seconds, output_tail)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                params![
                    job,
                    attempt,
                    position,
                    command,
                    exit_code,
                    timed_out,
                    seconds,
                    output_tail
                ],
            )?;
        }
        Ok(())
    }

    pub(super) fn history(&self, job: JobId) -> Result<History> {
        let sql = "SELECT *, attempt_ends.job NOT NULL AS has_ended,
                       (SELECT max(position) FROM check_repeats AS repeats
                        WHERE repeats.job = attempts.job AND repeats.number = attempts.number)
                       AS position
                   FROM attempts LEFT JOIN attempt_ends USING (job, number)
                   WHERE job = ? ORDER BY number";
        let attempts = self.all(sql, [job], |row| {
            Ok(Attempt {
                started_at: row.optional_time("started_at")?,
                tool_calls_before: row.value::<i64>("tool_calls_before")?.cast_unsigned(),
                end: attempt_end_from(row)?,
                checks: self.check_runs(job, row.value("number")?)?,
                superseded_checks: row.value::<Option<u32>>("position")?.unwrap_or(0) as usize,
                comparison: self.comparison(job, row.value("number")?)?,
            })
        })?;
        Ok(History { attempts, usage: self.usage(job)?.unwrap_or_default() })
    }

    pub(super) fn comparison(&self, job: JobId, attempt: i64) -> Result<Option<Comparison>> {
        let sql = "SELECT comparison FROM comparisons WHERE job = ? AND attempt = ?";
        self.first(sql, params![job, attempt], |row| row.json("comparison"))
    }

    pub(super) fn check_runs(&self, job: JobId, attempt: i64) -> Result<Vec<CheckResult>> {
        let sql = "SELECT * FROM check_runs WHERE job = ? AND attempt = ? ORDER BY position";
        self.all(sql, params![job, attempt], |row| {
            Ok(CheckResult {
                command: row.value("command")?,
                exit_code: row.value("exit_code")?,
                timed_out: row.value("timed_out")?,
                seconds: row.value("seconds")?,
                output_tail: row.value("output_tail")?,
            })
        })
    }
}

fn attempt_end_from(row: &Row) -> Result<Option<AttemptEnd>> {
    if !row.value::<bool>("has_ended")? {
        return Ok(None);
    }
    Ok(Some(AttemptEnd {
        at: row.optional_time("ended_at")?,
        answer: row.value("answer")?,
        tree: row.value::<Option<String>>("tree")?.map(TreeId::new),
    }))
}

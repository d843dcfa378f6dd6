//! All chains in brief, for a list that sorts and searches them before it reads any whole.

use std::{collections::HashSet, path::PathBuf};

use super::{Db, columns::Columns};
use crate::{
    error::{Result, bad_cursor},
    id::JobId,
};

/// The newest task of a chain.
pub struct ChainHead {
    pub task: JobId,
    /// A later task has a higher one.
    pub position: i64,
    pub chain: JobId,
    pub cwd: PathBuf,
    /// It has ended, and may need attention.
    pub is_undecided: bool,
    pub is_reviewed: bool,
    pub is_from_plan: bool,
    /// False for a step that 0.1.0 ran.
    pub is_step: bool,
}

impl Db<'_> {
    /// Those from this `position` on, oldest first.
    pub fn chain_heads(&self, position: i64) -> Result<Vec<ChainHead>> {
        let undecided = HashSet::<JobId>::from_iter(self.undecided_from(position, None, None)?);
        let sql = "
            SELECT id, tasks.seq, chain, cwd, plan NOT NULL AS is_from_plan,
                EXISTS (SELECT 1 FROM reviews WHERE task = id) AS is_reviewed,
                plan NOT NULL AND EXISTS (SELECT 1 FROM run_history WHERE task = chain) AS is_step
            FROM tasks INDEXED BY tasks_in_brief CROSS JOIN jobs USING (seq)
            WHERE tasks.seq >= ?
                AND NOT EXISTS (SELECT 1 FROM tasks AS later WHERE later.parent = id)
            ORDER BY tasks.seq";
        self.all(sql, [position], |row| {
            let task = row.parsed("id")?;
            Ok(ChainHead {
                task,
                is_undecided: undecided.contains(&task),
                position: row.value("seq")?,
                chain: row.parsed("chain")?,
                cwd: row.parsed("cwd")?,
                is_reviewed: row.value("is_reviewed")?,
                is_from_plan: row.value("is_from_plan")?,
                is_step: row.value("is_step")?,
            })
        })
    }

    /// That of the first task of the chain that this job works on, checks or delivers.
    pub fn position_of_chain(&self, job: JobId) -> Result<Option<i64>> {
        let Some(task) = self.task_of_job(job)? else { return Ok(None) };
        let sql = "SELECT first.seq FROM jobs JOIN tasks USING (seq)
                   JOIN jobs AS first ON first.id = chain WHERE jobs.id = ?";
        self.first(sql, [task], |row| row.value("seq"))
    }

    pub fn position_of_task(&self, id: JobId) -> Result<i64> {
        self.first("SELECT seq FROM jobs WHERE id = ?", [id], |row| row.value("seq"))?
            .ok_or_else(bad_cursor)
    }

    /// Those with `word` in their directory or a request, or at the start of a task's id.
    pub fn chains_with(&self, word: &str) -> Result<Vec<JobId>> {
        let sql = "
            SELECT chain FROM tasks INDEXED BY tasks_in_brief CROSS JOIN jobs USING (seq)
            WHERE id GLOB ?1 OR title GLOB ?2 OR cwd GLOB ?2
                OR EXISTS (SELECT 1 FROM prompts WHERE task = id AND request GLOB ?2)";
        let word: String = word.chars().map(in_any_case).collect();
        self.all(sql, [format!("{word}*"), format!("*{word}*")], |row| row.parsed("chain"))
    }
}

/// A pattern for GLOB, since LIKE knows the cases of ASCII only.
fn in_any_case(character: char) -> String {
    match character {
        '*' | '?' | '[' => format!("[{character}]"),
        _ if character.is_lowercase() || character.is_uppercase() => {
            format!("[{}{}]", character.to_lowercase(), character.to_uppercase())
        }
        _ => character.into(),
    }
}

//! All chains in brief, for a list that sorts and searches them before it reads any whole.

use std::path::PathBuf;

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
    pub is_reviewed: bool,
    pub is_from_plan: bool,
    /// False for a step that 0.1.0 ran.
    pub is_step: bool,
}

impl Db<'_> {
    /// Newest first.
    pub fn chain_heads(&self) -> Result<Vec<ChainHead>> {
        let sql = "
            SELECT id, tasks.seq, chain, cwd, plan NOT NULL AS is_from_plan,
                EXISTS (SELECT 1 FROM reviews WHERE task = id) AS is_reviewed,
                plan NOT NULL AND EXISTS (SELECT 1 FROM run_history WHERE task = chain) AS is_step
            FROM tasks INDEXED BY tasks_in_brief CROSS JOIN jobs USING (seq)
            WHERE NOT EXISTS (SELECT 1 FROM tasks AS later WHERE later.parent = id)
            ORDER BY tasks.seq DESC";
        self.all(sql, [], |row| {
            Ok(ChainHead {
                task: row.parsed("id")?,
                position: row.value("seq")?,
                chain: row.parsed("chain")?,
                cwd: row.parsed("cwd")?,
                is_reviewed: row.value("is_reviewed")?,
                is_from_plan: row.value("is_from_plan")?,
                is_step: row.value("is_step")?,
            })
        })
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

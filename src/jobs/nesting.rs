//! Keeps a job's own processes from acting as the host.
//!
//! A worker whose configuration loads this server could otherwise delegate without end, or approve
//! its own work.

use std::env;

use super::Jobs;
use crate::{
    error::{Code, Result},
    os::{
        process::{self, ProcessId},
        tree::MARKER,
    },
    store::Db,
};

impl Jobs {
    pub fn require_host(&self) -> Result<()> {
        let marked = env::var(MARKER).ok().filter(|id| !id.is_empty());
        let Some(id) = self.store.read(enclosing_job)?.or(marked) else { return Ok(()) };
        Err(Code::InvalidState.error(
            format!(
                "this runs inside task {id}, and a worker may not delegate, review, deliver or \
                 steer any task"
            ),
            "Do the work yourself, with your own tools, and say in your answer what is left.",
        ))
    }
}

fn enclosing_job(db: &Db) -> Result<Option<String>> {
    // Some workers strip the environment of their MCP servers, but an ancestor still has it.
    for id in process::ancestors_variable(MARKER).filter_map(|id| id.parse().ok()) {
        if db.find_job(id)?.is_some() {
            return Ok(Some(id.to_string()));
        }
    }
    // One that has left its parents as well has been adopted by the supervisor.
    let ancestors: Vec<ProcessId> = process::ancestors().collect();
    for id in db.unfinished_ids()? {
        if let Ok(Some(supervisor)) = db.supervisor(id)
            && ancestors.contains(&supervisor)
        {
            return Ok(Some(id.to_string()));
        }
    }
    Ok(None)
}

//! What a planning model gets to see: previewing it, and having a model narrow it.

use std::{path::Path, time::Duration};

use serde_json::{Value, json};

use super::{OnProgress, Service};
use crate::{
    api::plans::Curate,
    context::{CONTEXT_FILE, Codebase, IGNORE_FILE, Pack, Rules, Wanted},
    domain::plan::{Curation, Goal, Mode},
    error::{Code, Error, Result},
    jobs::launch::Launch,
    llm::Planner,
    planning,
    store::Owner,
    text,
};

impl Service {
    /// What a plan for `task` would send. The default budget is the planning model's.
    pub fn preview_context(
        &self,
        dir: &Path,
        task: &str,
        mode: Mode,
        budget: Option<usize>,
    ) -> Result<Pack> {
        let budget = budget.map_or_else(
            || Planner::choose(None, &self.settings).map(|planner| planner.room()),
            Ok,
        )?;
        let codebase = Codebase::select(&self.snapshots()?, dir, &Rules::load(dir)?)?;
        Ok(codebase.pack(&Wanted { task, mode, budget, pinned: &[] }))
    }

    pub fn curate(&self, request: Curate, on_progress: OnProgress) -> Result<Value> {
        let (store, cwd) = (self.store()?, self.settings.planning_dir(request.cwd.as_deref())?);
        let output = planning::output_path(
            &cwd,
            request.output_path.as_deref().unwrap_or(CONTEXT_FILE.as_ref()),
        )?;
        let ignore_file = request.ignore_file_path.clone().unwrap_or(IGNORE_FILE.into());
        if ignore_file != Path::new(IGNORE_FILE)
            && !cwd.join(&ignore_file).canonicalize().is_ok_and(|real| real.starts_with(&cwd))
        {
            let message = format!(
                "`ignore_file_path` {} is not a file in the project",
                ignore_file.display()
            );
            return Err(Error::invalid(message, "Give it relative to `cwd`, or omit it."));
        }
        let task = self.settings.secrets.redact(request.user_task.clone());
        let curation = Curation {
            task,
            ignore_file,
            output: output.clone(),
            depth_limit: request.depth_limit.unwrap_or(0),
        };
        let job = self.planning_job(cwd, &request.options(), Goal::Curate(curation))?;

        let key = text::digest(serde_json::to_vec(&job.spec)?);
        let launch = Launch::prepare(&self.jobs()?)?;
        let id = store.write(|db| match db.claimed_job(&key)? {
            Some(earlier) => Ok(earlier),
            None => job.record(db, &launch, &Owner::Claim(key.clone())).map(|()| launch.id),
        })?;
        if id == launch.id {
            launch.spawn(&self.settings, false)?;
        }
        // A second short of the limit on any call, for the work above.
        let patience = Duration::from_secs(request.wait_seconds.unwrap_or(24).into());
        if !self.wait_for_any(&[id], patience, on_progress)? {
            let message = "The model is still working. Repeat this call to get the result.";
            return Ok(
                json!({"status": "pending", "message": message, "context_file_path": output}),
            );
        }
        let (revision, _) =
            store.write(|db| db.release_claim(id).and_then(|()| db.draft_of(id)))?;
        if let Some(failure) = revision.failure() {
            return Err(Code::Unavailable.error(
                format!("{}; the context file is untouched", failure.message),
                failure.hint,
            ));
        }
        let (directories, context) =
            (revision.draft.directories, revision.draft.context.unwrap_or_default());
        Ok(json!({
            "status": "ready",
            "message": format!("Planning now sees only: {}", text::head(&directories.join(", "), 4000)),
            "context_file_path": output,
            "directories_included": directories.len(),
            "files_analyzed": context.full + context.outline + context.name,
            "warnings": revision.draft.warnings,
        }))
    }
}

//! What a planning model gets to see: previewing it, and having a model narrow it.

use std::path::Path;

use super::{
    OnProgress, Service, USUAL_WAIT, patience,
    plans::NewPlanningJob,
    request,
    view::{ContextView, CurationView},
};
use crate::{
    context::{CONTEXT_FILE, Codebase, IGNORE_FILE, OutlineCache, Rules, Signals, Wanted},
    domain::{
        job::Failure,
        plan::{Curation, Draft, Goal, Mode},
    },
    error::{Code, Error, Result},
    id::JobId,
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
    ) -> Result<ContextView> {
        let (planner, budget) = match (Planner::choose(None, &self.settings), budget) {
            (planner, Some(budget)) => (planner.ok(), budget),
            (planner, None) => {
                let planner = planner?;
                let budget = planner.room().min(self.settings.plan_budget.unwrap_or(usize::MAX));
                (Some(planner), budget)
            }
        };
        let pack = self.codebase(dir)?.pack(&Wanted::new(task.into(), mode, budget));
        let price = planner.as_ref().and_then(|planner| planner.prompt_price(pack.tokens));
        Ok(ContextView { pack, model: planner.map(|planner| planner.name()), price })
    }

    /// What the ranking for `task` is made from.
    pub fn ranking_signals(&self, dir: &Path, task: &str) -> Result<Signals> {
        Ok(self.codebase(dir)?.signals(task.into()))
    }

    fn codebase(&self, dir: &Path) -> Result<Codebase> {
        let outlines =
            OutlineCache::new(self.store()?.dir.outlines(), self.settings.secrets.clone());
        Codebase::select(&self.snapshots()?, outlines, dir, &Rules::load(dir)?)
    }

    pub fn curate(
        &self,
        request: request::Curate,
        on_progress: OnProgress,
    ) -> Result<CurationView> {
        let (store, cwd) = (self.store()?, self.settings.planning_dir(request.cwd.as_deref())?);
        let curation = self.curation(&request, &cwd)?;
        let path = curation.output.clone();
        let job = self.planning_job(cwd, &request.options(), Goal::Curate(curation))?;
        let id = self.launch_once(*job)?;
        if !self.wait_for_any(&[id], patience(request.wait_seconds, USUAL_WAIT), on_progress)? {
            return Ok(CurationView::Pending { path });
        }
        let (revision, _) = store.write(|db| {
            db.release_claim(id)?;
            db.draft_of(id)
        })?;
        if let Some(Failure { message, hint, .. }) = revision.failure() {
            return Err(
                Code::Unavailable.error(format!("{message}; the context file is untouched"), hint)
            );
        }
        let Draft { directories, context, warnings, .. } = revision.draft;
        let files_analyzed =
            context.map_or(0, |seen| seen.full + seen.excerpt + seen.outline + seen.name);
        Ok(CurationView::Ready { path, directories, files_analyzed, warnings })
    }

    fn curation(&self, request: &request::Curate, cwd: &Path) -> Result<Curation> {
        let output = request.output_path.as_deref().unwrap_or(CONTEXT_FILE.as_ref());
        let output = planning::output_path(cwd, output)?;
        let ignore_file = request.ignore_file_path.clone().unwrap_or(IGNORE_FILE.into());
        let is_inside =
            cwd.join(&ignore_file).canonicalize().is_ok_and(|real| real.starts_with(cwd));
        if ignore_file != Path::new(IGNORE_FILE) && !is_inside {
            let message = format!(
                "`ignore_file_path` {} is not a file in the project",
                ignore_file.display()
            );
            return Err(Error::invalid(message, "Give it relative to `cwd`, or omit it."));
        }
        let task = self.settings.secrets.redact(request.user_task.clone());
        Ok(Curation { task, ignore_file, output, depth_limit: request.depth_limit.unwrap_or(0) })
    }

    /// Returns the job that an earlier, identical call left running, if there is one.
    fn launch_once(&self, job: NewPlanningJob) -> Result<JobId> {
        let claim = text::digest(serde_json::to_vec(&job.spec)?);
        let id = self.store()?.write(|db| {
            if let Some(earlier) = db.claimed_job(&claim)? {
                return Ok(earlier);
            }
            job.record(db, &Owner::Claim(claim.clone()))?;
            Ok(job.launch.id)
        })?;
        if id == job.launch.id {
            job.launch.spawn(&self.settings, false)?;
        }
        Ok(id)
    }
}

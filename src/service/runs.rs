//! Starting, resuming, watching and cancelling plan runs. `crate::runs` carries them out.

use std::path::{Path, PathBuf};

use super::{
    OnProgress, Service, patience,
    project::Defaults,
    request::{RunAction, RunPlan},
    view::{PlanView, RunView},
};
use crate::{
    domain::{
        plan::{self, Draft, Plan, Revision},
        run::{Gate, Run},
        task::{Spec, Task, WorkerOptions},
    },
    error::{Code, Hint, Result},
    id::{PlanId, RunId},
    runs::{Control, read_state, require_sandboxed},
    tasks::options,
    workspace::Repository,
};

impl Service {
    pub fn run_plan(&self, request: RunPlan, on_progress: OnProgress) -> Result<RunView> {
        let (Plan { id: plan, .. }, _) =
            self.find_workplan(&request.issue_number, request.cwd.as_deref())?;
        let control = self.run_control()?;
        match request.action.unwrap_or(RunAction::Run) {
            RunAction::Run => self.start_or_resume(&control, &request)?,
            RunAction::Cancel => control.cancel(plan)?,
            RunAction::Status => {}
        }
        let newest_job = || control.latest(plan).map(|(job, _)| job.id);
        self.wait_for_any(&[newest_job()?], patience(request.wait_seconds), on_progress)?;
        Ok(RunView::new(&read_state(&control.jobs, newest_job()?)?))
    }

    fn start_or_resume(&self, control: &Control, request: &RunPlan) -> Result<()> {
        let (view, cwd) = self.open_workplan(&request.issue_number, request.cwd.as_deref())?;
        let revision = plan::current(&view.revisions).map(|revision| revision.number);
        match self.store()?.read(|db| db.latest_run(view.plan.id))? {
            Some((job, run)) if !job.has_ended() && request.sandbox == Some(true) => {
                require_sandboxed(&run)
            }
            Some((job, _)) if !job.has_ended() => Ok(()),
            Some((job, run)) if Some(run.revision) == revision => {
                control.resume(job.id, &self.with_options(run, request)?)
            }
            earlier => {
                let defaults = self.defaults_in(&cwd)?;
                let run = self.with_options(new_run(&view, cwd, defaults)?, request)?;
                control.launch(&run, earlier.map(|(job, _)| job.id))
            }
        }
    }

    fn with_options(&self, run: Run, request: &RunPlan) -> Result<Run> {
        self.refuse_keys_in(&request.setup)?;
        let cwd = self.settings.allowed_dir(&run.cwd)?;
        Ok(Run {
            template: options::apply(run.template, request.worker_options(), &cwd, &self.settings)?,
            gate: request.gate.unwrap_or(run.gate),
            max_parallel: request.max_parallel.unwrap_or(run.max_parallel),
            setup: request.setup.clone().or(run.setup),
            retry_stopped: true,
            retry_options: request.worker_options(),
            ..run
        })
    }

    /// If the task is a step of a run, lets the run take up its review or continuation.
    pub(super) fn wake_run_of(&self, task: &Task) {
        if let Err(error) = self.run_control().and_then(|control| control.wake_for(task)) {
            tracing::warn!(?error, "cannot resume the run; asking for it again will");
        }
    }

    fn run_control(&self) -> Result<Control<'_>> {
        Ok(Control { jobs: self.jobs()?, settings: &self.settings })
    }
}

fn new_run(view: &PlanView, cwd: PathBuf, defaults: Defaults) -> Result<Run> {
    let plan = view.plan.id;
    let Some(Revision { number, draft: Draft { workplan: Some(workplan), .. }, .. }) =
        plan::current(&view.revisions)
    else {
        return Err(Code::InvalidState.error(
            format!("{plan} has no steps: it is unfinished, or it is plain text"),
            Hint::WaitOrRevisePlan(plan),
        ));
    };
    Ok(Run {
        id: RunId::random(),
        plan,
        revision: *number,
        title: view.plan.title.clone(),
        workplan: workplan.clone(),
        branch: unused_branch(&cwd, plan)?,
        cwd,
        gate: Gate::Checks,
        max_parallel: 4,
        template: Spec { detach: true, ..defaults.spec },
        setup: defaults.setup,
        retry_stopped: true,
        retry_options: WorkerOptions::default(),
    })
}

fn unused_branch(cwd: &Path, plan: PlanId) -> Result<String> {
    let repository = Repository::around(cwd, "Run `git init` there.")?;
    let prefix = repository.branch_prefix()?;
    let mut branch = format!("{prefix}{plan}");
    let mut number = 1;
    while repository.branch_tip(&branch)?.is_some() {
        number += 1;
        branch = format!("{prefix}{plan}-{number}");
    }
    Ok(branch)
}

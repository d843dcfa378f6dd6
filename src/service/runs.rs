//! Starting, resuming, watching and cancelling plan runs. `crate::runs` carries them out.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use super::{
    OnProgress, Service, USUAL_WAIT, patience,
    project::Defaults,
    repository_around,
    request::{RunAction, RunPlan},
    view::{NextAction, PlanView, RunView},
};
use crate::{
    domain::{
        placement::LOCAL,
        plan::{self, Draft, Plan, Revision},
        run::{Gate, Run, RunOptions},
        task::{Spec, Task, WorkerOptions},
    },
    error::{Code, Hint, Result},
    id::{PlanId, RunId},
    runs::{Control, RunState, read_state, require_sandboxed},
    tasks::options,
    workspace::{Branch, Branches, Repository},
};

/// For a run with no runner.
const USUAL_PARALLEL: u32 = 4;

/// By the directory of the project.
pub(super) type KnownBranches = HashMap<PathBuf, Branches>;

impl Service {
    pub fn run_plan(&self, request: RunPlan, on_progress: OnProgress) -> Result<RunView> {
        let (Plan { id: plan, .. }, _) =
            self.find_workplan(&request.issue_number, request.cwd.as_deref())?;
        let (control, action) = (self.run_control()?, request.action.unwrap_or(RunAction::Run));
        if action != RunAction::Status {
            control.jobs.require_host()?;
        }
        match action {
            RunAction::Run => self.start_or_resume(&control, &request)?,
            RunAction::Cancel => control.cancel(plan)?,
            RunAction::Status => {}
            RunAction::PullRequest => return self.open_pull_request(plan, &request, on_progress),
        }
        let (job, run) = control.latest(plan)?;
        let active = match self.store()?.read(|db| db.last_pull_request_job(run.id))? {
            Some(opening) if job.has_ended() => opening.id,
            _ => job.id,
        };
        self.wait_for_any(&[active], patience(request.wait_seconds, Duration::ZERO), on_progress)?;
        self.run_view(plan)
    }

    /// One that outlasts the wait goes on by itself.
    fn open_pull_request(
        &self,
        plan: PlanId,
        request: &RunPlan,
        on_progress: OnProgress,
    ) -> Result<RunView> {
        let control = self.run_control()?;
        let (_, run) = control.latest(plan)?;
        let revisions = self.store()?.read(|db| db.revisions(plan))?;
        self.settings.allowed_dir(&run.cwd)?;
        require_standing(plan, &revisions, request.revision)?;
        if is_revised(&run, &revisions) {
            let message = format!("{plan} has been revised since its run, so nothing was pushed");
            return Err(Code::InvalidState.error(message, Hint::FinishRun(plan)));
        }
        let job = control.open_pull_request(plan)?;
        self.wait_for_any(&[job], patience(request.wait_seconds, USUAL_WAIT), on_progress)?;
        let view = self.run_view(plan)?;
        view.require_no_pull_request_error()?;
        Ok(view)
    }

    pub fn run_view(&self, plan: PlanId) -> Result<RunView> {
        self.run_view_among(plan, &mut KnownBranches::new())
    }

    /// For one of many, which ask git only once about each project.
    pub(super) fn run_view_among(
        &self,
        plan: PlanId,
        known: &mut KnownBranches,
    ) -> Result<RunView> {
        let control = self.run_control()?;
        let (job, _) = control.latest(plan)?;
        let state = read_state(&control.jobs, job.id)?;
        let revisions = self.store()?.read(|db| db.revisions(plan))?;
        let branch = branch_of(&state, known);
        let spent = |task: &Task| self.store()?.read(|db| db.spent_with(task.chain, None));
        let usage = state.tasks().next().map(spent).transpose()?.unwrap_or_default();
        Ok(RunView::new(&state, is_revised(&state.run, &revisions), branch, usage))
    }

    fn start_or_resume(&self, control: &Control, request: &RunPlan) -> Result<()> {
        let (view, cwd) = self.open_workplan(&request.issue_number, request.cwd.as_deref())?;
        let plan = view.plan.id;
        require_standing(plan, &view.revisions, request.revision)?;
        let given = request.run_options();
        self.refuse_keys_in(given.checks.iter().flatten().chain(&given.setup))?;
        match self.store()?.read(|db| db.latest_run(plan))? {
            Some((job, run)) if !is_revised(&run, &view.revisions) => {
                if !job.has_ended() {
                    return require_no_stricter(&run, &given);
                }
                control.resume(job.id, &self.with_options(run, given)?)
            }
            earlier => {
                let (last_job, last_run) = earlier.map(|(job, run)| (job.id, run)).unzip();
                control.begin(&self.run_after(last_run, &view, cwd, given)?, last_job)
            }
        }
    }

    /// A new run, with the options of the `last` one and then those that are `given`.
    fn run_after(
        &self,
        last: Option<Run>,
        view: &PlanView,
        cwd: PathBuf,
        given: RunOptions,
    ) -> Result<Run> {
        let defaults = self.defaults_in(&cwd)?;
        let mut run = new_run(view, cwd, defaults)?;
        run.template.runner.clone_from(&self.settings.runner);
        for options in last.into_iter().flat_map(|last| last.options).chain([given]) {
            run = self.with_options(run, options)?;
        }
        Ok(run)
    }

    /// The run that this request would begin. `None` if it would only resume one.
    pub fn preview_run(&self, request: &RunPlan) -> Result<Option<Run>> {
        let (plan, cwd) = self.find_workplan(&request.issue_number, request.cwd.as_deref())?;
        let view = self.plan(&plan.id.to_string())?;
        let last = self.store()?.read(|db| db.latest_run(plan.id))?.map(|(_, run)| run);
        if last.as_ref().is_some_and(|last| !is_revised(last, &view.revisions)) {
            return Ok(None);
        }
        self.run_after(last, &view, cwd, request.run_options()).map(Some)
    }

    fn with_options(&self, mut run: Run, given: RunOptions) -> Result<Run> {
        let cwd = self.settings.allowed_dir(&run.cwd)?;
        if given != RunOptions::default() && run.options.last() != Some(&given) {
            run.options.push(given.clone());
        }
        let mut template =
            options::apply(run.template, given.worker.clone(), &cwd, &self.settings)?;
        template.checks = given.checks.unwrap_or(template.checks);
        if given.runner.is_some() {
            template.runner = self.settings.choose_runner(given.runner.as_deref())?;
        }
        let asked = run.options.iter().rev().find_map(|options| options.max_parallel);
        let max_parallel = match (asked, &template.runner) {
            (Some(asked), _) => asked,
            (None, Some(runner)) => self.settings.runner_named(runner)?.total_slots() as u32,
            (None, None) if given.runner.is_some() => USUAL_PARALLEL,
            (None, None) => run.max_parallel,
        };
        Ok(Run {
            template,
            gate: given.gate.unwrap_or(run.gate),
            max_parallel,
            setup: given.setup.or(run.setup),
            retry_stopped: true,
            retry_options: given.worker,
            ..run
        })
    }

    /// If the task is a step of a run, lets the run take up its review or continuation.
    pub(super) fn wake_run_of(&self, task: &Task) {
        if let Err(error) = self.run_control().and_then(|control| control.wake_for(task)) {
            tracing::warn!(?error, "cannot resume the run; asking for it again will");
        }
    }

    /// `None` unless the task is the newest of a step and has ended, and its run can be read.
    pub(super) fn next_for_step(&self, task: &Task) -> Option<NextAction> {
        if !task.is_step_of_run() || task.require_settled().is_err() {
            return None;
        }
        let Some(state) = self.run_control().ok()?.state_for(task).ok()? else {
            return Some(NextAction::step_left_behind(task));
        };
        let step = state.step(task.spec.origin.as_ref()?.step.as_ref()?)?;
        Some(NextAction::for_step(task, step, &state))
    }

    fn run_control(&self) -> Result<Control<'_>> {
        Ok(Control { jobs: self.jobs()?, settings: &self.settings })
    }
}

fn require_standing(plan: PlanId, revisions: &[Revision], wanted: Option<u32>) -> Result<()> {
    let standing = plan::current(revisions).map(|revision| revision.number);
    let Some(wanted) = wanted.filter(|&wanted| Some(wanted) != standing) else { return Ok(()) };
    let message = format!("revision {wanted} of {plan} is not the one that stands");
    Err(Code::Conflict.error(message, "Read the plan again before you run it."))
}

/// Only for a finished run, which stays readable when its project has gone.
fn branch_of<'a>(state: &RunState, known: &'a mut KnownBranches) -> Option<&'a Branch> {
    if !state.is_finished() {
        return None;
    }
    let cwd = &state.run.cwd;
    let read = || Repository::around(cwd, "").and_then(|it| it.branches()).unwrap_or_default();
    known.entry(cwd.clone()).or_insert_with(read).get(&state.run.branch)
}

/// A revision that only rewords the text, or ticks a box in it, needs no new run.
fn is_revised(run: &Run, revisions: &[Revision]) -> bool {
    let Some(current) = plan::current(revisions) else { return false };
    let workplan = current.draft.workplan.as_ref();
    current.number != run.revision && workplan.is_none_or(|it| it.tidied() != run.workplan.tidied())
}

/// Other options can wait for the next job, but the caller of these would believe them in force.
fn require_no_stricter(live: &Run, given: &RunOptions) -> Result<()> {
    if given.worker.sandbox == Some(true) {
        require_sandboxed(live)?;
    }
    let runner = live.template.runner.as_deref().unwrap_or(LOCAL);
    if given.runner.as_ref().is_some_and(|given| given.to_lowercase() != runner) {
        return Err(Code::InvalidState.error(
            format!("{} is already running, on the runner `{runner}`", live.plan),
            "Cancel it, then run it again with this one. Steps that have begun stay where they \
             are.",
        ));
    }
    if given.worker.budget.or(live.template.budget) != live.template.budget {
        return Err(Code::InvalidState.error(
            format!("{} is already running with another cap, or with none", live.plan),
            "Cancel it, then run it again with this one. The work is kept.",
        ));
    }
    if given.checks.as_ref().is_some_and(|checks| *checks != live.template.checks) {
        return Err(Code::InvalidState.error(
            format!("{} is already running with other checks for its branch", live.plan),
            "Wait for it or cancel it, then run it again with these. Passed steps are kept.",
        ));
    }
    Ok(())
}

fn new_run(view: &PlanView, cwd: PathBuf, defaults: Defaults) -> Result<Run> {
    let plan = view.plan.id;
    let Some(Revision { number, draft: Draft { workplan: Some(workplan), .. }, .. }) =
        plan::current(&view.revisions)
    else {
        let mut message = format!("{plan} has no steps: it is unfinished, or it is plain text");
        for warning in plan::current(&view.revisions).iter().flat_map(|it| &it.draft.warnings) {
            message += &format!(". {}", warning.message.trim_end_matches('.'));
        }
        return Err(Code::InvalidState.error(message, Hint::WaitOrRevisePlan(plan)));
    };
    let branch = repository_around(&cwd)?.unused_branch(&plan.to_string())?;
    Ok(Run {
        id: RunId::random(),
        plan,
        revision: *number,
        title: view.plan.title.clone(),
        workplan: workplan.clone(),
        branch,
        cwd,
        gate: Gate::Checks,
        max_parallel: USUAL_PARALLEL,
        template: Spec { detach: true, ..defaults.spec },
        setup: defaults.setup,
        retry_stopped: true,
        retry_options: WorkerOptions::default(),
        options: Vec::new(),
    })
}

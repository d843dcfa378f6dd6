//! The tasks that a run starts for its steps.

use super::{conflicts, decide::StepWork, state::RunState};
use crate::{
    domain::{
        delivery::Carry,
        run::{Run, RunEntry, StepEvent},
        task::{Origin, Spec},
        workplan::{Assignment, Step},
    },
    error::{Error, Result},
    id::{CommitId, JobId, StepId, TreeId},
    jobs::{Supervisor, launch::Launch},
    tasks::{
        add_failed_checks,
        new::{self, Continuation},
        options,
    },
    text::markdown::Markdown,
    workspace::Repository,
};

/// Starts the step's first task, in a new worktree `at` this commit.
pub fn start(supervisor: &Supervisor, state: &RunState, step: &Step, at: &CommitId) -> Result<()> {
    let assignment = state.run.workplan.assignment(&state.run.title, step);
    launch(supervisor, state, &step.id, assignment, at, None)
}

/// Starts the step that is given the evidence against the finished branch.
pub fn repair(
    supervisor: &Supervisor,
    state: &RunState,
    at: &CommitId,
    run_base: Option<TreeId>,
) -> Result<()> {
    let (run, step) = (&state.run, state.run.repair_step());
    let checks =
        state.final_checks().ok_or_else(|| Error::internal("there is nothing to repair"))?;
    let Assignment { prompt, criteria, .. } = run.workplan.assignment(&run.title, &step);
    let done: Vec<&str> = run.workplan.steps.iter().map(Step::name).collect();
    let findings: Vec<_> = state.tasks().flat_map(|task| task.findings.clone()).collect();
    let mut prompt = Markdown::new(prompt.trim_end());
    prompt.list("The steps that are done, each in a commit of its own", &done);
    let told = supervisor.store.read(|db| db.told(state.tasks().map(|task| task.chain)))?;
    prompt.list("What the reviewer told their workers, which overrules the plan", &told);
    add_failed_checks(&mut prompt, &checks.failed_checks(), checks.comparison.as_ref(), &findings);
    let assignment =
        Assignment { prompt: prompt.finish(), criteria, checks: state.final_spec().checks };
    launch(supervisor, state, &step.id, assignment, at, run_base)
}

fn launch(
    supervisor: &Supervisor,
    state: &RunState,
    step: &StepId,
    assignment: Assignment,
    at: &CommitId,
    run_base: Option<TreeId>,
) -> Result<()> {
    let (run, launch) = (&state.run, Launch::prepare(&supervisor.jobs)?);
    let repository = Repository::around(&run.cwd, "Move the project back.")?;
    let spec = Spec {
        criteria: assignment.criteria,
        checks: assignment.checks,
        overrides: state.overrides(),
        run_base,
        origin: Some(Origin { plan: run.plan, step: Some(step.clone()) }),
        worktree: Some(new::worktree(&launch, &repository, Some(at.clone()), run.setup.clone())?),
        ..run.template.clone()
    };
    let task = new::first(&launch, run.cwd.clone(), spec, assignment.prompt, &supervisor.settings)?;
    let entry = RunEntry::Step { step: step.clone(), task: launch.id, event: StepEvent::Started };
    supervisor.store.write(|db| {
        new::record(db, &launch, &task, None, true)?;
        db.append_to_run(supervisor.id, run, &entry)
    })?;
    launch.spawn(&supervisor.settings, false)
}

pub fn retry(supervisor: &Supervisor, run: &Run, task: JobId) -> Result<()> {
    let spec = spec_to_continue(supervisor, run, task)?;
    send_back(supervisor, run, task, spec, None, None)
}

/// Gives the worker the merge, in a worktree made anew at the branch's tip.
pub fn return_conflict(
    supervisor: &Supervisor,
    state: &RunState,
    work: &StepWork,
    files: &[String],
) -> Result<()> {
    let (run, task) = (&state.run, supervisor.store.read(|db| db.task(work.standing.task))?);
    let mut spec = spec_to_continue(supervisor, run, work.standing.task)?;
    spec.feedback = None;
    spec.overrides = [state.overrides(), task.overrides()].concat();
    spec.add_checks(conflicts::checks(&task.area()));
    if let Some(worktree) = &mut spec.worktree {
        worktree.commit = Some(work.onto.clone());
        worktree.carry = Carry::of(work.candidate.clone());
    }
    let request = conflicts::request(&task.area(), files);
    let entry = RunEntry::Step {
        step: work.step.clone(),
        task: work.standing.task,
        event: StepEvent::Returned,
    };
    send_back(supervisor, run, work.standing.task, spec, Some(request), Some(entry))
}

/// The task's own spec, with what has been asked of the run since the task began.
fn spec_to_continue(supervisor: &Supervisor, run: &Run, task: JobId) -> Result<Spec> {
    let own = supervisor.store.read(|db| db.task(task))?.spec;
    let mut spec = options::apply(own, run.retry_options.clone(), &run.cwd, &supervisor.settings)?;
    // These hold however long ago they were asked for.
    spec.sandbox |= run.template.sandbox;
    spec.budget = run.template.budget;
    spec.protected_paths.clone_from(&run.template.protected_paths);
    spec.project.clone_from(&run.template.project);
    if let Some(worktree) = &mut spec.worktree {
        worktree.setup.clone_from(&run.setup);
    }
    Ok(spec)
}

/// Continues a step's chain without spending a review round.
fn send_back(
    supervisor: &Supervisor,
    run: &Run,
    task: JobId,
    spec: Spec,
    request: Option<String>,
    entry: Option<RunEntry>,
) -> Result<()> {
    let launch = Launch::prepare(&supervisor.jobs)?;
    let is_recorded = supervisor.store.write(|db| {
        let parent = db.task(task)?;
        // The host has got there first, which the next pass will see.
        if parent.require_open().is_err() {
            return Ok(false);
        }
        let continuation =
            Continuation { spec, round: parent.round, request, fresh_session: false };
        let next = new::continued(db, parent, continuation, &supervisor.settings)?;
        new::record(db, &launch, &next, None, true)?;
        if let Some(entry) = &entry {
            db.append_to_run(supervisor.id, run, entry)?;
        }
        Ok(true)
    })?;
    if is_recorded {
        launch.spawn(&supervisor.settings, false)?;
    }
    Ok(())
}

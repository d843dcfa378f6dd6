//! Starting a task, and continuing one.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Service, locked, request, view::TaskView};
use crate::{
    domain::{
        budget::Budget,
        plan::{self, Revision},
        task::{ModelSource, Origin, Spec, Task},
        workplan::Assignment,
    },
    error::{Code, Error, Hint, Result},
    id::StepId,
    jobs::launch::Launch,
    runs::{budget_of_run, require_uncommitted},
    store::{Db, NewTask, RequestKey},
    tasks::{
        new::{self, Continuation},
        options,
    },
    text,
    workspace::Repository,
};

impl Service {
    pub fn start(&self, request: request::Start) -> Result<TaskView> {
        let cwd = self.settings.allowed_dir(&request.cwd)?;
        let same =
            request::Start { cwd: cwd.clone(), detach: None, queue: None, ..request.clone() };
        let key = request_key(request.request_id.as_deref(), &same)?;
        let (origin, planned) = self.assignment(&request)?;
        let redact = |text| self.settings.secrets.redact(text);

        let defaults = self.defaults_in(&cwd)?;
        let mut spec =
            options::apply(defaults.spec, request.worker_options(), &cwd, &self.settings)?;
        let criteria = request.acceptance_criteria.unwrap_or(planned.criteria);
        spec.criteria = criteria.into_iter().map(redact).collect();
        let planned_checks = Some(planned.checks).filter(|checks| !checks.is_empty());
        spec.checks = request.checks.or(planned_checks).unwrap_or(spec.checks);
        spec.detach = request.detach.unwrap_or(self.settings.detach);
        spec.origin = origin;
        self.refuse_keys_in(spec.checks.iter().chain(&request.setup))?;
        let prompt = redact(request.prompt.unwrap_or(planned.prompt));
        if prompt.is_empty() {
            return Err(request::missing("prompt", &request::PROSE));
        }
        if spec.criteria.is_empty() {
            return Err(request::missing("acceptanceCriteria", &request::LINES));
        }
        spec.runner = self.settings.choose_runner(request.runner.as_deref())?;
        let repository = match &spec.runner {
            Some(runner) => Some(repository_to_send(&cwd, request.isolation, runner)?),
            None => {
                let isolation = request.isolation.or(defaults.isolation);
                repository_to_copy(&cwd, isolation, request.setup.is_some())?
            }
        };
        let setup = request.setup.or(defaults.setup);
        self.submit(key, request.queue, |_, launch| {
            if let Some(repository) = &repository {
                spec.worktree = Some(new::worktree(launch, repository, None, setup)?);
            }
            new::first(launch, cwd.clone(), spec, prompt, &self.settings)
        })
    }

    pub fn continue_task(&self, request: request::Continue) -> Result<TaskView> {
        let task = self.find_task(&request.task_id)?;
        let (id, cwd) = (task.job.id, self.require_project(&task.cwd)?);
        if task.report.worktree_ready && !task.is_closed() && !task.dir().is_dir() {
            self.store()?.read(|db| require_uncommitted(db, &task))?;
            let message = format!("the worktree {} is gone", task.dir().display());
            let hint = if task.is_step_of_run() {
                "Discard the task, then run the plan again to have the step done anew."
            } else {
                "Start a new task."
            };
            return Err(Code::InvalidState.error(message, hint));
        }
        self.require_nothing_half_done(&task)?;
        self.refuse_keys_in(request.checks.iter().flatten())?;
        let mut inherited = task.spec;
        if inherited.model.is_some() {
            inherited.model_source = ModelSource::Inherited;
        }
        let mut spec = options::apply(inherited, request.worker_options(), &cwd, &self.settings)?;
        spec.detach = request.detach.unwrap_or(spec.detach);
        let same = request::Continue {
            task_id: id.to_string(),
            detach: None,
            queue: None,
            ..request.clone()
        };
        let key = request_key(request.request_id.as_deref(), &same)?;

        let continued = self.submit(key, request.queue, |db, _| {
            let parent = db.task(id)?;
            require_uncommitted(db, &parent)?;
            let next = parent.next_round(spec.max_review_rounds)?;
            change_checks(&mut spec, &parent, &request)?;
            spec.budget = budget_to_continue(db, &parent, request.worker_options().budget)?;
            let continuation = Continuation {
                spec: Spec { feedback: next.feedback, ..spec },
                round: next.round,
                request: request.prompt.map(|prompt| self.settings.secrets.redact(prompt)),
                fresh_session: request.fresh_session == Some(true),
            };
            new::continued(db, parent, continuation, &self.settings)
        })?;
        self.wake_run_of(&continued.task);
        Ok(continued)
    }

    /// Records and launches the task that `make` describes, unless `key` has already made one.
    fn submit(
        &self,
        key: Option<RequestKey>,
        queue: Option<bool>,
        make: impl FnOnce(&Db, &Launch) -> Result<NewTask>,
    ) -> Result<TaskView> {
        let jobs = self.jobs_for_host()?;
        let launch = Launch::prepare(&jobs)?;
        let task = jobs.store.write(|db| {
            if let Some(key) = &key
                && let Some(earlier) = db.task_for(key)?
            {
                return db.task(earlier);
            }
            let task = make(db, &launch)?;
            options::require_runnable(&task.spec, &task.dir, &jobs.store.dir, &self.settings)?;
            new::record(db, &launch, &task, key.as_ref(), queue == Some(true))?;
            db.task(launch.id)
        })?;
        let (id, attached) = (task.job.id, !task.spec.detach);
        if id == launch.id {
            launch.spawn(&self.settings, attached)?;
            if attached {
                locked(&self.attached).push(id);
            }
        }
        self.task_view(id)
    }

    /// What the plan that a request names, if any, has to say.
    fn assignment(&self, request: &request::Start) -> Result<(Option<Origin>, Assignment)> {
        let Some(reference) = &request.plan_id else {
            if request.step.is_some() {
                return Err(Error::invalid(
                    "`step` is given without `planId`",
                    "Name the plan too.",
                ));
            }
            return Ok((None, Assignment::default()));
        };
        let (view, _) = self.open_workplan(reference, Some(&request.cwd))?;
        let id = view.plan.id;
        let Some(Revision { draft, .. }) = plan::current(&view.revisions) else {
            return Err(Code::InvalidState
                .error(format!("{id} has no finished text"), Hint::WaitForPlan(id)));
        };
        let workplan = draft.workplan.clone().unwrap_or_default();
        let step = request.step.clone().map(StepId::new);
        let assignment = match &step {
            Some(step) => workplan.assignment(&view.plan.title, workplan.step(step)?),
            None => Assignment {
                prompt: draft.markdown.clone(),
                checks: workplan.checks(),
                criteria: workplan.acceptance_criteria,
            },
        };
        Ok((Some(Origin { plan: id, step }), assignment))
    }

    /// Commands are stored and shown, and masking one would change what it does.
    pub(super) fn refuse_keys_in<'a>(
        &self,
        commands: impl IntoIterator<Item = &'a String>,
    ) -> Result<()> {
        for command in commands {
            if self.settings.secrets.redact(command.clone()) != *command {
                return Err(Error::invalid(
                    "a check or the setup command holds a key",
                    "Write $NAME instead, and list it in WB_PASS_ENV.",
                ));
            }
        }
        Ok(())
    }

    /// A stored task's directory, if it is still there and still allowed.
    pub(super) fn require_project(&self, cwd: &Path) -> Result<PathBuf> {
        if !cwd.canonicalize().is_ok_and(|real| real == cwd) {
            return Err(Code::NotFound.error(
                format!("the task's directory {} no longer exists", cwd.display()),
                "Move the project back, or start a new task where it is now.",
            ));
        }
        self.settings.allowed_dir(cwd)
    }
}

/// The caps of the round that follows `parent`, which have to leave it room.
fn budget_to_continue(db: &Db, parent: &Task, given: Budget) -> Result<Budget> {
    // A round that 0.1.0 began has lost them.
    let own = db.chain(parent.chain)?.into_iter().map(|task| task.spec.budget);
    let own = own.fold(Budget::default(), |earlier, later| later.or(earlier));
    let budget = given.or(budget_of_run(db, parent)?.unwrap_or_default()).or(own);
    let Some(cap) = budget.reached(db.spent_with(parent.chain, None)?) else { return Ok(budget) };
    let message = format!("nothing was started: {}", parent.overspent(&cap));
    Err(Code::InvalidState.error(message, Hint::RaiseCap))
}

/// Gives `spec` the checks of the round that follows `parent`.
fn change_checks(spec: &mut Spec, parent: &Task, request: &request::Continue) -> Result<()> {
    spec.add_checks(parent.spec.checks.iter().chain(&parent.spec.finding_checks).cloned());
    for check in request.drop_checks.iter().flatten() {
        spec.drop_check(check)?;
    }
    let Some(added) = &request.checks else { return Ok(()) };
    spec.add_checks(added.clone());
    spec.require_few_checks()
}

/// The repository, if the task is to work in a worktree of it.
fn repository_to_copy(
    cwd: &Path,
    isolation: Option<request::Isolation>,
    has_setup: bool,
) -> Result<Option<Repository<'_>>> {
    if isolation == Some(request::Isolation::Worktree) {
        return Repository::around(cwd, Hint::InitOrWorkInPlace).map(Some);
    }
    if has_setup {
        return Err(Error::invalid("`setup` prepares a worktree", Hint::AskForWorktree));
    }
    Ok(None)
}

fn repository_to_send<'a>(
    cwd: &'a Path,
    isolation: Option<request::Isolation>,
    runner: &str,
) -> Result<Repository<'a>> {
    if isolation == Some(request::Isolation::None) {
        let message = format!("a task on the runner `{runner}` cannot work in place");
        return Err(Error::invalid(
            message,
            "Let it use a worktree, or give `local` as its runner.",
        ));
    }
    Repository::around(cwd, "A runner needs one. Run `git init`, or give `local` as the runner.")
}

fn request_key(request_id: Option<&str>, arguments: &impl Serialize) -> Result<Option<RequestKey>> {
    let Some(request_id) = request_id else { return Ok(None) };
    let mut given: Map<String, Value> = serde_json::from_value(serde_json::to_value(arguments)?)?;
    // Without the nulls, an argument added by a later version leaves old fingerprints valid.
    given.retain(|_, value| !value.is_null());
    let fingerprint = text::digest(serde_json::to_string(&given)?);
    Ok(Some(RequestKey { request_id: request_id.into(), fingerprint }))
}

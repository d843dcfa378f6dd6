//! Starting, resuming, watching and cancelling plan runs.

use std::{path::PathBuf, time::Duration};

use serde_json::Value;

use super::{OnProgress, Service};
use crate::{
    api::{
        plan_reply::Document,
        plans::{RunAction, RunPlan},
        run_reply,
    },
    domain::{
        job::{Job, Kind, Outcome, Status},
        plan::{self},
        run::{Gate, Run, StepState, StepStatus},
        task::{Spec, Task},
    },
    error::{Code, Result},
    id::{JobId, PlanId, RunId},
    jobs::{launch, launch::Launch, recovery},
    runs,
    workspace::Repository,
};

impl Service {
    pub fn run_plan(&self, request: RunPlan, on_progress: OnProgress) -> Result<Value> {
        let (document, cwd) = self.open_workplan(&request.issue_number, request.cwd.as_deref())?;
        let (store, id) = (self.store()?, document.plan.id);
        let latest = store.read(|db| db.latest_run(id))?;
        let revision = plan::current(&document.revisions).map(|revision| revision.number);
        match (request.action, latest) {
            (Some(RunAction::Cancel), Some((job, run))) => self.cancel_run(&job, &run)?,
            (Some(RunAction::Status), Some(_)) => {}
            (Some(RunAction::Cancel | RunAction::Status), None) => {
                return Err(Code::NotFound
                    .error(format!("{id} has no run"), "Start one with the action `run`."));
            }
            (_, Some((job, _))) if !job.has_ended() => {}
            (_, Some((job, run))) if Some(run.revision) == revision => {
                self.resume(&job, self.with_options(run, &request)?)?
            }
            (_, earlier) => self.launch_run(
                self.with_options(self.new_run(&document, cwd)?, &request)?,
                earlier.map(|(job, _)| job.id),
            )?,
        }
        let read = || {
            store
                .read(|db| db.latest_run(id))?
                .ok_or_else(|| Code::NotFound.error(format!("{id} has no run"), "Run it."))
        };
        self.wait_for_any(
            &[read()?.0.id],
            Duration::from_secs(request.wait_seconds.unwrap_or(0).into()),
            on_progress,
        )?;
        let (job, run) = read()?;
        let (tip, states) = runs::survey(&store, &run)?;
        Ok(run_reply::render(&job, &run, tip.as_ref(), &states))
    }

    fn new_run(&self, document: &Document, cwd: PathBuf) -> Result<Run> {
        let id = document.plan.id;
        let current = plan::current(&document.revisions);
        let Some((revision, workplan)) =
            current.and_then(|ready| Some((ready.number, ready.draft.workplan.clone()?)))
        else {
            return Err(Code::InvalidState.error(
                format!("{id} has no steps: it is unfinished, or it is plain text"),
                "Wait for it with get_workplan, or have revise_workplan turn its text into steps.",
            ));
        };
        let repository = Repository::around(&cwd, "Run `git init` there.")?;
        let mut branch = format!("workbuddy/{id}");
        for attempt in 2.. {
            if repository.branch_tip(&branch)?.is_none() {
                break;
            }
            branch = format!("workbuddy/{id}-{attempt}");
        }
        Ok(Run {
            key: RunId::random(),
            plan: id,
            revision,
            title: document.plan.title.clone(),
            workplan,
            cwd,
            branch,
            gate: Gate::Checks,
            max_parallel: 4,
            template: Spec { detach: true, ..Spec::default() },
            setup: None,
            revive: true,
            base: None,
            conflicts: Vec::new(),
            verified: None,
        })
    }

    fn with_options(&self, run: Run, request: &RunPlan) -> Result<Run> {
        self.refuse_keys_in(&request.setup)?;
        Ok(Run {
            revive: true,
            template: self.apply_options(
                run.template,
                request.worker_options(),
                &self.settings.allowed_dir(&run.cwd)?,
            )?,
            gate: request.gate.unwrap_or(run.gate),
            max_parallel: request.max_parallel.unwrap_or(run.max_parallel),
            setup: request.setup.clone().or(run.setup),
            ..run
        })
    }

    /// Starts a new job for a run that has ended, but only if that job would have work to do.
    fn resume(&self, last: &Job, run: Run) -> Result<()> {
        let (tip, states) = runs::survey(&*self.store()?, &run)?;
        let can_move = |state: &StepState| {
            state.may_start
                || state.is_under_way()
                || (run.revive
                    && matches!(state.status, StepStatus::Cancelled | StepStatus::Interrupted))
        };
        let unverified = states.iter().all(|state| state.status == StepStatus::Succeeded)
            && run.final_checks(tip.as_ref()).is_none();
        let is_due =
            last.status() != Status::Succeeded || unverified || states.iter().any(can_move);
        if is_due { self.launch_run(run, Some(last.id)) } else { Ok(()) }
    }

    /// Does nothing if another caller has started a job since `after`.
    fn launch_run(&self, run: Run, after: Option<JobId>) -> Result<()> {
        let store = self.store()?;
        let launch = Launch::prepare(&store)?;
        self.require_runnable(&run.template, &store.dir.run_worktree(run.key), &store.dir)?;
        let is_ours = store.write(|db| {
            if db.latest_run(run.plan)?.map(|(job, _)| job.id) != after {
                return Ok(false);
            }
            launch::enqueue(db, &launch.job(Kind::Run, None), false)?;
            db.save_run(launch.id, &run).map(|()| true)
        })?;
        if is_ours { launch.spawn(&self.settings, false) } else { Ok(()) }
    }

    fn cancel_run(&self, job: &Job, run: &Run) -> Result<()> {
        let store = self.store()?;
        recovery::cancel(&store, job.id)?;
        if job.status() == Status::Succeeded && run.finished_at().is_none() {
            // A run that waits for the host has no live job, so the cancellation gets a record of its own.
            let record = Job::queued(JobId::random(), Kind::Run, None, jiff::Timestamp::now());
            store.write(|db| {
                db.insert_job(&record).and_then(|()| db.save_run(record.id, run))?;
                db.request_cancel(record.id).and_then(|_| db.end_job(record.id, Outcome::Stopped))
            })?;
        }
        // The run goes first, so that it starts no step behind our back.
        self.wait_for_any(&[job.id], Duration::from_secs(15), &mut |_| true)?;
        let tasks: Vec<Task> = store.read(|db| db.step_tasks(run))?.into_iter().flatten().collect();
        tasks.iter().try_for_each(|task| recovery::cancel(&store, task.job.id))?;
        tasks.iter().try_for_each(|task| {
            self.wait_for_any(&[task.job.id], Duration::from_secs(8), &mut |_| true).map(drop)
        })
    }

    /// Lets a run that was waiting for the host pick up its review or continuation.
    pub(super) fn nudge_run(&self, task: &Task) {
        let nudge = |plan: PlanId| match self.store()?.read(|db| db.latest_run(plan))? {
            Some((job, run))
                if job.status() == Status::Succeeded && task.spec.worktree.is_some() =>
            {
                self.resume(&job, Run { revive: false, ..run })
            }
            _ => Ok(()),
        };
        if let Some(Err(error)) = task.spec.origin.as_ref().map(|origin| nudge(origin.plan)) {
            tracing::warn!(%error, "cannot resume the run; run_workplan will");
        }
    }
}

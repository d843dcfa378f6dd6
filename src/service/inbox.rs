//! What waits for a decision.

use std::{collections::HashSet, path::Path};

use super::{
    Service, request,
    runs::KnownBranches,
    status::{PAGE, cursor_of, real_path},
    view::{BranchFate, Inbox, RunStatus, RunView, WaitingRun, WaitingTask},
};
use crate::{
    domain::{attention::Reason, job::FailureKind, workplan::JudgeVerdict},
    error::{Code, Result},
    id::{JobId, PlanId},
    store::{Listed, is_bad_row},
};

type OpenRun = Listed<RunView, PlanId>;

impl Service {
    /// Runs come on the first page only. The cursor is the id of the last task of the page before.
    pub fn inbox(&self, request: &request::Status) -> Result<Inbox> {
        self.recover()?;
        let (store, older_than) = (self.store()?, cursor_of(request)?);
        let under = request.cwd.as_deref().map(real_path);
        let mut inbox = Inbox::default();
        let mut waiting_steps = HashSet::new();
        for run in self.open_runs(under.as_deref())? {
            waiting_steps.extend(waiting_steps_of(&run));
            if older_than.is_none() {
                inbox.runs.extend(self.waiting_run(run)?);
            }
        }
        for id in store.read(|db| db.undecided_tasks(under.as_deref(), older_than))? {
            let Some(entry) = self.waiting_task(id, &waiting_steps)? else { continue };
            if inbox.tasks.len() == PAGE {
                inbox.has_more = true;
                break;
            }
            inbox.tasks.push(entry);
        }
        Ok(inbox)
    }

    /// What the end of this job has left waiting: at most one task or run.
    pub fn waiting_after(&self, job: JobId) -> Result<Inbox> {
        let (store, mut inbox) = (self.store()?, Inbox::default());
        let open_run = |plan| self.open_run(plan, None, &mut KnownBranches::new());
        if let Some(plan) = store.read(|db| db.plan_run_by(job))?
            && let Some(run) = open_run(plan)
        {
            inbox.runs.extend(self.waiting_run(run)?);
        }
        if let Some(id) = store.read(|db| db.task_of_job(job))?
            && store.read(|db| db.undecided_tasks(None, None))?.contains(&id)
        {
            let task = store.read(|db| db.task(id))?;
            // A run's cap stops all its steps, and the run's own row says so once.
            if task.is_step_of_run() && task.has_failed_with(FailureKind::Budget) {
                return Ok(inbox);
            }
            let mut waiting_steps = HashSet::new();
            if let Some(origin) = &task.spec.origin
                && let Some(run) = open_run(origin.plan)
            {
                waiting_steps.extend(waiting_steps_of(&run));
            }
            inbox.tasks.extend(self.waiting_task(id, &waiting_steps)?);
        }
        Ok(inbox)
    }

    pub(super) fn waiting_run(&self, run: OpenRun) -> Result<Option<Listed<WaitingRun, PlanId>>> {
        let view = match run {
            Listed::Readable(view) => view,
            Listed::Unreadable { id, error } => return Ok(Some(Listed::Unreadable { id, error })),
        };
        let judgement = match &view.tip {
            Some(tip) => self.judgement_of_commit(view.plan, tip)?,
            None => None,
        };
        let verdict = judgement.map(|judgement| judgement.verdict);
        Ok(reason_of(&view, verdict).map(|reason| Listed::Readable(WaitingRun { view, reason })))
    }

    pub(super) fn waiting_task(
        &self,
        id: JobId,
        waiting_steps: &HashSet<JobId>,
    ) -> Result<Option<Listed<WaitingTask, JobId>>> {
        let task = match self.store()?.read(|db| db.task(id)) {
            Err(error) if is_bad_row(&error) => return Ok(Some(Listed::Unreadable { id, error })),
            task => task?,
        };
        let reason = match task.reason_for_attention() {
            _ if task.is_step_of_run() && !waiting_steps.contains(&id) => return Ok(None),
            // It is approved, and yet its run cannot commit it.
            Some(Reason::Undelivered) if task.is_step_of_run() => Reason::DeliveryFailed,
            Some(reason) => reason,
            None => return Ok(None),
        };
        Ok(Some(Listed::Readable(WaitingTask { view: self.view_of(task)?, reason })))
    }

    /// The latest first.
    pub(super) fn open_runs(&self, under: Option<&Path>) -> Result<Vec<OpenRun>> {
        let (mut runs, mut known) = (Vec::new(), KnownBranches::new());
        for plan in self.store()?.read(|db| db.plans_with_runs())? {
            runs.extend(self.open_run(plan, under, &mut known));
        }
        Ok(runs)
    }

    fn open_run(
        &self,
        plan: PlanId,
        under: Option<&Path>,
        known: &mut KnownBranches,
    ) -> Option<OpenRun> {
        match self.read_open_run(plan, under, known) {
            Ok(view) => view.map(Listed::Readable),
            // Its project has gone.
            Err(error) if error.code == Code::InvalidArgument => None,
            Err(error) => Some(Listed::Unreadable { id: plan, error }),
        }
    }

    /// `None` for a run that nobody cares about any more.
    fn read_open_run(
        &self,
        plan: PlanId,
        under: Option<&Path>,
        known: &mut KnownBranches,
    ) -> Result<Option<RunView>> {
        let Some((_, run)) = self.store()?.read(|db| db.latest_run(plan))? else { return Ok(None) };
        if under.is_some_and(|under| !run.cwd.starts_with(under)) {
            return Ok(None);
        }
        let view = self.run_view_among(plan, known)?;
        let is_over = match view.status {
            RunStatus::Cancelled => true,
            RunStatus::Succeeded => !view.is_revised && !is_branch_waiting(&view),
            _ => false,
        };
        Ok(if is_over { None } else { Some(view) })
    }
}

pub(super) fn waiting_steps_of(run: &OpenRun) -> impl Iterator<Item = JobId> {
    let steps = run.readable().into_iter().flat_map(|run| &run.steps);
    steps.filter(|step| step.next.is_some()).filter_map(|step| step.task)
}

/// Until it has a pull request, is merged or is deleted.
fn is_branch_waiting(view: &RunView) -> bool {
    match view.fate {
        _ if view.is_opening_pull_request => false,
        BranchFate::Untouched => view.pull_request_url().is_none(),
        BranchFate::Moved => true,
        BranchFate::Merged | BranchFate::Deleted => false,
    }
}

fn reason_of(view: &RunView, verdict: Option<JudgeVerdict>) -> Option<Reason> {
    Some(match view.status {
        RunStatus::Queued | RunStatus::Running | RunStatus::Cancelled => return None,
        _ if view.is_revised => Reason::Revised,
        RunStatus::NeedsReview => Reason::NeedsReview,
        RunStatus::Succeeded if view.pull_request_error.is_some() => Reason::DeliveryFailed,
        RunStatus::Succeeded if view.fate == BranchFate::Moved => Reason::Unchecked,
        RunStatus::Succeeded if verdict.is_some_and(|it| it != JudgeVerdict::Approved) => {
            Reason::JudgedAgainst
        }
        RunStatus::Succeeded => Reason::Undelivered,
        RunStatus::Failed if !view.checks.is_empty() => Reason::ChecksFailed,
        RunStatus::Failed => Reason::Failed,
        RunStatus::TimedOut => Reason::TimedOut,
        RunStatus::Interrupted => Reason::Stopped,
    })
}

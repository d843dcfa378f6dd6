//! Asking for a delivery, and waiting for it. `crate::delivery` carries it out.

use std::{path::Path, time::Duration};

use super::{
    Service, repository_around, request,
    view::{DeliveryView, TaskView},
};
use crate::{
    delivery,
    domain::{
        delivery::{Delivery, DeliveryAction, Receipt},
        evidence::some_of,
        job::{End, Kind, State},
        task::Task,
    },
    error::{Code, Error, Hint, Result},
    id::JobId,
    jobs::launch::Launch,
    workspace::Journal,
};

impl Service {
    /// A delivery that outlasts `patience` goes on by itself.
    pub fn deliver(&self, request: request::Deliver, patience: Duration) -> Result<TaskView> {
        let jobs = self.jobs_for_host()?;
        let (task, action) = (self.find_task(&request.task_id)?, request.action);
        let id = task.job.id;
        let job = match task.delivery_under_way() {
            Some(same) if same.action == action => same.job.id,
            // There is nothing left to do, and a second record would be a second thing to undo.
            None if action == DeliveryAction::Discard && task.has_had(action) => {
                let last = Some(DeliveryView::Done(Some(Receipt::default())));
                return Ok(TaskView { delivery: last, ..self.view_of(task)? });
            }
            _ => self.launch_delivery(&task, action)?,
        };
        jobs.wait_for(job, patience)?;

        let task = self.store()?.read(|db| db.task(id))?;
        let ours = Delivery { job: self.store()?.read(|db| db.job(job))?, action };
        match self.view_of_delivery(&task, &ours)? {
            DeliveryView::UnderWay(_) => Err(Code::Unavailable.error(
                format!("the {action} is still under way, and goes on by itself"),
                Hint::WaitForTask(id),
            )),
            DeliveryView::Failed(error) => Err(error),
            done @ DeliveryView::Done(_) => {
                if action == DeliveryAction::Undo {
                    self.wake_run_of(&task);
                }
                Ok(TaskView { delivery: Some(done), ..self.view_of(task)? })
            }
        }
    }

    fn launch_delivery(&self, task: &Task, action: DeliveryAction) -> Result<JobId> {
        let is_only_of_worktree = match action {
            DeliveryAction::Undo => task.has_had(DeliveryAction::Discard),
            other => other == DeliveryAction::Discard,
        };
        if !is_only_of_worktree {
            self.require_project(&task.cwd)?;
        }
        let jobs = self.jobs()?;
        if action.is_to_branch() {
            repository_around(&task.cwd)?;
        }
        let launch = Launch::prepare(&jobs)?;
        let id = launch.id;
        jobs.store.write(|db| {
            let task = db.task(task.job.id)?;
            task.admit_delivery(action)?;
            let dir = delivery::directory(&jobs.store.dir, &task, action)?;
            launch.enqueue(db, Kind::Delivery, dir.as_deref(), false)?;
            db.insert_delivery(id, &task, action)
        })?;
        launch.spawn(&self.settings, false)?;
        Ok(id)
    }

    /// Only the task's next delivery rolls it back, and a task that has been continued has none.
    pub(super) fn require_nothing_half_done(&self, task: &Task) -> Result<()> {
        for earlier in &task.deliveries {
            if delivery::left_half_done(&self.store()?.dir, task, earlier).is_some()
                && let DeliveryView::Failed(error) = self.view_of_delivery(task, earlier)?
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// The one that a reader of the task has to know of, if any.
    pub(super) fn latest_delivery(&self, task: &Task) -> Result<Option<DeliveryView>> {
        if task.deliveries.is_empty() {
            return Ok(None);
        }
        let state_dir = &self.store()?.dir;
        let is_half_done =
            |delivery: &&Delivery| delivery::left_half_done(state_dir, task, delivery).is_some();
        let unfinished = task.delivery_under_way().or(task.deliveries.iter().find(is_half_done));
        let reviewed_at = task.review.as_ref().map(|review| review.reviewed_at.as_millisecond());
        let last = task.deliveries.last();
        let news = last.filter(|last| Some(last.job.created_at.as_millisecond()) >= reviewed_at);
        match unfinished.or(news) {
            Some(delivery) => self.view_of_delivery(task, delivery).map(Some),
            None => Ok(None),
        }
    }

    fn view_of_delivery(&self, task: &Task, delivery: &Delivery) -> Result<DeliveryView> {
        let (store, Delivery { job, action }) = (self.store()?, delivery);
        let State::Ended { end, .. } = &job.state else {
            return Ok(DeliveryView::UnderWay(*action));
        };
        let error = match end {
            End::Succeeded => {
                return store.read(|db| db.receipt(job.id)).map(DeliveryView::Done);
            }
            End::Failed(failure) => failure.to_error(),
            _ if action.is_to_branch() => {
                Code::Unavailable.error(format!("the {action} was stopped"), "Try again.")
            }
            End::TimedOut | End::Cancelled | End::Interrupted => Code::Unavailable
                .error(format!("the {action} was stopped"), "Nothing was changed. Try again."),
        };
        if let Some(kept) = delivery::left_half_done(&store.dir, task, delivery) {
            return Ok(DeliveryView::Failed(half_done(&error, *action, &kept)));
        }
        let journal = delivery::journal_of(&store.dir, job);
        Ok(DeliveryView::Failed(with_files_left_alone(error, task, &journal)))
    }
}

fn half_done(cause: &Error, action: DeliveryAction, kept: &Path) -> Error {
    Code::Unavailable.error(
        format!(
            "the {action} is half done: {}, and it has not been rolled back. The old files are \
             kept in {}",
            cause.message,
            kept.display()
        ),
        format!("Ask for the {action} again. It first rolls back, or says what is in the way."),
    )
}

fn with_files_left_alone(cause: Error, task: &Task, journal: &Journal) -> Error {
    let edited = task.area().names(journal.left_alone());
    if edited.is_empty() {
        return cause;
    }
    cause.code.error(
        format!(
            "{}. These files were edited meanwhile, so they were not put back and may hold some \
             of its changes: {}",
            cause.message,
            some_of(&edited)
        ),
        format!(
            "Compare them with their earlier versions in {}, then try again.",
            journal.earlier_versions().display()
        ),
    )
}

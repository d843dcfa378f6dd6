//! Asking for a delivery, and waiting for it. `crate::delivery` carries it out.

use std::time::Duration;

use super::{Service, request, view::TaskView};
use crate::{
    domain::{
        delivery::DeliveryAction,
        job::{End, Failure, FailureKind, Kind, State},
    },
    error::{Code, Result},
    jobs::launch::Launch,
};

/// A second short of the limit on any call.
const PATIENCE: Duration = Duration::from_secs(24);

impl Service {
    pub fn deliver(&self, request: request::Deliver) -> Result<TaskView> {
        let (jobs, task, action) =
            (self.jobs()?, self.find_task(&request.task_id)?, request.action);
        if action != DeliveryAction::Discard {
            self.require_project(&task.cwd)?;
        }
        let launch = Launch::prepare(&jobs)?;
        let id = launch.id;
        jobs.store.write(|db| {
            let dir = db.task(task.job.id)?.admit_delivery(action)?;
            launch.enqueue(db, Kind::Delivery, Some(&dir), false)?;
            db.insert_delivery(id, task.job.id, action)
        })?;
        launch.spawn(&self.settings, false)?;
        jobs.wait_for(id, PATIENCE)?;

        let State::Ended { end, .. } = jobs.store.read(|db| db.job(id))?.state else {
            return Err(Code::Unavailable.error(
                format!("the {action} is still under way"),
                "It goes on by itself. If it fails, it leaves the task's `deliveries` again.",
            ));
        };
        match end {
            End::Succeeded => self.task_view(task.job.id),
            End::Failed(Failure { kind: FailureKind::Conflict, message, hint }) => {
                Err(Code::Conflict.error(message, hint))
            }
            End::Failed(Failure { message, hint, .. }) => {
                Err(Code::Unavailable.error(message, hint))
            }
            End::TimedOut | End::Cancelled | End::Interrupted => Err(Code::Unavailable
                .error(format!("the {action} was interrupted and has been undone"), "Try again.")),
        }
    }
}

//! Applying, discarding and reverting a chain's work.

use std::time::Duration;

use super::Service;
use crate::{
    api::tasks::Deliver,
    domain::{
        delivery::DeliveryAction,
        job::{FailureKind, Kind, Status},
        task::Task,
    },
    error::{Code, Result},
    jobs::launch::Launch,
};

impl Service {
    pub fn deliver(&self, request: Deliver) -> Result<Task> {
        let (store, Task { job, cwd, .. }) = (self.store()?, self.find_task(&request.task_id)?);
        if request.action != DeliveryAction::Discard {
            self.require_project(&cwd)?;
        }
        let launch = Launch::prepare(&self.jobs()?)?;
        let id = launch.id;
        store.write(|db| {
            let dir = db.task(job.id)?.admit_delivery(request.action)?;
            launch.enqueue(db, Kind::Delivery, Some(&dir), false)?;
            db.insert_delivery(id, job.id, request.action)
        })?;
        launch.spawn(&self.settings, false)?;
        self.jobs()?.wait_for(id, Duration::from_secs(24))?;
        let delivery = store.read(|db| db.job(id))?;
        match (delivery.status(), delivery.failure().cloned()) {
            (Status::Succeeded, _) => self.find_task(&request.task_id),
            (_, Some(failure)) => {
                let code = if failure.kind == FailureKind::Conflict {
                    Code::Conflict
                } else {
                    Code::Unavailable
                };
                Err(code.error(failure.message, failure.hint))
            }
            (status, None) if status.has_ended() => Err(Code::Unavailable.error(
                format!("the {} was interrupted and has been undone", request.action),
                "Try again.",
            )),
            _ => Err(Code::Unavailable.error(
                format!("the {} is still under way", request.action),
                "It goes on by itself. If it fails, it leaves the task's `deliveries` again.",
            )),
        }
    }
}

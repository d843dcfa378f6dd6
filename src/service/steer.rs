//! Giving a message to the worker of a task that is under way.

use super::{Service, request, view::SteerView};
use crate::{
    domain::{
        job::JobCommand,
        steering::{MOST_MESSAGES, Steering},
        task::Task,
    },
    error::{Code, Error, Hint, Result},
};

impl Service {
    pub fn steer(&self, request: request::Steer) -> Result<SteerView> {
        let (jobs, task) = (self.jobs_for_host()?, self.find_task(&request.task_id)?);
        let (id, text) = (task.job.id, self.settings.secrets.redact(request.message));
        // Telling a worker what to do is as much as starting one.
        self.require_project(&task.cwd)?;
        // One transaction, so the supervisor either sees the message or has closed before it.
        let delivery = jobs.store.write(|db| {
            let delivery = delivery_to(&db.task(id)?, db.steering(id)?)?;
            db.append_message(id, &text)?;
            Ok(delivery)
        })?;
        jobs.send(id, JobCommand::Wake)?;
        Ok(SteerView { view: self.task_view(id)?, delivery })
    }
}

fn delivery_to(task: &Task, steering: Option<Steering>) -> Result<Steering> {
    let id = task.job.id;
    let refused = |reason: &str, hint: Hint| -> Error {
        Code::InvalidState.error(format!("the message was not sent: task {id} {reason}"), hint)
    };
    let too_late = |reason: &str| Err(refused(reason, Hint::SendAsFeedback(id)));
    if let Some(next) = task.continued_as {
        return Err(refused("has ended", format!("Its chain has gone on as task {next}.").into()));
    }
    match steering {
        _ if task.job.has_ended() => too_late("has ended"),
        _ if task.job.cancel_requested => too_late("is being cancelled"),
        _ if task.messages.len() >= MOST_MESSAGES => {
            too_late(&format!("has had {MOST_MESSAGES} messages, which is the limit"))
        }
        None | Some(Steering::Unknown) => too_late("is run by another version of this program"),
        Some(Steering::TooLate) => too_late("is being checked, and its worker has finished"),
        Some(delivery) => Ok(delivery),
    }
}

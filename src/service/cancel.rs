//! Stopping tasks.

use std::time::{Duration, Instant};

use super::{Service, locked, request, view::TaskView};
use crate::{
    domain::job::JobCommand,
    error::{Code, Hint, Result},
};

impl Service {
    pub fn cancel(&self, request: request::Cancel) -> Result<TaskView> {
        let (jobs, task) = (self.jobs_for_host()?, self.find_task(&request.task_id)?);
        let id = task.job.id;
        // Stopping its checks or its delivery is no decision on the task.
        if task.active_job() == id {
            jobs.store.write(|db| db.dismiss(id))?;
        }
        jobs.send(task.active_job(), JobCommand::Stop)?;
        if !jobs.wait_for(task.active_job(), Duration::from_secs(20))? {
            let message = format!("task {id} was told to stop but has not ended yet");
            return Err(Code::Unavailable.error(message, Hint::WaitForTask(id)));
        }
        self.task_view(id)
    }

    /// Cancels the attached tasks, and waits for them as long as a host waits for us.
    pub fn shut_down(&self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_millis(1700);
        let mut ids = std::mem::take(&mut *locked(&self.attached));
        if ids.is_empty() {
            return Ok(());
        }
        let jobs = self.open_jobs()?;
        let unfinished = jobs.store.read(|db| db.unfinished_ids())?;
        ids.retain(|id| unfinished.contains(id));
        // Newest first, so that a queued task does not start as the one before it stops.
        for &id in ids.iter().rev() {
            jobs.send(id, JobCommand::Stop)?;
        }
        for id in ids {
            jobs.wait_for(id, deadline.saturating_duration_since(Instant::now()))?;
        }
        Ok(())
    }
}

//! Proves that the worker is signed in, by one tiny task.

use std::{env, fs, path::Path, time::Duration};

use tempfile::TempDir;

use super::{Service, garbage::TRASH, request};
use crate::{
    config::Settings,
    domain::{job::Status, placement::LOCAL, task::Task},
    error::{Code, Hint, IoContext, Result},
    worker,
};

const TIMEOUT_SECONDS: u32 = 120;
/// Long enough for a task that has timed out to end.
const PATIENCE: Duration = Duration::from_secs(150);

impl Service {
    /// Records are never removed, and the task is none of the user's work. So it gets a state
    /// directory of its own, which goes with it.
    pub(super) fn examine_login(&self) -> Result<String> {
        let state = self.throwaway_state_dir()?;
        let project = tempfile::tempdir().cannot("write to", &env::temp_dir())?;
        let service = Self::new(self.settings_for_trial(state.path())?);
        let task = service.run_tiny_task(project.path());
        service.shut_down()?;
        answer_of(&task?)
    }

    /// Not in the system's temporary folder, which the user may have opened to the sandbox.
    /// If we are killed, `gc` removes it by its name.
    fn throwaway_state_dir(&self) -> Result<TempDir> {
        let store = self.jobs_for_host()?.store;
        let (parent, suffix) = (store.dir.worktrees(), format!(".{TRASH}"));
        fs::create_dir_all(parent).cannot("create", parent)?;
        TempDir::with_suffix_in(suffix, parent).cannot("write to", parent)
    }

    fn settings_for_trial(&self, state_dir: &Path) -> Result<Settings> {
        // As a variable, since that is how the supervisor learns of it.
        let moved = vec![("WB_STATE_DIR", state_dir.display().to_string())];
        let mut settings = Settings::load(moved, worker::NAMES)?;
        settings.choose_worker(&self.settings.worker);
        settings.allowed_roots = vec!["/".into()];
        settings.stop_notifying();
        Ok(settings)
    }

    fn run_tiny_task(&self, dir: &Path) -> Result<Task> {
        let started = self.start(request::Start {
            prompt: Some("Check of the login: reply with the word ok, and use no tool.".into()),
            cwd: dir.into(),
            acceptance_criteria: Some(vec!["The reply is ok".into()]),
            max_turns: Some(3),
            timeout_seconds: Some(TIMEOUT_SECONDS),
            runner: Some(LOCAL.into()),
            detach: Some(false),
            ..Default::default()
        })?;
        let id = started.task.job.id;
        self.jobs()?.wait_for(id, PATIENCE)?;
        self.find_task(&id.to_string())
    }
}

fn answer_of(task: &Task) -> Result<String> {
    let status = task.job.status();
    if status == Status::Succeeded {
        let model = task.report.reported_model.as_deref().unwrap_or("the model");
        return Ok(format!("{model} answered"));
    }
    let Some(failure) = task.job.failure() else {
        let hint = "Check the worker's network and proxy.";
        return Err(Code::Unavailable.error(format!("the task is {status}"), hint));
    };
    let hint = match &failure.hint {
        // That output goes with the task.
        Hint::ReadWorkerOutput => "Start the worker by hand, and see what it says.".into(),
        other => other.clone(),
    };
    Err(Code::Unavailable.error(format!("{}: {}", failure.kind, failure.message), hint))
}

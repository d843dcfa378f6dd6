//! What has to be known before a request is planned, run and pushed in one go.

use std::path::Path;

use super::{Service, repository_around, request::RunPlan};
use crate::{
    branches::pull_request::Destination,
    domain::task::{Spec, WorkerOptions},
    error::Result,
    publishing,
    tasks::{abilities, options},
    worker,
    workspace::Commit,
};

impl Service {
    /// Finds what would stop a run, or its pull request, before any model is paid for.
    pub fn require_shippable(&self, cwd: Option<&Path>, with_pull_request: bool) -> Result<()> {
        let cwd = self.settings.allowed_dir(&self.settings.planning_dir(cwd)?)?;
        repository_around(&cwd)?;
        self.defaults_in(&cwd)?;
        if with_pull_request {
            Destination::of(&cwd, publishing::BRIEFLY)?.github.default_branch()?;
        }
        Ok(())
    }

    /// The same for a runner or a worker that is unknown, or could not keep to the caps of a first
    /// run.
    pub fn require_cappable(&self, request: &RunPlan) -> Result<()> {
        self.settings.choose_runner(request.runner.as_deref())?;
        let given = WorkerOptions { protected_paths: None, ..request.worker_options() };
        let spec = options::apply(Spec::default(), given, Path::new("/"), &self.settings)?;
        let worker = worker::named(&spec.worker, &self.settings)?;
        abilities::require_cappable(&spec, &*worker, &self.settings)
    }

    /// The subjects of the user's commits that a pull request for work begun now would push too.
    pub fn unpushed_subjects(&self, cwd: &Path) -> Result<Vec<String>> {
        let repository = repository_around(cwd)?;
        let Some(home) = repository.home()? else { return Ok(Vec::new()) };
        let subject = |commit: &Commit| commit.message.lines().next().unwrap_or_default().into();
        Ok(repository.unpushed(&home.head)?.iter().map(subject).collect())
    }
}

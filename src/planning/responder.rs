//! Who answers a planning job's prompts: a model API, or the user's worker CLI.

use std::{
    fs::{self, File},
    io::Write,
    mem,
    path::{Path, PathBuf},
};

use super::conversation::Responder;
use crate::{
    context::Codebase,
    domain::{
        history::Usage,
        job::{FailureKind, Outcome},
        plan::{Call, Draft, PlanningSpec},
        task::{Report, Spec},
    },
    error::{IoContext, Result},
    evidence::checks::Shell,
    jobs::Supervisor,
    llm::{Answer, AskError, Planner, Prompt, Watcher},
    project::Site,
    runner::Here,
    tasks::Recording,
    worker::{self, ProjectFolders},
};

pub struct JobResponder<'a> {
    supervisor: &'a Supervisor,
    spec: &'a PlanningSpec,
    planner: Planner,
    /// A masked copy of the project, so a worker can neither change it nor come upon its secrets.
    project_copy: PathBuf,
    /// Opened when a worker is first asked.
    recording: Option<Recording<'a>>,
    /// As the job found it.
    draft: Draft,
}

impl Responder for JobResponder<'_> {
    fn room(&self) -> usize {
        self.planner.room()
    }

    fn has_tools(&self) -> bool {
        matches!(self.planner, Planner::Worker(_))
    }

    fn ask(&mut self, prompt: &Prompt, calls: &mut Vec<Call>) -> Result<Answer, AskError> {
        let Supervisor { files, settings, stop, .. } = self.supervisor;
        let redact = |text: &str| settings.secrets.redact(text.into());
        let shared: Vec<String> = prompt.shared.iter().map(|part| redact(part)).collect();
        let prompt = Prompt { shared: &shared, user: &redact(prompt.user), ..*prompt };
        if self.spec.debug {
            let file = File::options().create(true).append(true).open(files.prompts());
            let _ = file
                .and_then(|mut file| write!(file, "{}\n\n{}\n\n", prompt.system, prompt.message()));
        }
        let answer = match &self.planner {
            Planner::Api(model) => {
                let on_progress = &mut |progress, calls: &[Call]| self.save(Some(progress), calls);
                model.ask(&prompt, &mut Watcher { stop, calls, on_progress })
            }
            Planner::Worker(model) => self.ask_worker(model.clone(), &prompt, calls),
        };
        self.save(None, calls);
        answer
    }
}

impl<'a> JobResponder<'a> {
    pub fn new(
        supervisor: &'a Supervisor,
        spec: &'a PlanningSpec,
        codebase: &Codebase,
        scratch: &Path,
        draft: &Draft,
    ) -> Result<Self> {
        let planner = Planner::choose(Some(&spec.model), &supervisor.settings)?;
        let project_copy = scratch.join("view");
        if let Planner::Worker(_) = planner {
            fs::create_dir(&project_copy).cannot("create", &project_copy)?;
            let own_keys = &supervisor.settings.secrets;
            codebase.export(&project_copy, own_keys).cannot("write", &project_copy)?;
        }
        Ok(Self { supervisor, spec, planner, project_copy, recording: None, draft: draft.clone() })
    }

    pub fn close(self) {
        if let Some(recording) = self.recording {
            recording.close();
        }
    }

    /// So that the cost is on record even if we are killed.
    fn save(&self, progress: Option<String>, calls: &[Call]) {
        let Supervisor { id, store, .. } = self.supervisor;
        let draft = Draft { progress, calls: calls.into(), ..self.draft.clone() };
        let _ = store.write(|db| db.save_draft(*id, &self.spec.model, &draft));
    }

    /// Each question goes to a new session.
    fn ask_worker(
        &mut self,
        model: Option<String>,
        prompt: &Prompt,
        calls: &mut Vec<Call>,
    ) -> Result<Answer, AskError> {
        let settings = &self.supervisor.settings;
        let spec = Spec {
            worker: settings.worker.clone(),
            sandbox: settings.sandbox,
            model: model.or(settings.model.clone()),
            ..Spec::for_reading()
        };
        let session = worker::named(&spec.worker, settings).map(|worker| worker.new_session());
        let project = ProjectFolders::new(&self.project_copy, &self.project_copy, &self.spec.cwd);
        let recording =
            self.recording.get_or_insert_with(|| Recording::new(self.supervisor, project));
        recording.report = Report { session: session.unwrap_or_default(), ..Report::default() };
        let message = format!(
            "{}\n\nThe current directory is a copy of the project: read what you need.\n\n{}",
            prompt.system,
            prompt.message()
        );
        let (job, site) = (self.supervisor.context(), Site::bare(&self.project_copy));
        let shell = Shell { job, site, spec: &spec };
        let mut here = Here { shell, project: recording.project.clone() };
        let answer = recording.ask_worker(&spec, &mut here, &message);
        let Usage { input_tokens, output_tokens, cost_usd } =
            mem::take(&mut recording.history.usage);
        calls.push(Call { input_tokens, output_tokens, cost_usd, ..Call::default() });
        match answer {
            Ok(text) => Ok(Answer { text, ..Answer::default() }),
            Err(outcome) => Err(self.explain(outcome)),
        }
    }

    fn explain(&self, outcome: Outcome) -> AskError {
        let failure = match outcome {
            Outcome::Stopped | Outcome::Succeeded => return AskError::Stopped,
            Outcome::TimedOut => FailureKind::Stalled
                .failure("the worker gave no answer in 30 minutes", "Ask again."),
            Outcome::Failed(failure)
                if matches!(failure.kind, FailureKind::Auth | FailureKind::Spawn) =>
            {
                failure
            }
            // The other hints are about continuing a task.
            Outcome::Failed(failure) => {
                let logs = self.supervisor.files.dir.display();
                failure.kind.failure(
                    failure.message,
                    format!("Ask again. The worker's output is in {logs}."),
                )
            }
        };
        AskError::Failed(failure)
    }
}

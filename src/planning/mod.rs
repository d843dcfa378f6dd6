//! Carries out a planning job, with a model API or with the user's worker CLI.

mod conversation;
mod curate;
pub mod diff;
pub mod extract;
mod judge;
mod prompts;
pub mod render;

use std::{
    fs::{
        File, {self},
    },
    io::Write,
    path::{Path, PathBuf},
};

use conversation::{Conversation, Responder};
pub use curate::output_path;
use tempfile::TempDir;

use crate::{
    context::{Codebase, Rules},
    domain::{
        job::{Failure, FailureKind, Outcome},
        plan::{
            Call, Draft, Goal, Mode, Plan, PlanningSpec, {self},
        },
        task::{Report, Spec},
    },
    error::{Error, IoContext, Result},
    jobs::Supervisor,
    llm::{Answer, AskError, Planner, Prompt},
    os, publishing,
    publishing::Publisher,
    tasks::attempt::Recording,
    worker,
    workspace::{Repository, Snapshots},
};

pub fn run(supervisor: &Supervisor) -> Result<Outcome> {
    let Supervisor { id, store, .. } = supervisor;
    let (revision, plan) = store.read(|db| db.draft_of(*id))?;
    let spec = revision.spec.ok_or_else(|| Error::internal("a planning job has no spec"))?;
    let mut draft = revision.draft;
    let outcome = match converse(supervisor, &spec, plan.as_ref(), &mut draft) {
        Ok(Ok(())) => Outcome::Succeeded,
        Ok(Err(AskError::Stopped)) => Outcome::Stopped,
        Ok(Err(AskError::Failed(failure))) => Outcome::Failed(failure),
        Ok(Err(AskError::TooLong)) => Outcome::Failed(FailureKind::Model.failure(
            "the request does not fit the model's window",
            "Shorten it, use a larger model, or give the true window in models.toml.",
        )),
        Err(error) => Outcome::Failed(FailureKind::Crashed.caused_by(error)),
    };
    store.write(|db| db.save_draft(*id, &draft))?;
    if let Some(plan) = plan.filter(|plan| plan.publication.wanted) {
        // The job ends first, so that GitHub can never cost the plan. A reader who sees it ended
        // then waits on this turn, and so finds the issue up to date.
        let turn = Publisher::take_turn(store, publishing::BRIEFLY);
        store.write(|db| db.end_job(*id, outcome.clone()))?;
        match turn {
            Ok(publisher) => publisher.extended(publishing::PATIENTLY).publish(plan.id).ok(),
            Err(_) => publishing::publish(store, plan.id, publishing::PATIENTLY).ok(),
        };
    }
    Ok(outcome)
}

fn converse(
    supervisor: &Supervisor,
    spec: &PlanningSpec,
    plan: Option<&Plan>,
    draft: &mut Draft,
) -> Result<Result<(), AskError>> {
    let Supervisor { store, files, settings, .. } = supervisor;
    let scratch = TempDir::new_in(&files.dir).cannot("write to", &files.dir)?;
    let codebase = codebase(supervisor, spec, scratch.path())?;
    let planner = Planner::choose(Some(&spec.model), settings)?;
    let view = scratch.path().join("view");
    if let Planner::Worker(_) = planner {
        fs::create_dir(&view).and_then(|()| codebase.export(&view)).cannot("write", &view)?;
    }
    let mut responder = JobResponder {
        supervisor,
        planner,
        view,
        debug: spec.debug,
        recording: None,
        draft: draft.clone(),
    };
    let mut conversation = Conversation::new(&mut responder, spec, &codebase, draft);
    let text_of = |id| {
        Ok::<_, Error>(
            plan::current(&store.read(|db| db.revisions(id))?)
                .map(|ready| ready.draft.markdown.clone())
                .unwrap_or_default(),
        )
    };

    let ended = match (&spec.goal, plan) {
        (Goal::Create, Some(plan)) => conversation.write(plan, "", ""),
        (Goal::Revise { instructions }, Some(plan)) => {
            conversation.write(plan, &text_of(plan.id)?, instructions)
        }
        (Goal::Judge(subject), Some(Plan { title, description, parent: Some(parent), .. })) => {
            let diff = fs::read_to_string(files.subject()).cannot("read", &files.subject())?;
            conversation.judge(
                &format!("# {title}\n\n{description}"),
                &text_of(*parent)?,
                subject,
                &diff,
            )
        }
        (Goal::Curate(curation), _) => {
            let ended = conversation.curate(curation);
            if ended.is_ok() {
                let path = output_path(&spec.cwd, &curation.output)?;
                os::file::replace(&path, draft.markdown.as_bytes()).cannot("write", &path)?;
            }
            ended
        }
        _ => return Err(Error::internal("a planning job has no plan")),
    };
    responder.recording.map(Recording::close);
    Ok(ended)
}

fn codebase(supervisor: &Supervisor, spec: &PlanningSpec, scratch: &Path) -> Result<Codebase> {
    let rules = match &spec.goal {
        Goal::Curate(curation) => Rules::without_context(&spec.cwd, &curation.ignore_file)?,
        _ if spec.mode == Mode::None => return Ok(Codebase::default()),
        _ => Rules::load(&spec.cwd)?,
    };
    let dir = match &spec.goal {
        Goal::Judge(plan::JudgedChange { commit: Some(commit), .. }) => {
            Repository::around(&spec.cwd, "Ask again.")?.export(commit, scratch)?
        }
        _ => spec.cwd.clone(),
    };
    Codebase::select(&Snapshots::open(supervisor.store.dir.root())?, &dir, &rules)
}

struct JobResponder<'a> {
    supervisor: &'a Supervisor,
    planner: Planner,
    /// A masked copy of the project, so a worker can neither change it nor come upon its secrets.
    view: PathBuf,
    debug: bool,
    recording: Option<Recording<'a>>,
    /// Saved after each call, so that its cost is on record even if we are killed.
    draft: Draft,
}

impl Responder for JobResponder<'_> {
    fn room(&self) -> usize {
        self.planner.room()
    }

    fn ask(&mut self, prompt: &Prompt, calls: &mut Vec<Call>) -> Result<Answer, AskError> {
        let Supervisor { id, store, files, settings, stop, .. } = self.supervisor;
        let prompt = Prompt { user: &settings.secrets.redact(prompt.user.into()), ..*prompt };
        if self.debug {
            let file = File::options().create(true).append(true).open(files.prompts());
            let _ =
                file.and_then(|mut file| write!(file, "{}\n\n{}\n\n", prompt.system, prompt.user));
        }
        let answer = match &self.planner {
            Planner::Api(model) => model.ask(&prompt, stop, calls),
            Planner::Worker(model) => {
                let spec = Spec {
                    worker: settings.worker.clone(),
                    sandbox: settings.sandbox,
                    model: model.clone().or(settings.model.clone()),
                    ..Spec::for_reading()
                };
                self.ask_worker(&spec, &prompt, calls)
            }
        };
        self.draft.calls.clone_from(calls);
        let _ = store.write(|db| db.save_draft(*id, &self.draft));
        answer
    }
}

impl JobResponder<'_> {
    fn ask_worker(
        &mut self,
        spec: &Spec,
        prompt: &Prompt,
        calls: &mut Vec<Call>,
    ) -> Result<Answer, AskError> {
        let recording = self
            .recording
            .get_or_insert_with(|| Recording::open(self.supervisor, &self.view, Report::default()));
        let session =
            worker::named(&spec.worker).map(|worker| worker.new_session()).unwrap_or_default();
        recording.report = Report { session, ..Report::default() };
        let message = format!(
            "{}\n\nThe current directory is a copy of the project: read what you need.\n\n{}",
            prompt.system, prompt.user
        );
        let answer = recording.attempt(spec, &self.view, &message);
        let used = recording.report.usage;
        calls.push(Call {
            input_tokens: used.input_tokens,
            output_tokens: used.output_tokens,
            cost_usd: used.cost_usd,
            ..Call::default()
        });
        answer.map(|text| Answer { text, ..Answer::default() }).map_err(|outcome| match outcome {
            Outcome::Failed(failure)
                if matches!(failure.kind, FailureKind::Auth | FailureKind::Spawn) =>
            {
                AskError::Failed(failure)
            }
            // The other hints are about continuing a task.
            Outcome::Failed(failure) => AskError::Failed(Failure {
                hint: format!(
                    "Ask again. The worker's output is in {}.",
                    self.supervisor.files.dir.display()
                ),
                ..failure
            }),
            Outcome::TimedOut => AskError::Failed(
                FailureKind::Stalled
                    .failure("the worker gave no answer in 30 minutes", "Ask again."),
            ),
            Outcome::Stopped | Outcome::Succeeded => AskError::Stopped,
        })
    }
}

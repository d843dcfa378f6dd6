//! Carries out a planning job.

use std::{fs, path::Path};

use tempfile::TempDir;

use super::{conversation::Conversation, curate::output_path, responder::JobResponder};
use crate::{
    context::{Codebase, OutlineCache, Rules},
    domain::{
        job::{FailureKind, Job, Outcome},
        plan::{self, Draft, Goal, Mode, Plan, PlanningSpec},
    },
    error::{Code, Error, IoContext, Result},
    id::{JobId, PlanId},
    jobs::{JobHandler, Supervisor},
    llm::{AskError, Overflow},
    publishing::{self, Publisher},
    store::{JobFiles, Store},
    workspace::{Journal, Merge, Merged, Repository, Snapshots},
};

pub struct PlanningJob;

impl JobHandler for PlanningJob {
    fn run(&self, supervisor: &Supervisor) -> Result<Outcome> {
        let Supervisor { id, store, .. } = supervisor;
        let (revision, plan) = store.read(|db| db.draft_of(*id))?;
        let spec = revision.spec.ok_or_else(|| Error::internal("a planning job has no spec"))?;
        let mut draft = revision.draft;
        let outcome = write_draft(supervisor, &spec, plan.as_ref(), &mut draft)
            .unwrap_or_else(|error| Outcome::Failed(FailureKind::Crashed.caused_by(error)));
        store.write(|db| db.save_draft(*id, &spec.model, &draft))?;
        if let Some(plan) = plan
            && plan.publication.wanted
        {
            end_and_publish(supervisor, plan.id, outcome.clone())?;
        }
        Ok(outcome)
    }

    /// For a curation that was killed as it wrote its file.
    fn salvage(&self, store: &Store, job: &Job) -> Result<()> {
        if let Err(error) = Journal::new(store.dir.job(job.id).journal(), Path::new("")).roll_back()
        {
            tracing::error!(job = %job.id, ?error, "cannot put the context file back");
        }
        Ok(())
    }

    /// A plan's issue should not go on saying that it is being written.
    fn after_crash(&self, store: &Store, id: JobId) {
        if let Ok((_, Some(plan))) = store.read(|db| db.draft_of(id)) {
            let _ = publishing::publish(store, plan.id, publishing::BRIEFLY);
        }
    }
}

/// The job ends first, so that GitHub can never cost the plan. A reader who sees it ended then
/// waits on our turn to publish, and so finds the issue up to date.
fn end_and_publish(supervisor: &Supervisor, plan: PlanId, outcome: Outcome) -> Result<()> {
    let Supervisor { id, store, .. } = supervisor;
    let turn = Publisher::take_turn(store, publishing::BRIEFLY);
    store.write(|db| db.end_job(*id, outcome))?;
    // A failure is kept on the plan, and shows as a warning.
    let _ = match turn {
        Ok(publisher) => publisher.extended(publishing::PATIENTLY).publish(plan),
        Err(_) => publishing::publish(store, plan, publishing::PATIENTLY),
    };
    Ok(())
}

fn write_draft(
    supervisor: &Supervisor,
    spec: &PlanningSpec,
    plan: Option<&Plan>,
    draft: &mut Draft,
) -> Result<Outcome> {
    let Supervisor { store, files, .. } = supervisor;
    let scratch = TempDir::new_in(&files.dir).cannot("write to", &files.dir)?;
    let codebase = codebase(supervisor, spec, scratch.path())?;
    let mut responder = JobResponder::new(supervisor, spec, &codebase, scratch.path(), draft)?;
    let mut conversation = Conversation::new(&mut responder, spec, &codebase, draft);
    let answered = match (&spec.goal, plan) {
        (Goal::Create, Some(plan)) => conversation.write(plan, "", "", None),
        (Goal::Revise { instructions }, Some(plan)) => {
            let revisions = store.read(|db| db.revisions(plan.id))?;
            let leads = revisions.into_iter().find_map(|revision| revision.draft.leads);
            conversation.write(plan, &current_text(store, plan.id)?, instructions, leads)
        }
        (Goal::Judge(change), Some(Plan { title, description, parent: Some(parent), .. })) => {
            let diff =
                fs::read_to_string(files.judged_diff()).cannot("read", &files.judged_diff())?;
            let opening = format!("# {title}\n\n{description}");
            conversation.judge(&opening, &current_text(store, *parent)?, change, &diff)
        }
        (Goal::Curate(curation), _) => conversation.curate(curation),
        _ => return Err(Error::internal("a planning job has no plan")),
    };
    responder.close();
    if let Err(error) = answered {
        return Ok(outcome_of(error));
    }
    if let Goal::Curate(curation) = &spec.goal {
        let path = output_path(&spec.cwd, &curation.output)?;
        write_context_file(store, files, &path, &draft.markdown)?;
    }
    Ok(Outcome::Succeeded)
}

/// The user may have edited the old one, so the job's journal keeps it.
fn write_context_file(store: &Store, files: &JobFiles, path: &Path, text: &str) -> Result<()> {
    let existing = path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(path);
    let snapshots = Snapshots::open(store.dir.root())?;
    let mut merge = Merge::new(&snapshots, existing);
    merge.overwrite(path.strip_prefix(existing).unwrap_or(path), text.into())?;
    let Merged { edits, conflicts, .. } = merge.finish()?;
    if !conflicts.is_empty() {
        let message = format!("another file is in the way of {}", path.display());
        return Err(Code::Conflict.error(message, "Give another `output_path`."));
    }
    let journal = Journal::new(files.journal(), existing);
    journal.write(&edits).or_else(|error| journal.roll_back().and(Err(error)))
}

fn outcome_of(error: AskError) -> Outcome {
    match error {
        AskError::Stopped => Outcome::Stopped,
        AskError::Failed(failure) => Outcome::Failed(failure),
        AskError::TooLong(Overflow { cause, .. }) => {
            let cause = if cause.is_empty() { cause } else { format!(", or so it seems: {cause}") };
            Outcome::Failed(FailureKind::Model.failure(
                format!("the request does not fit the model's window{cause}"),
                "Shorten it, use a larger model, or give the true window in models.toml.",
            ))
        }
    }
}

fn current_text(store: &Store, id: PlanId) -> Result<String> {
    let revisions = store.read(|db| db.revisions(id))?;
    Ok(plan::current(&revisions).map(|ready| ready.draft.markdown.clone()).unwrap_or_default())
}

fn codebase(supervisor: &Supervisor, spec: &PlanningSpec, scratch: &Path) -> Result<Codebase> {
    let Supervisor { store, settings, .. } = supervisor;
    let rules = match &spec.goal {
        Goal::Curate(curation) => Rules::without_context(&spec.cwd, &curation.ignore_file)?,
        _ if spec.mode == Mode::None => return Ok(Codebase::default()),
        _ => Rules::load(&spec.cwd)?,
    };
    let dir = match &spec.goal {
        Goal::Judge(change) if let Some(commit) = &change.commit => {
            Repository::around(&spec.cwd, "Ask again.")?.export(commit, scratch)?
        }
        _ => spec.cwd.clone(),
    };
    let outlines = OutlineCache::new(store.dir.outlines(), settings.secrets.clone());
    Codebase::select(&Snapshots::open(store.dir.root())?, outlines, &dir, &rules)
}

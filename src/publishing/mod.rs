//! Keeps a plan and its issue in step. SQLite is the record, and every step here can be repeated.

mod issue;
mod notes;
mod thread;

use std::{
    fs::{self, File},
    time::{Duration, Instant},
};

use thread::Thread;

use crate::{
    domain::{
        plan::{self, Draft, Plan, Readiness, Revision},
        plan_text,
        publication::{Issue, Publication},
        task::{Warning, WarningKind},
        workplan::Workplan,
    },
    error::{Code, Error, IoContext, Result},
    github::{Gh, Issues, is_by_member},
    id::PlanId,
    os::lock,
    store::{Owner, Store},
    text,
};

/// For a call that someone is waiting on.
pub const BRIEFLY: Duration = Duration::from_secs(10);
pub const PATIENTLY: Duration = Duration::from_secs(600);

/// The right to talk to GitHub, which asks that writes come one at a time.
pub struct Publisher<'a> {
    store: &'a Store,
    deadline: Instant,
    _turn: File,
}

/// Publishes a plan if that is wanted. A failure is kept on the plan, where it shows as a warning.
pub fn publish(store: &Store, id: PlanId, patience: Duration) -> Result<()> {
    if !store.read(|db| db.plan(id))?.publication.wanted {
        return Ok(());
    }
    Publisher::take_turn(store, patience)
        .inspect_err(|error| record_problem(store, id, error))?
        .publish(id)
}

fn record_problem(store: &Store, id: PlanId, error: &Error) {
    let problem = format!("{}. {}", error.message, error.hint);
    let _ = store
        .write(|db| db.update_publication(id, |publication| publication.problem = Some(problem)));
}

impl<'a> Publisher<'a> {
    pub fn take_turn(store: &'a Store, patience: Duration) -> Result<Self> {
        let deadline = Instant::now() + patience;
        let path = store.dir.publishing_lock();
        let Some(turn) = lock::within(&path, patience).cannot("lock", &path)? else {
            let message = "another plan is being published";
            return Err(Code::Unavailable.error(message, "Try again in a moment."));
        };
        Ok(Self { store, deadline, _turn: turn })
    }

    pub fn extended(self, patience: Duration) -> Self {
        Self { deadline: Instant::now() + patience, ..self }
    }

    pub fn publish(&self, id: PlanId) -> Result<()> {
        self.push(id).inspect_err(|error| record_problem(self.store, id, error))
    }

    fn read(&self, id: PlanId) -> Result<(Plan, Vec<Revision>)> {
        self.store.read(|db| Ok((db.plan(id)?, db.revisions(id)?)))
    }

    fn update(&self, id: PlanId, change: impl FnOnce(&mut Publication)) -> Result<()> {
        self.store.write(|db| db.update_publication(id, change))
    }

    /// The repository that `issue` is in.
    fn issues(&self, plan: &Plan, issue: &Issue) -> Issues {
        Issues::new(Gh::new(&plan.cwd, self.deadline), issue.repo.clone())
    }

    /// Takes in an edit that someone made on GitHub, as a new revision.
    pub fn pull(&self, id: PlanId) -> Result<()> {
        let (plan, revisions) = self.read(id)?;
        let Some(issue) = &plan.publication.issue else { return Ok(()) };
        // The job that is writing does this itself, before it publishes.
        if plan::is_pending(&revisions) {
            return Ok(());
        }
        let issues = self.issues(&plan, issue);
        let found = issues.get(issue.number)?;
        let remote = issues.text(&found)?;
        let seen = digest(&remote);
        if plan.publication.seen.as_ref() == Some(&seen) {
            return Ok(());
        }
        // Our own write may have gone through without our hearing of it.
        let is_ours =
            plan::current(&revisions).is_some_and(|ready| digest(&ready.draft.markdown) == seen);
        self.store.write(|db| {
            if !is_ours {
                let earlier = revisions.iter().rev().find_map(|it| it.draft.workplan.as_ref());
                let is_trusted = plan.publication.attempted_at.is_some() || is_by_member(&found);
                let draft = draft_of(remote, earlier, is_trusted);
                db.insert_draft(&Owner::Plan(id), None, &draft)?;
            }
            db.update_publication(id, |publication| publication.seen = Some(seen))
        })
    }

    fn push(&self, id: PlanId) -> Result<()> {
        self.pull(id)?;
        let issue = self.open_issue(id)?;
        let (plan, revisions) = self.read(id)?;
        let issues = self.issues(&plan, &issue);
        let thread = Thread::read(&issues, issue.number, &plan.publication.key)?;
        if let Some(revision) = revisions.iter().rfind(|revision| revision.job.is_some()) {
            thread
                .note(&format!("{}-started", revision.number), &notes::started(&plan, revision))?;
        }
        if let Some(ready) = plan::current(&revisions) {
            self.push_text(&thread, &plan, ready)?;
        }
        for revision in &revisions {
            self.push_ending(&thread, revision)?;
        }
        self.update(id, |publication| publication.problem = None)
    }

    fn push_text(&self, thread: &Thread, plan: &Plan, ready: &Revision) -> Result<()> {
        let ours = digest(&ready.draft.markdown);
        if plan.publication.seen.as_ref() == Some(&ours) {
            return Ok(());
        }
        let is_judgement = plan.parent.is_some();
        let title = if is_judgement { Some(plan.title.as_str()) } else { None };
        thread.replace_text(title, ready)?;
        self.update(plan.id, |publication| publication.seen = Some(ours))
    }

    /// Posts how the revision's job ended, if it had one and that has ended.
    fn push_ending(&self, thread: &Thread, revision: &Revision) -> Result<()> {
        let Some(job) = &revision.job else { return Ok(()) };
        if revision.readiness() == Readiness::Pending {
            return Ok(());
        }
        if let Ok(prompts) = fs::read_to_string(self.store.dir.job(job.id).prompts()) {
            thread.note(&format!("{}-prompt", revision.number), &notes::prompt(&prompts))?;
        }
        thread.note(&format!("{}-ended", revision.number), &notes::ended(revision))
    }
}

/// An issue's text, with its steps if it has our layout. Those hold shell commands, and anyone can
/// open an issue, so they count only if its author `is_trusted`.
pub fn draft_of(markdown: String, earlier: Option<&Workplan>, is_trusted: bool) -> Draft {
    let (workplan, problem) = match plan_text::read(&markdown, earlier) {
        Ok(read) if is_trusted => (Some(read.workplan), None),
        Ok(_) => (None, Some("its author is not a member of the repository".into())),
        Err(problem) => (None, earlier.and(Some(problem))),
    };
    let warning = problem.map(|problem: String| Warning {
        kind: WarningKind::Unstructured,
        message: format!("The text on GitHub is kept, but cannot be run: {problem}."),
    });
    Draft { markdown, workplan, warnings: Vec::from_iter(warning), ..Draft::default() }
}

pub fn digest(text: &str) -> String {
    text::digest(text.replace("\r\n", "\n").replace('\u{200b}', "").trim())
}

//! Keeps a plan and its issue in step. SQLite is the record, and every step here can be repeated.

use std::{
    fs,
    fs::File,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    domain::{
        plan,
        plan::{Call, Draft, Goal, Plan, Readiness, Revision},
        publication::{Issue, Publication},
    },
    error::{Code, Error, IoContext, Result},
    github::{Gh, Issues, JUDGEMENT_LABEL, LABEL, body},
    id::PlanId,
    json::string,
    os::lock,
    store::{Owner, Store},
    text,
    text::markdown::fenced,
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
        .inspect_err(|error| note_problem(store, id, error))?
        .publish(id)
}

fn note_problem(store: &Store, id: PlanId, error: &Error) {
    let problem = format!("{}. {}", error.message, error.hint);
    let _ = store
        .write(|db| db.update_publication(id, |publication| publication.problem = Some(problem)));
}

impl<'a> Publisher<'a> {
    pub fn take_turn(store: &'a Store, patience: Duration) -> Result<Self> {
        let (deadline, path) = (Instant::now() + patience, store.dir.publishing_lock());
        let busy =
            || Code::Unavailable.error("another plan is being published", "Try again in a moment.");
        Ok(Self {
            store,
            deadline,
            _turn: lock::within(&path, patience).cannot("lock", &path)?.ok_or_else(busy)?,
        })
    }

    pub fn extended(self, patience: Duration) -> Self {
        Self { deadline: Instant::now() + patience, ..self }
    }

    pub fn publish(&self, id: PlanId) -> Result<()> {
        self.push(id).inspect_err(|error| note_problem(self.store, id, error))
    }

    fn read(&self, id: PlanId) -> Result<(Plan, Vec<Revision>)> {
        self.store.read(|db| Ok((db.plan(id)?, db.revisions(id)?)))
    }

    fn issues(&self, plan: &Plan, issue: &Issue) -> Issues {
        Issues::new(Gh::new(&plan.cwd, self.deadline), issue.repo.clone())
    }

    /// Takes in an edit that someone made on GitHub, as a new revision.
    pub fn pull(&self, id: PlanId) -> Result<()> {
        let (plan, revisions) = self.read(id)?;
        // The job that is writing does this itself, before it publishes.
        let Some(issue) = plan.publication.issue.as_ref().filter(|_| !plan::is_pending(&revisions))
        else {
            return Ok(());
        };
        let issues = self.issues(&plan, issue);
        let remote = issues.text(&issues.get(issue.number)?)?;
        let seen = Some(digest(&remote));
        if seen == plan.publication.seen {
            return Ok(());
        }
        // Our own write may have gone through without our hearing of it.
        let ours = plan::current(&revisions)
            .is_some_and(|ready| Some(digest(&ready.draft.markdown)) == seen);
        self.store.write(|db| {
            if !ours {
                db.insert_draft(
                    &Owner::Plan(id),
                    None,
                    &Draft { markdown: remote, ..Draft::default() },
                )?;
            }
            db.update_publication(id, |publication| publication.seen = seen)
        })
    }

    fn push(&self, id: PlanId) -> Result<()> {
        self.pull(id)?;
        let issue = self.open_issue(id)?;
        let (plan, revisions) = self.read(id)?;
        let issues = self.issues(&plan, &issue);
        let mut thread = Thread::read(&issues, issue.number, &plan.publication.key)?;
        if let Some(revision) = revisions.iter().rfind(|revision| revision.job.is_some()) {
            thread.note(&format!("{}-started", revision.number), &started_note(&plan, revision))?;
        }
        if let Some(ready) = plan::current(&revisions)
            .filter(|ready| Some(digest(&ready.draft.markdown)) != plan.publication.seen)
        {
            thread.replace_text(plan.parent.map(|_| plan.title.as_str()), ready)?;
            self.store.write(|db| {
                db.update_publication(id, |publication| {
                    publication.seen = Some(digest(&ready.draft.markdown))
                })
            })?;
        }
        for revision in
            revisions.iter().filter(|revision| revision.readiness() != Readiness::Pending)
        {
            let Some(job) = &revision.job else { continue };
            if let Ok(prompts) = fs::read_to_string(self.store.dir.job(job.id).prompts()) {
                thread.note(&format!("{}-prompt", revision.number), &prompt_note(&prompts))?;
            }
            thread.note(&format!("{}-ended", revision.number), &ended_note(revision))?;
        }
        self.store.write(|db| db.update_publication(id, |publication| publication.problem = None))
    }

    /// The plan's issue: made if need be, and for a judgement tied to its parent's.
    fn open_issue(&self, id: PlanId) -> Result<Issue> {
        let (plan, _) = self.read(id)?;
        let parent = plan.parent.map(|parent| self.parent_issue(parent)).transpose()?;
        let update = |change: &dyn Fn(&mut Publication)| {
            self.store.write(|db| db.update_publication(id, change))
        };
        let key = Some(plan.publication.key.clone())
            .filter(|key| !key.is_empty())
            .unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        update(&|publication| (publication.key, publication.wanted) = (key.clone(), true))?;
        let issue = match &plan.publication.issue {
            Some(issue) => issue.clone(),
            None => {
                let issues = parent.as_ref().map_or_else(
                    || Issues::of(&plan.cwd, self.deadline),
                    |parent| Ok(self.issues(&plan, parent)),
                )?;
                // A day early, in case our clock is ahead of GitHub's.
                let since =
                    plan.publication.attempted_at.map(|at| at - Duration::from_secs(86_400));
                let earlier =
                    since.map(|since| issues.find(&body::mark(&key), since)).transpose()?.flatten();
                update(&|publication| {
                    publication.attempted_at = publication.attempted_at.or(Some(Timestamp::now()))
                })?;
                let opening = body::split(&plan.description)[0];
                let labels: &[&str] =
                    if parent.is_some() { &[LABEL, JUDGEMENT_LABEL] } else { &[LABEL] };
                let issue = earlier.map_or_else(
                    || issues.create(&plan.title, &body::write(opening, &key, &[]), labels),
                    Ok,
                )?;
                update(&|publication| {
                    (publication.issue, publication.seen) =
                        (Some(issue.clone()), Some(digest(opening)))
                })?;
                issue
            }
        };
        if let Some(parent) = parent.filter(|_| !plan.publication.linked) {
            let issues = self.issues(&plan, &parent);
            if !issues.adopt(parent.number, &issue)? {
                Thread::read(&issues, parent.number, &key)?
                    .note("link", &format!("Judged in #{}.", issue.number))?;
            }
            update(&|publication| publication.linked = true)?;
        }
        Ok(issue)
    }

    fn parent_issue(&self, parent: PlanId) -> Result<Issue> {
        match self.read(parent)?.0.publication.issue {
            Some(issue) => Ok(issue),
            None => self.push(parent).and_then(|()| self.open_issue(parent)),
        }
    }
}

pub fn digest(text: &str) -> String {
    text::digest(text.replace("\r\n", "\n").replace('\u{200b}', "").trim())
}

/// An issue's comments, so that none is posted twice.
struct Thread<'a> {
    issues: &'a Issues,
    number: u32,
    key: &'a str,
    comments: Vec<Value>,
}

impl<'a> Thread<'a> {
    fn read(issues: &'a Issues, number: u32, key: &'a str) -> Result<Self> {
        Ok(Self { issues, number, key, comments: issues.comments(number)? })
    }

    /// Returns the comment's id.
    fn post_once(&mut self, name: &str, body: impl Fn(&str) -> String) -> Result<u64> {
        let key = format!("{}/{name}", self.key);
        let posted = match self
            .comments
            .iter()
            .find(|comment| string(&comment["body"]).contains(&body::mark(&key)))
        {
            Some(earlier) => earlier.clone(),
            None => self.issues.comment(self.number, &body(&key))?,
        };
        Ok(posted["id"].as_u64().unwrap_or_default())
    }

    fn note(&mut self, name: &str, text: &str) -> Result<()> {
        self.post_once(name, |key| body::write(body::split(text)[0], key, &[])).map(drop)
    }

    /// The body is switched only once all its parts are there, so it always reads whole.
    fn replace_text(&mut self, title: Option<&str>, revision: &Revision) -> Result<()> {
        let parts = body::split(&revision.draft.markdown);
        let mut ids = Vec::new();
        for (index, part) in parts.iter().enumerate().skip(1) {
            ids.push(self.post_once(&format!("part-{}-{index}", revision.number), |key| {
                body::continuation(part, key)
            })?);
        }
        let (_, outdated) = body::read(string(&self.issues.get(self.number)?["body"]));
        self.issues.edit(self.number, title, &body::write(parts[0], self.key, &ids))?;
        let is_part =
            |comment: &&Value| string(&comment["body"]).contains(&format!("{}/part-", self.key));
        let ours =
            self.comments.iter().filter(is_part).filter_map(|comment| comment["id"].as_u64());
        ours.filter(|id| outdated.contains(id) && !ids.contains(id))
            .try_for_each(|id| self.issues.delete_comment(id))
    }
}

fn started_note(plan: &Plan, revision: &Revision) -> String {
    let (model, goal) =
        revision.spec.as_ref().map(|spec| (spec.model.as_str(), &spec.goal)).unzip();
    let request = match goal {
        Some(Goal::Revise { instructions }) => instructions,
        _ => &plan.description,
    };
    format!(
        "Generating revision {} with `{}`. The request:\n\n{request}",
        revision.number,
        model.unwrap_or_default()
    )
}

fn prompt_note(prompts: &str) -> String {
    let shown = match prompts.len() {
        ..50_000 => prompts.to_owned(),
        // The instructions are at the start and the request at the end.
        _ => format!(
            "{}\n\n[cut to fit a comment]\n\n{}",
            text::head(prompts, 30_000),
            text::tail(prompts, 20_000)
        ),
    };
    format!(
        "<details><summary>The prompt, with secrets withheld</summary>\n\n{}\n\n</details>",
        fenced(&shown)
    )
}

fn ended_note(revision: &Revision) -> String {
    let outcome = match revision.failure() {
        Some(failure) => {
            format!("Revision {} failed: {}. {}", revision.number, failure.message, failure.hint)
        }
        None => format!("Revision {} is ready.", revision.number),
    };
    let total = Call::total(&revision.draft.calls);
    let took = revision
        .job
        .as_ref()
        .and_then(|job| Some(job.ended_at()?.duration_since(job.created_at).as_secs()));
    format!(
        "{outcome}\n\n| Model | Time | Tokens in (cached) | Tokens out (reasoning) | Cost |\n|---|---|---|---|---|\n\
         | `{}` | {} s | {} ({}) | {} ({}) | {} |",
        revision.spec.as_ref().map_or("", |spec| &spec.model),
        took.unwrap_or_default(),
        total.input_tokens,
        total.cached_tokens,
        total.output_tokens,
        total.reasoning_tokens,
        total.cost_usd.map_or("unknown".into(), |cost| format!("${cost:.4}")),
    )
}

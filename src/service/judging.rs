//! Works out which diff is to be judged, and starts the judgement.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{Service, plans::Source};
use crate::{
    api::{plan_reply::Document, plans::Judge, tasks::Scope},
    domain::{
        plan::{self, Goal, JudgedChange},
        publication::Repo,
    },
    error::{Code, Error, IoContext, Result},
    jobs::launch::Launch,
    planning::diff,
    text::markdown::fenced,
    workspace::Repository,
};

pub enum Judging {
    Started(Box<Document>),
    NothingChanged { message: String, base_commit: String, head_commit: String },
}

impl Judging {
    pub fn json(&self) -> Value {
        match self {
            Self::Started(document) => document.receipt(),
            Self::NothingChanged { message, base_commit, head_commit } => {
                json!({"error": message, "base_commit": base_commit, "head_commit": head_commit})
            }
        }
    }
}

/// A change, with the ids of its two ends.
struct Change {
    dir: PathBuf,
    subject: JudgedChange,
    ends: [String; 2],
    diff: String,
}

impl Service {
    pub fn judge(&self, request: Judge) -> Result<Judging> {
        let (Document { plan, revisions, .. }, cwd) =
            self.open_workplan(&request.issue_number, request.cwd.as_deref())?;
        if plan::current(&revisions).is_none() {
            return Err(Code::InvalidState.error(
                format!("{} has no finished text to judge by", plan.id),
                "See get_workplan.",
            ));
        }
        let Change { dir, subject, ends: [base_commit, head_commit], diff } =
            match (&request.task_id, &request.pr_url) {
                (Some(_), Some(_)) => {
                    return Err(Error::invalid(
                        "`task_id` and `pr_url` do not go together",
                        "Give one of them.",
                    ));
                }
                (Some(task), None) => self.change_of_task(task)?,
                (None, Some(url)) => self.change_of_pull_request(url, &cwd)?,
                (None, None) => {
                    change_between(&cwd, request.base_ref.as_deref(), request.head_ref.as_deref())?
                }
            };
        let JudgedChange { base, head, .. } = subject.clone();
        if diff.is_empty() {
            let message = format!("No changes found between {base} and {head}");
            return Ok(Judging::NothingChanged { message, base_commit, head_commit });
        }
        let reused = request
            .subissue_to_update
            .as_ref()
            .map(|reference| self.find_plan(reference, Some(&cwd)))
            .transpose()?;
        if let Some(other) = reused.as_ref().filter(|other| other.parent != Some(plan.id)) {
            let message =
                format!("`subissue_to_update` {} is not a judgement of {}", other.id, plan.id);
            return Err(Error::invalid(
                message,
                "Give an earlier `subissue_number` of this plan, or omit it.",
            ));
        }

        let job = self.planning_job(dir, &request.options(), Goal::Judge(subject))?;
        let store = self.store()?;
        let launch = Launch::prepare(&self.jobs()?)?;
        let path = store.dir.job(launch.id).judged_diff();
        fs::write(&path, self.settings.secrets.redact(diff::without_secrets(&diff)))
            .cannot("write", &path)?;
        let title = format!("Judgement for {}: {head} vs {base}", plan.label());
        let description = format!(
            "Parent workplan: {}. Compares {base_commit:.12}...{head_commit:.12}.",
            plan.label()
        );
        let document = self.add_revision(
            Source::Job(launch, job),
            self.publishes(&plan, request.publish),
            |db| match reused {
                Some(earlier) => {
                    db.retitle_plan(earlier.id, &title, &description).map(|()| earlier.id)
                }
                None => db.insert_plan(&cwd, &title, &description, Some(plan.id)),
            },
        )?;
        Ok(Judging::Started(Box::new(document)))
    }

    fn change_of_pull_request(&self, url: &str, dir: &Path) -> Result<Change> {
        let (repo, number) = Repo::item(url, "pull").ok_or_else(|| {
            Error::invalid(
                "`pr_url` is not a pull request's URL",
                "Give https://HOST/OWNER/REPO/pull/NUMBER.",
            )
        })?;
        let head = format!("{}#{number}", repo.name);
        let pull = self.issues_at(repo, dir)?.pull_request(number)?;
        let fetched = Repository::around(dir, "")
            .and_then(|repository| repository.find_commit(&pull.head_commit));
        let subject = JudgedChange {
            base: pull.base,
            head,
            commit: fetched.ok().flatten(),
            checks: String::new(),
        };
        Ok(Change {
            dir: dir.into(),
            subject,
            ends: [pull.base_commit, pull.head_commit],
            diff: pull.diff,
        })
    }

    fn change_of_task(&self, prefix: &str) -> Result<Change> {
        let task = self.find_task(prefix)?;
        let cwd = self.settings.planning_dir(Some(&task.cwd))?;
        let patch = self.patch(&task, Some(Scope::Total), None)?;
        let evidence = &task.report.evidence;
        let results = task.history.checks().iter().map(|check| {
            format!("`{}` {}:\n{}", check.command, check.ending(), fenced(&check.output_tail))
        });
        let warnings = task.report.warnings.iter().map(|warning| warning.message.clone());
        let objection = task.objection().map(|objection| objection.message);
        let subject = JudgedChange {
            base: "its start".into(),
            head: format!("task {}", task.job.id),
            commit: None,
            checks: results.chain(warnings).chain(objection).collect::<Vec<_>>().join("\n\n"),
        };
        Ok(Change {
            dir: if task.dir().is_dir() { task.dir().into() } else { cwd },
            subject,
            ends: evidence
                .trees
                .clone()
                .map(|trees| [trees.base.to_string(), trees.total.to_string()])
                .unwrap_or_default(),
            diff: fs::read_to_string(&patch).cannot("read", &patch)?,
        })
    }
}

fn change_between(dir: &Path, base: Option<&str>, head: Option<&str>) -> Result<Change> {
    let repository = Repository::around(dir, "Give `task_id` to judge a task's diff instead.")?;
    let base = base.map_or_else(|| repository.default_branch(), Ok)?;
    let (base_commit, head_commit) =
        (repository.commit(base)?, repository.commit(head.unwrap_or("HEAD"))?);
    let ends = [base_commit.to_string(), head_commit.to_string()];
    let commit = head.is_some().then_some(head_commit);
    let diff = repository.diff(&base_commit, commit.as_ref())?;
    let subject = JudgedChange {
        base: base.into(),
        head: head.unwrap_or("HEAD").into(),
        commit,
        checks: String::new(),
    };
    Ok(Change { dir: dir.into(), subject, ends, diff })
}

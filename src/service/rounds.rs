//! The review loop: start a task, review it, continue it.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::{Service, locked};
use crate::{
    api::{
        params,
        tasks::{
            Isolation, WorkerOptions, {self},
        },
    },
    domain::{
        evidence::{LISTED, Trees},
        plan,
        review::{Review, Verdict},
        task::{ModelSource, Origin, Spec, Task},
        workplan::Assignment,
    },
    error::{Code, Error, Result},
    id::{StepId, TreeId},
    jobs::{environment, launch::Launch},
    store::{Db, NewTask, RequestKey, StateDir},
    tasks::{new, new::Continuation},
    text, worker,
    workspace::{Patterns, Repository},
};

impl Service {
    pub fn start(&self, request: tasks::Start) -> Result<Task> {
        let cwd = self.settings.allowed_dir(&request.cwd)?;
        let same = tasks::Start { cwd: cwd.clone(), detach: None, queue: None, ..request.clone() };
        let receipt = receipt(&request.request_id, &same)?;
        let (origin, planned) = self.assignment(&request)?;
        let mut spec = self.apply_options(Spec::default(), request.worker_options(), &cwd)?;
        let criteria = request.acceptance_criteria.unwrap_or(planned.criteria).into_iter();
        spec.criteria = criteria.map(|criterion| self.settings.secrets.redact(criterion)).collect();
        spec.checks = request.checks.unwrap_or(planned.checks);
        spec.detach = request.detach.unwrap_or(self.settings.detach);
        spec.origin = origin;
        self.refuse_keys_in(spec.checks.iter().chain(&request.setup))?;
        let prompt = self.settings.secrets.redact(request.prompt.unwrap_or(planned.prompt));
        if prompt.is_empty() {
            return Err(params::missing("prompt", &tasks::PROSE));
        } else if spec.criteria.is_empty() {
            return Err(params::missing("acceptanceCriteria", &tasks::LINES));
        }
        let repository = match request.isolation {
            Some(Isolation::Worktree) => Some(
                Repository::around(&cwd, "Run `git init` there, or omit `isolation`.")?
                    .root()
                    .to_owned(),
            ),
            _ if request.setup.is_some() => {
                return Err(Error::invalid(
                    "`setup` prepares a worktree",
                    "Add `isolation: \"worktree\"`, or omit it.",
                ));
            }
            _ => None,
        };
        self.submit(receipt, request.queue, |_, launch| {
            spec.worktree =
                repository.map(|root| new::worktree(launch, &root, None, request.setup));
            new::first(launch, cwd, spec, prompt)
        })
    }

    /// What the plan that a request names, if any, has to say.
    fn assignment(&self, request: &tasks::Start) -> Result<(Option<Origin>, Assignment)> {
        let Some(reference) = &request.plan_id else {
            let stray = Error::invalid("`step` is given without `planId`", "Name the plan too.");
            return request.step.as_ref().map_or(Ok((None, Assignment::default())), |_| Err(stray));
        };
        let (document, _) = self.open_workplan(reference, Some(&request.cwd))?;
        let (id, title) = (document.plan.id, &document.plan.title);
        let unfinished = || {
            Code::InvalidState
                .error(format!("{id} has no finished text"), "Wait for it with get_workplan.")
        };
        let draft = &plan::current(&document.revisions).ok_or_else(unfinished)?.draft;
        let workplan = draft.workplan.clone().unwrap_or_default();
        let assignment = match &request.step {
            None => Assignment {
                prompt: draft.markdown.clone(),
                checks: workplan.checks(),
                criteria: workplan.acceptance_criteria,
            },
            Some(name) => {
                let step = workplan.steps.iter().find(|step| step.id.as_str() == name).ok_or_else(
                    || {
                        let ids: Vec<&str> =
                            workplan.steps.iter().map(|step| step.id.as_str()).collect();
                        Code::NotFound.error(
                            format!("{id} has no step `{name}`"),
                            format!("Its steps are {ids:?}."),
                        )
                    },
                )?;
                workplan.assignment(title, step)
            }
        };
        Ok((Some(Origin { plan: id, step: request.step.clone().map(StepId::new) }), assignment))
    }

    /// Commands are stored and shown, and masking one would change what it does.
    pub(super) fn refuse_keys_in<'a>(
        &self,
        commands: impl IntoIterator<Item = &'a String>,
    ) -> Result<()> {
        match commands
            .into_iter()
            .any(|command| self.settings.secrets.redact(command.clone()) != *command)
        {
            true => Err(Error::invalid(
                "a command in `checks` or `setup` holds a key",
                "Write $NAME instead, and list it in WB_PASS_ENV.",
            )),
            false => Ok(()),
        }
    }

    /// Refuses a task whose worker is missing, or whose sandbox could not be enforced.
    pub(super) fn require_runnable(&self, spec: &Spec, dir: &Path, state: &StateDir) -> Result<()> {
        let worker = worker::named(&spec.worker)?;
        worker.locate(&self.settings)?;
        if spec.sandbox {
            environment::writable(&self.settings, state.root(), dir, worker)?;
        }
        Ok(())
    }

    /// `base`, with every option that was given.
    pub(super) fn apply_options(
        &self,
        mut base: Spec,
        given: WorkerOptions,
        cwd: &Path,
    ) -> Result<Spec> {
        let worker = given
            .worker
            .or(Some(base.worker.clone()).filter(|name| !name.is_empty()))
            .unwrap_or(self.settings.worker.clone());
        // One worker's model means nothing to another.
        if worker != base.worker {
            base.model = self.settings.model.clone().filter(|_| worker == self.settings.worker);
            base.model_source = if base.model.is_some() {
                ModelSource::ServerDefault
            } else {
                ModelSource::WorkbuddyDefault
            };
        }
        Ok(Spec {
            worker,
            sandbox: self.settings.sandbox || given.sandbox.unwrap_or(base.sandbox),
            model_source: if given.model.is_some() {
                ModelSource::Request
            } else {
                base.model_source
            },
            model: given.model.or(base.model),
            effort: given.effort.or(base.effort),
            timeout_seconds: given.timeout_seconds.unwrap_or(base.timeout_seconds),
            max_turns: given.max_turns.unwrap_or(base.max_turns),
            max_review_rounds: given.max_review_rounds.unwrap_or(base.max_review_rounds),
            stall_seconds: given.stall_seconds.or(base.stall_seconds),
            check_timeout_seconds: given
                .check_timeout_seconds
                .unwrap_or(base.check_timeout_seconds),
            protected_paths: given
                .protected_paths
                .map_or(Ok(base.protected_paths), |patterns| protected_paths(cwd, patterns))?,
            max_fix_attempts: given.max_fix_attempts.unwrap_or(base.max_fix_attempts),
            ..base
        })
    }

    pub fn review(&self, request: tasks::Review) -> Result<Task> {
        let task = self.task(&request.task_id)?;
        let id = task.job.id;
        task.require_settled()?;
        // A directory that cannot be seen any more does not stand in the way of a verdict.
        let (snapshot, edited) = self.look_again(&task).ok().flatten().unzip();
        // In a worktree, such an edit would be delivered along with the worker's.
        let protected = Patterns::new("`protectedPaths`", &task.spec.protected_paths)?;
        let is_guarded = request.verdict == Verdict::Approve
            && request.r#override.is_none()
            && task.spec.worktree.is_some();
        if let Some(path) =
            edited.iter().flatten().find(|path| is_guarded && protected.cover(Path::new(path)))
        {
            let message = format!(
                "task {id} cannot be approved: the protected path {path} was edited after the run"
            );
            return Err(Code::ChecksFailed
                .error(message, "Put it back, or approve with a reason in `override`."));
        }
        let redact = |text| self.settings.secrets.redact(text);
        let review = Review {
            verdict: request.verdict,
            evidence: request.evidence.into_iter().map(redact).collect(),
            feedback: request.feedback.map(redact),
            override_reason: request.r#override.map(redact),
            snapshot,
            edited_since_run: edited.unwrap_or_default(),
            reviewed_at: Timestamp::now(),
        };
        let reviewed = self.store()?.write(|db| {
            db.task(id)?.admit_review(&review)?;
            db.append_review(id, &review)?;
            db.task(id)
        });
        reviewed.inspect(|task| self.nudge_run(task))
    }

    /// The task's files as they are now, and which of them have been edited since it ran.
    pub(super) fn look_again(&self, task: &Task) -> Result<Option<(TreeId, Vec<String>)>> {
        let Some(Trees { latest, .. }) = &task.report.evidence.trees else { return Ok(None) };
        let snapshots = self.snapshots()?;
        let now = snapshots.take(task.dir(), Some(latest))?.snapshot.tree;
        let edits = snapshots.changes(&latest.tree, &now)?;
        Ok(Some((now, edits.iter().take(LISTED).map(|change| change.summary().path).collect())))
    }

    pub fn continue_task(&self, request: tasks::Continue) -> Result<Task> {
        let task = self.task(&request.task_id)?;
        let (id, cwd) = (task.job.id, self.require_project(&task.cwd)?);
        if task.report.worktree_ready && !task.dir().is_dir() {
            let message = format!(
                "the worktree {} is gone: it was discarded, or its step was committed",
                task.dir().display()
            );
            return Err(Code::InvalidState.error(message, "Start a new task."));
        }
        let mut inherited = task.spec;
        if inherited.model.is_some() {
            inherited.model_source = ModelSource::Inherited;
        }
        let spec = self.apply_options(inherited, request.worker_options(), &cwd)?;
        let same = tasks::Continue {
            task_id: id.to_string(),
            detach: None,
            queue: None,
            ..request.clone()
        };
        let continued =
            self.submit(receipt(&request.request_id, &same)?, request.queue, |db, launch| {
                let parent = db.task(id)?;
                let next = parent.next_round()?;
                let continuation = Continuation {
                    spec: Spec {
                        detach: request.detach.unwrap_or(spec.detach),
                        feedback: next.feedback,
                        ..spec
                    },
                    round: next.round,
                    request: request.prompt.map(|prompt| self.settings.secrets.redact(prompt)),
                    fresh_session: request.fresh_session == Some(true),
                };
                new::next(db, launch, parent, continuation)
            });
        continued.inspect(|task| self.nudge_run(task))
    }

    /// A stored task's directory, if it is still there and still allowed.
    pub(super) fn require_project(&self, cwd: &Path) -> Result<PathBuf> {
        if !cwd.canonicalize().is_ok_and(|real| real == cwd) {
            return Err(Code::NotFound.error(
                format!("the task's directory {} no longer exists", cwd.display()),
                "Move the project back, or start a new task where it is now.",
            ));
        }
        self.settings.allowed_dir(cwd)
    }

    fn submit(
        &self,
        receipt: Option<RequestKey>,
        queue: Option<bool>,
        draft: impl FnOnce(&Db, &Launch) -> Result<NewTask>,
    ) -> Result<Task> {
        let store = self.store()?;
        let launch = Launch::prepare(&store)?;
        let ours = launch.id;
        let runnable = |db: &Db, launch: &Launch| {
            draft(db, launch).and_then(|new| {
                self.require_runnable(&new.task.spec, new.task.dir(), &store.dir).map(|()| new)
            })
        };
        let id = launch.task(&self.settings, receipt.as_ref(), queue == Some(true), runnable)?;
        let task = store.read(|db| db.task(id))?;
        if id == ours && !task.spec.detach {
            locked(&self.attached).push(id);
        }
        Ok(task)
    }
}

/// Hosts often give absolute paths, which as patterns would silently protect nothing.
fn protected_paths(cwd: &Path, patterns: Vec<String>) -> Result<Vec<String>> {
    let prefix = format!("{}/", cwd.display());
    let anchored = |pattern: String| {
        pattern.strip_prefix(&prefix).map_or(pattern.clone(), |rest| format!("/{rest}"))
    };
    let patterns: Vec<String> = patterns.into_iter().map(anchored).collect();
    Patterns::new("`protectedPaths`", &patterns).map(|_| patterns)
}

fn receipt(request_id: &Option<String>, arguments: &impl Serialize) -> Result<Option<RequestKey>> {
    let Some(request_id) = request_id.clone() else { return Ok(None) };
    // Without the nulls, an argument added by a later version leaves old fingerprints valid.
    let given = crate::api::without_nulls(serde_json::to_value(arguments)?);
    Ok(Some(RequestKey { request_id, fingerprint: text::digest(given.to_string()) }))
}

//! The review loop: start a task, review it, continue it.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::{Service, locked};
use crate::{
    api::tasks,
    domain::{
        brief,
        evidence::{LISTED, Tree, Trees},
        job::{FailureKind, JobId, Kind},
        review::Review,
        task::{ModelSource, Report, Session, Spec, Task, choose_model},
    },
    error::{Code, Result},
    store::{Db, NewTask, Receipt},
    supervisor::launch::Launch,
    text, worker,
    workspace::Patterns,
};

impl Service {
    pub fn start(&self, request: tasks::Start) -> Result<Task> {
        let cwd = self.settings.allowed_dir(&request.cwd)?;
        let same = tasks::Start { cwd: cwd.clone(), detach: None, queue: None, ..request.clone() };
        let receipt = receipt(&request.request_id, &same)?;
        let (model, model_source) =
            choose_model(request.model, self.settings.model.clone(), ModelSource::ServerDefault);
        let usual = Spec::default();
        let spec = Spec {
            criteria: request.acceptance_criteria,
            model,
            model_source,
            effort: request.effort,
            timeout_seconds: request.timeout_seconds.unwrap_or(usual.timeout_seconds),
            max_turns: request.max_turns.unwrap_or(usual.max_turns),
            max_review_rounds: request.max_review_rounds.unwrap_or(usual.max_review_rounds),
            stall_seconds: request.stall_seconds,
            detach: request.detach.unwrap_or(self.settings.detach),
            checks: request.checks.unwrap_or_default(),
            check_timeout_seconds: request
                .check_timeout_seconds
                .unwrap_or(usual.check_timeout_seconds),
            protected_paths: protected_paths(&cwd, request.protected_paths.unwrap_or_default())?,
            max_fix_attempts: request.max_fix_attempts.unwrap_or(usual.max_fix_attempts),
            ..usual
        };
        self.submit(receipt, request.queue, |_, launch| {
            let task = Task {
                job: launch.job(Kind::Task, Some(cwd.clone())),
                cwd,
                chain: launch.id,
                parent: None,
                next: None,
                round: 1,
                title: text::one_line(&request.prompt, 72),
                report: Report { session: new_session(), ..Report::default() },
                review: None,
                spec,
            };
            Ok(NewTask {
                message: brief::first(&request.prompt, &task.spec),
                request: Some(request.prompt),
                task,
            })
        })
    }

    pub fn review(&self, request: tasks::Review) -> Result<Task> {
        let task = self.task(&request.task_id)?;
        let id = task.job.id;
        task.require_settled()?;
        // A directory that cannot be seen any more does not stand in the way of a verdict.
        let (snapshot, edited) = self.look_again(&task).ok().flatten().unzip();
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
        self.store()?.write(|db| {
            db.task(id)?.admit_review(&review)?;
            db.append_review(id, &review)?;
            db.task(id)
        })
    }

    /// The task's files as they are now, and which of them have been edited since it ran.
    fn look_again(&self, task: &Task) -> Result<Option<(Tree, Vec<String>)>> {
        let Some(Trees { latest, .. }) = &task.report.evidence.trees else { return Ok(None) };
        let snapshots = self.snapshots()?;
        let now = snapshots.take(task.dir(), Some(latest))?.snapshot.tree;
        let edits = snapshots.changes(&latest.tree, &now)?;
        Ok(Some((now, edits.iter().take(LISTED).map(|change| change.summary().path).collect())))
    }

    pub fn continue_task(&self, request: tasks::Continue) -> Result<Task> {
        let Task { job, cwd, .. } = self.task(&request.task_id)?;
        if !cwd.is_dir() {
            return Err(Code::NotFound.error(
                format!("the task's directory {} no longer exists", cwd.display()),
                "Move the project back, or start a new task where it is now.",
            ));
        }
        let dir = self.settings.allowed_dir(&cwd)?;
        let same = tasks::Continue {
            task_id: job.id.to_string(),
            detach: None,
            queue: None,
            ..request.clone()
        };
        self.submit(receipt(&request.request_id, &same)?, request.queue, |db, launch| {
            let parent = db.task(job.id)?;
            let next = parent.next_round()?;
            let inherited = parent.spec;
            let (model, model_source) =
                choose_model(request.model, inherited.model, ModelSource::Inherited);
            let spec = Spec {
                model,
                model_source,
                effort: request.effort.or(inherited.effort),
                timeout_seconds: request.timeout_seconds.unwrap_or(inherited.timeout_seconds),
                max_turns: request.max_turns.unwrap_or(inherited.max_turns),
                detach: request.detach.unwrap_or(inherited.detach),
                feedback: next.feedback,
                ..inherited
            };
            let lost =
                parent.job.failure.is_some_and(|failure| failure.kind == FailureKind::SessionLost);
            let resumed =
                parent.report.session.started && !lost && request.fresh_session != Some(true);
            let session = if resumed { parent.report.session } else { new_session() };
            let chain = db.chain_with_requests(parent.chain)?;
            let message = brief::follow_up(&chain, request.prompt.as_deref(), &spec, resumed);
            let task = Task {
                job: launch.job(Kind::Task, Some(dir)),
                parent: Some(job.id),
                round: next.round,
                spec,
                report: Report { session, ..Report::default() },
                review: None,
                ..parent
            };
            Ok(NewTask { task, request: request.prompt, message })
        })
    }

    fn submit(
        &self,
        receipt: Option<Receipt>,
        queue: Option<bool>,
        draft: impl FnOnce(&Db, &Launch) -> Result<NewTask>,
    ) -> Result<Task> {
        let store = self.store()?;
        let launch = Launch::prepare(&store)?;
        worker::default().locate(&self.settings)?;
        let ours = launch.id;
        let id = launch.task(&self.settings, receipt.as_ref(), queue == Some(true), draft)?;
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

fn new_session() -> Session {
    Session::new(JobId::new_v4())
}

fn receipt(request_id: &Option<String>, arguments: &impl Serialize) -> Result<Option<Receipt>> {
    let Some(request_id) = request_id.clone() else { return Ok(None) };
    // Without the nulls, an argument added by a later version leaves old fingerprints valid.
    let given = crate::api::without_nulls(serde_json::to_value(arguments)?);
    Ok(Some(Receipt { request_id, fingerprint: text::digest(given.to_string()) }))
}

//! The long parts of a task.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Service,
    request::{self, Scope, View},
    view::{Inspection, Part, TaskRecord, TaskView},
};
use crate::{
    domain::{
        area::Area,
        evidence::{Candidate, Snapshot, Trees},
        review::Review,
        task::Task,
    },
    error::{Code, Error, IoContext, Result},
    evidence::candidate::{PresentFiles, sweep_litter},
    os,
    store::{JobFiles, StateDir},
    text,
};

impl Service {
    pub fn inspect(&self, request: &request::Inspect) -> Result<Inspection> {
        let task = self.find_task(&request.task_id)?;
        let (id, store) = (task.job.id, self.store()?);
        let files = store.dir.job(id);
        // 0.1.0 had the other scopes, which do not imply a view.
        let usual = match request.scope {
            Some(Scope::Delivery | Scope::SinceReview) => View::Diff,
            _ => View::Result,
        };
        Ok(Inspection::Text(match request.view.unwrap_or(usual) {
            View::Task => {
                return Ok(Inspection::Record(Box::new(self.record(self.view_of(task)?)?)));
            }
            View::Result => answers(&task, &files),
            View::Trace => vec![Part::File(files.trace())],
            View::Log => worker_output(&files),
            View::Checks => check_output(&task, &store.dir),
            View::Tests => vec![tests(&task, &store.dir)],
            View::Prompt => vec![Part::Text(store.read(|db| db.message(id))?)],
            View::Diff => {
                let work = self.work_in(&task, request.scope.unwrap_or(Scope::Round))?;
                vec![Part::File(self.patch(&task, &work, request.path.as_deref())?)]
            }
        }))
    }

    /// Adds what a view of a task leaves out.
    pub fn record(&self, view: TaskView) -> Result<TaskRecord> {
        let (id, store) = (view.task.job.id, self.store()?);
        let mut answer = view.task.report.result.clone();
        if answer.is_some()
            && let Ok(whole) = fs::read_to_string(store.dir.job(id).result())
        {
            answer = Some(whole);
        }
        Ok(TaskRecord { view, answer, reviews: store.read(|db| db.reviews(id))? })
    }

    pub(super) fn work_in(&self, task: &Task, scope: Scope) -> Result<Candidate> {
        let present = match scope {
            Scope::SinceReview => self.files_to_decide_on(task)?,
            Scope::Delivery if task.spec.worktree.is_some() && task.approved_work().is_none() => {
                self.files_to_decide_on(task)?
            }
            _ => None,
        };
        self.work_given(task, scope, present.as_ref())
    }

    /// The same, for a caller that has already looked at the `present` files.
    pub(super) fn work_given(
        &self,
        task: &Task,
        scope: Scope,
        present: Option<&PresentFiles>,
    ) -> Result<Candidate> {
        let no_diff = || {
            Code::InvalidState.error(
                format!("task {} ({}) has no diff", task.job.id, task.job.status()),
                "A diff is made when the worker ends. If it has, see the task's warnings; \
                 `gc` also removes old ones.",
            )
        };
        let trees = || task.report.evidence.current_trees().ok_or_else(no_diff);
        let (from, to) = match scope {
            Scope::Round => (&trees()?.before, &trees()?.after),
            Scope::Total => (&trees()?.base, &trees()?.total),
            Scope::Delivery => return work_to_deliver(task, present)?.ok_or_else(no_diff),
            Scope::SinceReview => return self.work_since_review(task, trees()?, present),
        };
        Ok(Candidate { base: Snapshot::of_tree(from.clone()), work: Snapshot::of_tree(to.clone()) })
    }

    /// All that differs from the files that the chain's last review saw, whoever changed it. What
    /// only a check has made is left out. Before any review, it is all since the chain began.
    fn work_since_review(
        &self,
        task: &Task,
        trees: &Trees,
        present: Option<&PresentFiles>,
    ) -> Result<Candidate> {
        let (snapshots, chain) =
            (self.snapshots()?, self.store()?.read(|db| db.chain(task.chain))?);
        let so_far = chain.iter().take_while(|round| round.parent != Some(task.job.id));
        let base = match so_far.filter(|round| round.review.is_some()).last() {
            None => trees.start_of_chain(),
            Some(reviewed) => {
                let seen = reviewed.review.as_ref().and_then(Review::seen);
                let (Some(seen), Some(then)) = (seen, &reviewed.report.evidence.trees) else {
                    let message = format!("the review of task {} has no snapshot", reviewed.job.id);
                    return Err(Code::InvalidState.error(message, "Read the diff of all rounds."));
                };
                sweep_litter(&snapshots, then, seen)?
            }
        };
        let now = present.map_or(&trees.latest, |present| &present.snapshot);
        Ok(Candidate { base, work: sweep_litter(&snapshots, trees, now.clone())? })
    }

    /// The file that holds this diff, made on first use.
    pub(super) fn patch(
        &self,
        task: &Task,
        work: &Candidate,
        only: Option<&Path>,
    ) -> Result<PathBuf> {
        let (area, dir) = (task.area(), task.destination());
        let only = only.map(|path| path_in_area(task, path)).transpose()?;
        let files = self.store()?.dir.job(task.job.id);
        let path = files.patch(&text::digest(format!("{work:?} {only:?}")));
        if path.exists() {
            return Ok(path);
        }
        let snapshots = self.snapshots()?;
        let mut patch = String::new();
        for large in snapshots.unrecorded_changes(&work.base, &work.work)? {
            if only.as_ref().is_none_or(|only| large.starts_with(only)) {
                // In a comment, which `git apply` passes over.
                patch += &format!("# Changed, but in no snapshot: {:?}\n", area.name(&large));
            }
        }
        patch += &snapshots.patch(&dir, &work.base.tree, &work.work.tree, only.as_deref())?;
        let patch = self.settings.secrets.redact(patch);
        os::file::replace(&path, patch.as_bytes()).cannot("write", &path)?;
        Ok(path)
    }
}

/// What was approved, or else what an approval would now cover.
fn work_to_deliver(task: &Task, present: Option<&PresentFiles>) -> Result<Option<Candidate>> {
    if task.spec.worktree.is_none() {
        return Err(Code::InvalidState.error(
            format!("task {} worked in place, so it has nothing to apply", task.job.id),
            "Read the diff of its round, or of all rounds.",
        ));
    }
    Ok(task.approved_work().or_else(|| match present {
        Some(present) => present.candidate.clone(),
        None => task.checked_work(),
    }))
}

/// A caller's path, from the root of the work area.
pub(super) fn path_in_area(task: &Task, given: &Path) -> Result<PathBuf> {
    let from_root = given.strip_prefix(task.area().root).or(given.strip_prefix(task.destination()));
    let resolved = match from_root {
        Ok(from_root) => Area { prefix: PathBuf::new(), ..task.area() }.resolve(from_root),
        Err(_) => task.area().resolve(given),
    };
    resolved.ok_or_else(|| {
        let hint = "Give it relative to that directory.";
        Error::invalid("the path is outside the task's directory", hint)
    })
}

/// The worker's account of each attempt.
fn answers(task: &Task, files: &JobFiles) -> Vec<Part> {
    let attempts = task.history.attempts.iter().enumerate();
    let answers: Vec<_> =
        attempts.filter_map(|(number, it)| Some((number, it.answer()?))).collect();
    let mut parts = Vec::new();
    for (index, &(number, start)) in answers.iter().enumerate() {
        if index > 0 {
            parts.push(Part::Text(format!("\n\n--- after repair {number} ---\n\n")));
        }
        let whole =
            if index + 1 == answers.len() { files.result() } else { files.long_answer(number) };
        parts.push(if whole.exists() { Part::File(whole) } else { Part::Text(start.into()) });
    }
    parts
}

fn tests(task: &Task, state_dir: &StateDir) -> Part {
    let Some(comparison) = task.comparison() else {
        return Part::Text("The checks have not run on the task's present files.\n".into());
    };
    let whole = match task.recheck() {
        Some(recheck) => state_dir.job(recheck.job).tests(0),
        None => state_dir.job(task.job.id).tests(task.history.repairs()),
    };
    if whole.exists() { Part::File(whole) } else { Part::Text(comparison.describe()) }
}

fn worker_output(files: &JobFiles) -> Vec<Part> {
    let has_errors = files.stderr().metadata().is_ok_and(|meta| meta.len() > 0);
    let heading = if has_errors { "\n--- stderr ---\n" } else { "" };
    vec![Part::File(files.stdout()), Part::Text(heading.into()), Part::File(files.stderr())]
}

fn check_output(task: &Task, state_dir: &StateDir) -> Vec<Part> {
    let files = state_dir.job(task.job.id);
    let mut parts = vec![Part::File(files.setup_log(0))];
    if files.setup_log(1).exists() {
        parts.push(Part::Text("--- again, without the files that we had copied ---\n\n".into()));
        parts.push(Part::File(files.setup_log(1)));
    }
    for (number, attempt) in task.history.attempts.iter().enumerate() {
        if number > 0 {
            parts.push(Part::Text(format!("--- after repair {number} ---\n\n")));
        }
        let per_run = attempt
            .comparison
            .as_ref()
            .map_or(task.spec.checks.len(), |_| attempt.current_checks().len());
        parts.extend(check_logs(&files, number, per_run.max(1)));
    }
    for recheck in &task.rechecks {
        let why = if recheck.was_asked_for { "on request" } else { "before an apply" };
        parts.push(Part::Text(format!("--- again, {why} ---\n\n")));
        parts.extend(check_logs(&state_dir.job(recheck.job), 0, recheck.results.len().max(1)));
    }
    parts
}

/// The checks may have begun again, after `per_run` of them.
fn check_logs(files: &JobFiles, attempt: usize, per_run: usize) -> Vec<Part> {
    let logs = (0..).map(|position| files.check_log(attempt, position));
    let mut parts = Vec::new();
    for (position, log) in logs.take_while(|log| log.exists()).enumerate() {
        if position > 0 && position % per_run == 0 {
            let heading = "--- again, as they changed the files or were flaky ---\n\n";
            parts.push(Part::Text(heading.into()));
        }
        parts.push(Part::File(log));
    }
    parts
}

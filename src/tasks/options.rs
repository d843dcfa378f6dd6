//! From what a caller gives, and the server's settings, to a task's spec.

use std::path::Path;

use super::abilities;
use crate::{
    config::Settings,
    domain::task::{Effort, ModelSource, Spec, WorkerOptions},
    error::Result,
    jobs::environment,
    store::StateDir,
    worker,
    workspace::Patterns,
};

/// `spec`, with every option that was given. `cwd` is what protected paths are relative to.
pub fn apply(
    mut spec: Spec,
    given: WorkerOptions,
    cwd: &Path,
    settings: &Settings,
) -> Result<Spec> {
    let worker = match given.worker {
        Some(worker) => worker,
        None if spec.worker.is_empty() => settings.worker.clone(),
        None => spec.worker.clone(),
    };
    // One worker's model means nothing to another.
    if worker != spec.worker {
        (spec.model, spec.model_source) = match &settings.model {
            Some(model) if worker == settings.worker => {
                (Some(model.clone()), ModelSource::ServerDefault)
            }
            _ => (None, ModelSource::WorkbuddyDefault),
        };
    }
    if spec.model_source == ModelSource::Unknown {
        spec.model_source = ModelSource::Inherited;
    }
    if let Some(model) = given.model {
        (spec.model, spec.model_source) = (Some(model), ModelSource::Request);
    }
    if let Some(patterns) = given.protected_paths {
        spec.protected_paths = protected_paths(cwd, patterns)?;
        if let Some(project) = &mut spec.project {
            project.protected_paths.clear();
        }
    }
    Ok(Spec {
        worker,
        sandbox: settings.sandbox || given.sandbox.unwrap_or(spec.sandbox),
        effort: given.effort.or(spec.effort).filter(|&effort| effort != Effort::Unknown),
        timeout_seconds: given.timeout_seconds.unwrap_or(spec.timeout_seconds),
        max_turns: given.max_turns.unwrap_or(spec.max_turns),
        max_review_rounds: given.max_review_rounds.unwrap_or(spec.max_review_rounds),
        stall_seconds: given.stall_seconds.or(spec.stall_seconds),
        budget: given.budget.or(spec.budget),
        wait_for_quota: given.wait_for_quota.unwrap_or(spec.wait_for_quota),
        check_timeout_seconds: given.check_timeout_seconds.unwrap_or(spec.check_timeout_seconds),
        max_fix_attempts: given.max_fix_attempts.unwrap_or(spec.max_fix_attempts),
        baseline: given.baseline.unwrap_or(spec.baseline),
        allow_old_failures: given.allow_old_failures.unwrap_or(spec.allow_old_failures),
        ..spec
    })
}

/// Refuses a task whose worker is missing or cannot keep to its caps, or whose sandbox could not
/// be enforced in `dir`.
pub fn require_runnable(
    spec: &Spec,
    dir: &Path,
    state: &StateDir,
    settings: &Settings,
) -> Result<()> {
    let worker = worker::named(&spec.worker, settings)?;
    abilities::require_cappable(spec, &*worker, settings)?;
    if spec.runner.is_none() {
        worker.locate(settings)?;
    }
    require_checkable(spec, dir, state, settings)
}

/// Only a runner itself can tell whether it has the sandbox.
pub fn require_checkable(
    spec: &Spec,
    dir: &Path,
    state: &StateDir,
    settings: &Settings,
) -> Result<()> {
    if let Some(runner) = &spec.runner {
        settings.runner_named(runner)?;
    } else if spec.sandbox {
        let worker = worker::named(&spec.worker, settings)?;
        environment::writable(settings, state.root(), dir, &*worker)?;
    }
    Ok(())
}

/// Hosts often give absolute paths, which as patterns would silently protect nothing.
fn protected_paths(cwd: &Path, mut patterns: Vec<String>) -> Result<Vec<String>> {
    let prefix = format!("{}/", cwd.display());
    for pattern in &mut patterns {
        if let Some(rest) = pattern.strip_prefix(&prefix) {
            *pattern = format!("/{rest}");
        }
    }
    Patterns::new("the protected paths", &patterns)?;
    Ok(patterns)
}

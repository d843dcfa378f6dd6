//! Holds a task against what its worker can do, before it starts.

use std::path::Path;

use crate::{
    config::Settings,
    domain::task::Spec,
    error::{Error, Result},
    llm,
    worker::{self, Abilities, Profile, ProjectFolders, Worker},
};

/// Refuses a cap that could not stop the worker in time.
pub fn require_cappable(spec: &Spec, worker: &dyn Worker, settings: &Settings) -> Result<()> {
    let Profile { title, abilities, .. } = worker.profile();
    if !spec.budget.is_unlimited() && !abilities.live_tokens {
        return Err(Error::invalid(
            format!("{title} does not report its tokens as it goes, so it cannot keep to a cap"),
            "Use another worker, or start a new task with no cap and limit its turns and its time.",
        ));
    }
    if spec.budget.max_cost_usd.is_none() || abilities.own_cost_cap {
        return Ok(());
    }
    match &spec.model {
        Some(model) if llm::price(model, settings)?.is_some() => Ok(()),
        Some(model) => Err(Error::invalid(
            format!("the price of `{model}` is not known, so its cost cannot be capped"),
            format!(
                "Give its `price` in {}, or start a new task with a cap on tokens only.",
                settings.config_dir.join("models.toml").display()
            ),
        )),
        None => Err(Error::invalid(
            format!("{title} reports no cost, and the price of its default model is not known"),
            "Name the model, or start a new task with a cap on tokens only.",
        )),
    }
}

/// What the worker cannot do anywhere, in sentences.
pub fn general_caveats(worker: &dyn Worker, is_planning: bool) -> Vec<String> {
    let Abilities { live_tokens, read_only, .. } = worker.profile().abilities;
    let mut caveats = Vec::new();
    if !live_tokens {
        caveats
            .push("The worker does not report all its tokens, so `usage` may be too low.".into());
    }
    if is_planning && !read_only {
        let caveat = "The worker cannot be kept from writing. It plans in a copy of the project.";
        caveats.push(caveat.into());
    }
    caveats
}

/// The same, and what it cannot do for a task in `cwd`.
pub fn caveats(spec: &Spec, cwd: &Path, settings: &Settings) -> Result<Vec<String>> {
    let worker = worker::named(&spec.worker, settings)?;
    let top = spec.project.as_ref().map_or(cwd, |project| project.top(cwd));
    let mut caveats = general_caveats(&*worker, false);
    if spec.sandbox && worker.state_dirs().is_empty() {
        let caveat = "In the sandbox the agent cannot write its own files, unless its `state` in \
                      config.toml names their folders.";
        caveats.push(caveat.into());
    }
    caveats.extend(worker.caveats(&ProjectFolders::new(cwd, top, top), settings));
    Ok(caveats)
}

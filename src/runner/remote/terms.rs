//! What the far side is told of a job, and of this machine's environment.

use std::{env, process::Command};

use crate::{
    config::{self, Runner, RunnerKind, Settings},
    domain::task::Spec,
    error::Result,
    id::JobId,
    jobs::environment::withhold_keys,
    runner::{
        Need,
        protocol::{Checkout, Terms},
    },
    worker::{self, Worker},
};

pub(super) fn of(need: &Need, runner: &Runner) -> Result<Terms> {
    let Need { supervisor, site, spec, owner, runs_worker } = need;
    let settings = &supervisor.settings;
    let spec = Spec { worktree: site.worktree().cloned(), ..(*spec).clone() };
    let mut terms = Terms { prefix: site.area().prefix, ..plain(spec, *owner, runner, settings) };
    if *runs_worker {
        let worker = worker::named(&terms.spec.worker, settings)?;
        terms.variables.extend(variables_of(&*worker, settings));
    }
    Ok(terms)
}

/// With no key.
pub(super) fn plain(spec: Spec, chain: JobId, runner: &Runner, settings: &Settings) -> Terms {
    // Only the names: it lets the far side's own keys through to the checks there.
    let passed = settings.get("WB_PASS_ENV").map(|names| ("WB_PASS_ENV".into(), names.into()));
    Terms {
        finding_checks: spec.finding_checks.clone(),
        chain,
        prefix: Default::default(),
        variables: Vec::from_iter(passed),
        agent: settings.agents.get(&spec.worker).cloned(),
        checkout: match (&runner.checkout, &runner.kind) {
            (Some(path), _) => Checkout::At(path.clone()),
            (None, RunnerKind::Ssh { .. }) => Checkout::None,
            (None, _) => Checkout::OfImage,
        },
        idle: runner.idle,
        spec,
    }
}

/// Those of its keys and settings that it would get here, apart from paths of this machine.
fn variables_of(worker: &(dyn Worker + 'static), settings: &Settings) -> Vec<(String, String)> {
    let mut here = Command::new("worker");
    withhold_keys(&mut here, settings, Some(worker));
    let mut own = worker.keys();
    // Without its address, a key would go to another provider than the one that it is for.
    let providers = own.iter().filter_map(|key| key.strip_suffix("_API_KEY"));
    let addresses =
        providers.flat_map(|it| [format!("{it}_BASE_URL"), format!("{it}_API_BASE_URL")]);
    own.extend(Vec::from_iter(addresses));
    own.extend(worker.profile().variables.iter().map(|&name| name.into()));

    let is_own = |name: &str| {
        own.iter()
            .any(|it| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start)))
            && !here.get_envs().any(|(withheld, _)| withheld == name)
    };
    let is_path = |value: &str| value.starts_with(['/', '~']) && config::expand(value).exists();
    let all = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.filter(|(name, value)| is_own(name) && !is_path(value) && !is_folder_setting(name))
        .collect()
}

/// Its folder may be yet to be made.
fn is_folder_setting(name: &str) -> bool {
    name.ends_with("_DIR") || name.ends_with("_HOME")
}

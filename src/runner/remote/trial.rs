//! Tries a runner as a task would use it, for `doctor`.

use std::time::Duration;

use super::{
    placing::{create, new_placement},
    removal::Remover,
    terms,
};
use crate::{
    config::Runner,
    domain::{placement::Address, task::Spec},
    error::{Code, Error, Result},
    id::JobId,
    os::stop::Stop,
    runner::{
        engines::{Engines, Wait},
        protocol::{Errand, Finding, Opened, Request},
        unless_stopped,
    },
    text,
};

/// An image may have to be fetched first.
const PATIENCE: Duration = Duration::from_secs(180);
/// If we are killed meanwhile, what we made is not to stay for a day.
const IDLE: Duration = Duration::from_secs(600);

/// For each of its hosts, or for its engine: what is there, or what is missing.
pub fn try_runner(name: &str, runner: &Runner, remover: Remover) -> Vec<Result<String>> {
    let engines = Engines { settings: remover.settings, stop: &Stop::default() };
    let runner = &Runner { idle: IDLE, ..runner.clone() };
    let addresses = match engines.addresses(runner) {
        Ok(addresses) => addresses,
        Err(error) => return vec![Err(error)],
    };
    let trial = Trial { name, runner, remover, engines };
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            addresses.into_iter().map(|address| scope.spawn(|| trial.run(address))).collect();
        let panicked = |_| Err(Error::internal("the trial of the runner panicked"));
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(panicked)).collect()
    })
}

struct Trial<'a> {
    name: &'a str,
    runner: &'a Runner,
    remover: Remover<'a>,
    engines: Engines<'a>,
}

impl Trial<'_> {
    fn run(&self, address: Address) -> Result<String> {
        let Self { name, runner, remover, engines } = *self;
        let (owner, settings) = (JobId::random(), remover.settings);
        let placement = new_placement(name, runner, owner, address, &owner.to_string());
        let wait = Wait { patience: PATIENCE, outlasts_setbacks: false, show: &mut drop };
        let connection = create(remover, engines, placement.clone(), runner, wait)?;
        let (worker, sandbox) = (settings.worker.clone(), settings.sandbox);
        let terms =
            terms::plain(Spec { worker, sandbox, ..Spec::default() }, owner, runner, settings);
        let opened = connection.begin::<Opened>(Errand::Serve(terms.into()));
        let findings = opened.and_then(|_| connection.call::<Vec<Finding>>(&Request::Examine));
        drop(connection);
        let removed = remover.remove(&placement, true);

        let place = match &placement.address {
            Address::Ssh { host } => host,
            Address::Container { engine } => engine,
            Address::Pod { context, .. } => context.as_deref().unwrap_or("the cluster"),
        };
        let (mut found, mut missing, mut fixes) = (Vec::new(), Vec::new(), Vec::new());
        for Finding { detail, fix } in unless_stopped(findings)?.into_iter().flatten().take(20) {
            let list = if fix.is_some() { &mut missing } else { &mut found };
            list.push(text::one_line(&detail, 600));
            fixes.extend(fix.map(|fix| text::one_line(&fix, 600)));
        }
        if !missing.is_empty() {
            let message = format!("on {place}, {}", missing.join("; "));
            return Err(Code::Unavailable.error(message, fixes.join(" ")));
        }
        removed.map(|()| format!("{place} has {}", found.join(", ")))
    }
}

//! This program on a runner. [`serve`] is the far end of one link, and [`hold`] keeps a container
//! or a pod there between links. Neither has a database: the record is on the other side.

mod examine;
mod guest;
mod home;
mod relay;
mod transfer;
mod worktree;

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use guest::Guest;
use home::Home;
use serde::Serialize;

use super::{
    Halt,
    link::{
        Link, Loss, Side, TICK,
        frame::{Frame, GREETING},
    },
    protocol::{Errand, Hello, Purpose, Reply, VERSION},
};
use crate::{
    config::Settings,
    domain::job::Failure,
    error::{Error, Result},
    os::{daemon, search, stop::Stop},
    worker,
};

/// Serves the link on stdin and stdout until it ends, and then stops all that it has started.
pub fn serve() -> Result<()> {
    let Purpose { placement, project, silence, errand } = greet().map_err(Error::internal)?;
    daemon::lead_session();
    daemon::use_usual_umask();
    let variables = match &errand {
        Errand::Serve(terms) => &terms.variables[..],
        Errand::Remove { .. } => &[],
    };
    // Before the link starts its threads.
    let settings = take_on(variables);
    daemon::adopt_orphans().map_err(Error::internal)?;
    // The other side can request only `stop`, which ends the work in hand but not the link.
    let signalled = Stop::on_signals().map_err(Error::internal)?;
    let stop = Stop::on_signals().map_err(Error::internal)?;
    let link = Link::open(Side::Far, io::stdin(), io::stdout(), silence, stop.clone());

    let home = Home::of(&project, placement);
    let last_word = match errand {
        Errand::Remove { with_objects } => home.and_then(|home| home.remove(with_objects)),
        Errand::Serve(terms) => home.and_then(|home| {
            let guest = Guest::arrive(home, *terms, settings?, &link, &stop)?;
            guest.serve(&signalled);
            Ok(())
        }),
    };
    // The other side closes the link once it has read this.
    if !signalled.is_requested() && reply(&link, last_word.map_err(Halt::from)).is_ok() {
        while !signalled.is_requested() && link.receive::<serde_json::Value>(TICK).is_ok() {}
    }
    Home::tidy()
}

/// Keeps running until no job has been here for `idle`, or until it is told to stop.
pub fn hold(idle: Duration) -> Result<()> {
    let (stop, began) = (Stop::on_signals().map_err(Error::internal)?, Instant::now());
    while stop.sleep(Duration::from_secs(1)) {
        daemon::reap_orphans();
        // A folder that cannot be used is for the link to report.
        let _ = Home::tidy();
        if began.elapsed() > idle && !Home::has_any_placement() {
            break;
        }
    }
    Ok(())
}

fn greet() -> io::Result<Purpose> {
    let hello = serde_json::to_vec(&Hello { version: VERSION.into() })?;
    io::stdout().write_all(GREETING)?;
    Frame::Message(hello).write_to(&mut io::stdout())?;
    loop {
        if let Frame::Message(json) = Frame::read_from(&mut io::stdin())? {
            return Ok(serde_json::from_slice(&json)?);
        }
    }
}

/// Gives this process the environment that a supervisor has: the worker's `variables`, over this
/// machine's own settings.
fn take_on(variables: &[(String, String)]) -> Result<Settings> {
    daemon::set_variables(variables.iter().cloned());
    let settings = Settings::load(Vec::new(), worker::NAMES)?;
    daemon::set_variables(settings.variables());
    daemon::set_variables([("PATH", search::full_path(&settings.shell_path))]);
    Ok(settings)
}

/// The last reply to a request.
fn reply(link: &Link, result: Result<impl Serialize, Halt>) -> Result<(), Loss> {
    let done = result.and_then(|value| Ok(serde_json::to_value(value).map_err(Error::from)?));
    link.send(&match done {
        Ok(value) => Reply::Done(value),
        Err(Halt::Stopped | Halt::Lost(_)) => Reply::Stopped,
        Err(
            Halt::Failed(Failure { message, hint, .. }) | Halt::Error(Error { message, hint, .. }),
        ) => Reply::Failed { message, hint: hint.to_string() },
    })
}

impl From<Loss> for Halt {
    fn from(Loss(how): Loss) -> Self {
        Self::Lost(how)
    }
}

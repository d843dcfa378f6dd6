//! Our end of a link to one placement.

use std::{
    cell::{Cell, OnceCell, RefCell},
    path::PathBuf,
    time::{Duration, Instant},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    domain::{
        job::FailureKind,
        placement::{Address, Placement},
    },
    error::{Code, Error, Result},
    os::{peer::Peer, stop::Stop},
    runner::{
        Halt,
        engines::Engines,
        link::{Link, Loss, Side, TICK},
        protocol::{Errand, Hello, Purpose, Reply, VERSION},
    },
    text,
};

/// How long the far side has, after a stop, to end its work and send what has changed.
const WIND_DOWN: Duration = Duration::from_secs(20);

pub(super) struct Connection<'a> {
    engines: Engines<'a>,
    pub placement: Placement,
    silence: Duration,
    /// Before the peer, which exits once this has been dropped.
    link: Link,
    peer: RefCell<Peer>,
    stopped_at: Cell<Option<Instant>>,
    /// Why the link was lost. A cluster soon forgets that.
    cause: OnceCell<String>,
}

impl<'a> Connection<'a> {
    /// Nothing is sent until the far side has shown itself to be of our version. If it is not, the
    /// error is an `InvalidState`.
    pub fn dial(engines: Engines<'a>, placement: Placement, silence: Duration) -> Result<Self> {
        let place = placement.describe();
        let (peer, stdin, stdout) = Peer::start(engines.dial(&placement)?).map_err(|error| {
            Code::Unavailable.error(format!("cannot reach {place}: {error}"), "Try again.")
        })?;
        let link = Link::open(Side::Near, stdout, stdin, silence, Stop::default());
        let (peer, stopped_at, cause) = (peer.into(), Cell::new(None), OnceCell::new());
        let connection = Self { engines, placement, silence, link, peer, stopped_at, cause };
        let Hello { version } = connection.hello().map_err(|loss| connection.unreached(&loss))?;
        if version != VERSION {
            let version = text::one_line(&version, 40);
            return Err(Code::InvalidState.error(
                format!("{place} has workbuddy-mcp {version}, and this is {VERSION}"),
                format!("Install {VERSION} there."),
            ));
        }
        Ok(connection)
    }

    fn hello(&self) -> Result<Hello, Loss> {
        while !self.engines.stop.is_requested() {
            if let Some(hello) = self.link.receive(TICK)? {
                return Ok(hello);
            }
        }
        Err(self.link.give_up(&"the job was stopped"))
    }

    fn unreached(&self, Loss(how): &Loss) -> Error {
        let (place, said) = (self.placement.describe(), self.last_words());
        let install =
            format!("Install workbuddy-mcp {VERSION} there, on the PATH or in ~/.cargo/bin.");
        let (problem, hint) = match &self.placement.address {
            _ if said.contains("unrecognized subcommand") => {
                (format!("{place} has a workbuddy-mcp from before there were runners"), install)
            }
            _ if said.contains("workbuddy-mcp: ") && said.ends_with("not found") => {
                (format!("{place} has no workbuddy-mcp"), install)
            }
            address => {
                let cause = if said.is_empty() { format!("the link {how}") } else { said };
                let hint = match address {
                    Address::Ssh { host } => {
                        format!("Make `ssh {host} workbuddy-mcp --version` work with no prompt.")
                    }
                    _ => format!("Check that workbuddy-mcp {VERSION} runs in the image."),
                };
                (format!("cannot reach {place}: {cause}"), hint)
            }
        };
        Code::Unavailable.error(problem, hint)
    }

    /// The first thing to be said.
    pub fn begin<T: DeserializeOwned>(&self, errand: Errand) -> Result<T, Halt> {
        let Placement { id, project, .. } = &self.placement;
        let (placement, project, silence) = (*id, project.clone(), self.silence);
        self.call(&Purpose { placement, project, silence, errand })
    }

    /// For a request that gets a single reply.
    pub fn call<T: DeserializeOwned>(&self, request: &impl Serialize) -> Result<T, Halt> {
        self.send(request)?;
        self.single_answer()
    }

    pub fn single_answer<T: DeserializeOwned>(&self) -> Result<T, Halt> {
        self.answer(|reply| reply.map_or(Ok(()), |_| Err(self.out_of_turn())))
    }

    pub fn send(&self, message: &impl Serialize) -> Result<(), Halt> {
        self.link.send(message).map_err(|loss| self.lost(&loss))
    }

    pub fn write_files(&self, files: impl IntoIterator<Item = (PathBuf, u64)>) -> Result<(), Halt> {
        for (path, size) in files {
            let sent = self.link.send_file(&path, size, || self.engines.stop.is_requested());
            sent.map_err(|loss| self.lost(&loss))?;
        }
        Ok(())
    }

    pub fn read_files(&self, files: Vec<(PathBuf, u64)>) -> Result<(), Halt> {
        for (path, size) in files {
            let received = self.link.receive_file(&path, size, || self.is_overdue());
            received.map_err(|loss| self.lost(&loss))?;
        }
        Ok(())
    }

    /// Waits for the last reply to a request. `attend` gets the others, and `None` at each tick.
    pub fn answer<T: DeserializeOwned>(
        &self,
        mut attend: impl FnMut(Option<Reply>) -> Result<(), Halt>,
    ) -> Result<T, Halt> {
        loop {
            match self.next().map_err(|loss| self.lost(&loss))? {
                Some(Reply::Done(value)) => {
                    let read = serde_json::from_value(value);
                    return read.map_err(|error| self.lost(&self.link.misunderstand(&error)));
                }
                Some(Reply::Stopped) => return Err(self.cut_short()),
                Some(Reply::Failed { message, hint }) => return Err(self.failed(&message, &hint)),
                other => attend(other)?,
            }
        }
    }

    fn next(&self) -> Result<Option<Reply>, Loss> {
        if self.engines.stop.is_requested() && self.stopped_at.get().is_none() {
            self.stopped_at.set(Some(Instant::now()));
            self.link.ask_to_stop()?;
        }
        if self.is_overdue() {
            return Err(self.link.give_up(&"the job was stopped"));
        }
        self.link.receive(TICK)
    }

    fn is_overdue(&self) -> bool {
        self.stopped_at.get().is_some_and(|since| since.elapsed() > WIND_DOWN)
    }

    /// For work that ended early on the far side, though we may not have asked for that.
    fn cut_short(&self) -> Halt {
        if self.engines.stop.is_requested() {
            return Halt::Stopped;
        }
        self.lost(&self.link.give_up(&"the far side was told to stop"))
    }

    pub fn out_of_turn(&self) -> Halt {
        self.lost(&self.link.misunderstand(&"a reply came out of turn"))
    }

    /// Ends the link, since the files of a parcel that we will not take are on their way.
    pub fn refuse(&self, error: &Error) -> Halt {
        self.link.give_up(error);
        self.rejected(error)
    }

    /// For a parcel that has come whole, but could not be taken.
    pub fn rejected(&self, error: &Error) -> Halt {
        self.failed(&error.message, &error.hint.to_string())
    }

    fn failed(&self, message: &str, hint: &str) -> Halt {
        let clean = |text| self.engines.settings.secrets.redact(text::head(text, 2000));
        let message = format!("on {}, {}", self.placement.describe(), clean(message));
        Halt::Failed(
            FailureKind::Runner.failure(message, format!("On the runner: {}", clean(hint))),
        )
    }

    fn lost(&self, Loss(how): &Loss) -> Halt {
        if self.engines.stop.is_requested() {
            return Halt::Stopped;
        }
        Halt::Lost(self.cause.get_or_init(|| self.find_cause(how)).clone())
    }

    fn find_cause(&self, how: &str) -> String {
        let (place, said) = (self.placement.describe(), self.last_words());
        match self.engines.fate(&self.placement) {
            Ok(Some(fate)) => format!("{place} {fate}"),
            _ if said.is_empty() => format!("the link to {place} {how}"),
            _ => format!("the link to {place} {how}: {said}"),
        }
    }

    fn last_words(&self) -> String {
        let said = self.peer.borrow_mut().last_words();
        text::one_line(&self.engines.settings.secrets.redact(said), 600)
    }
}

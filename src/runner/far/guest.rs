//! One job's stay on a runner: carries out its requests with the runner that is this machine.

use std::{
    env,
    fs::File,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;

use super::{examine::examine, home::Home, relay::Relay, reply, worktree::FarWorktree};
use crate::{
    config::{self, Settings},
    domain::{
        delivery::{Carry, Worktree},
        evidence::Snapshot,
        job::{Job, Kind},
        task::{Spec, Task},
        test_results::CheckRun,
    },
    error::{Error, Result},
    evidence::{
        checks::{self, Shell},
        proof::{Findings, Subject},
    },
    jobs::{JobContext, Owner},
    os::{process::ProcessId, stop::Stop},
    project::Site,
    runner::{
        Halt, Here, Question, Runner, Turn, TurnEnd,
        link::{Link, Loss, TICK},
        protocol::{Checkout, Comparing, Opened, Reply, Request, Terms},
    },
};

/// A folder with one of these is a project.
const MANIFESTS: &[&str] =
    &["package.json", "pyproject.toml", "setup.py", "requirements.txt", "Cargo.toml", "go.mod"];

pub(super) struct Guest<'a> {
    pub home: Home,
    pub link: &'a Link,
    /// As the other side has it, but with this machine's paths.
    pub task: Task,
    settings: Settings,
    stop: &'a Stop,
    given_files: PathBuf,
    idle: Duration,
    ports: Option<(u16, File)>,
    _lock: File,
}

impl<'a> Guest<'a> {
    pub fn arrive(
        home: Home,
        terms: Terms,
        mut settings: Settings,
        link: &'a Link,
        stop: &'a Stop,
    ) -> Result<Self> {
        let lock = home.claim()?;
        // This machine's own table knows better where the program is.
        if let Some(agent) = terms.agent.clone() {
            settings.agents.entry(terms.spec.worker.clone()).or_insert(agent);
        }
        let (idle, given_files) = (terms.idle, home.given_files());
        home.keep_for(idle)?;
        let (task, ports) = (task_at(&home, terms)?, home.claim_ports()?);
        Ok(Self { home, link, task, settings, stop, given_files, idle, ports, _lock: lock })
    }

    /// Returns once the link has ended or this process is `signalled`, with nothing left running.
    pub fn serve(self, signalled: &Stop) {
        let mut worktree = FarWorktree::open(&self);
        let (has_bash, known) = (checks::has_bash(), self.home.known());
        let mut health =
            reply(self.link, Ok(Opened { is_ready: worktree.is_ready(), has_bash, known }));
        while health.is_ok() && !signalled.is_requested() {
            health = self.link.receive(TICK).and_then(|request| match request {
                Some(request) => self.carry_out(request, &mut worktree),
                None => Ok(()),
            });
        }
        self.home.sweep();
        // Without a new deadline it keeps that of its arrival.
        let _ = self.home.keep_for(self.idle);
    }

    fn carry_out(&self, request: Request, worktree: &mut FarWorktree) -> Result<(), Loss> {
        let link = self.link;
        match request {
            Request::Give(files) => reply(link, self.receive_given(files)),
            Request::Furnish(furnishings) => reply(link, worktree.furnish(furnishings)),
            Request::Update { since, parcel } => reply(link, worktree.update(&since, parcel)),
            Request::Keep(parcel) => {
                reply(link, self.receive_parcel(parcel, &Snapshot::default()).map(drop))
            }
            Request::Rescue => reply(link, worktree.send_ignored_work()),
            Request::Collect { since } => reply(link, worktree.collect(&since)),
            Request::IsTwoWay => reply(link, self.here().is_two_way()),
            Request::Work { turn, since } => reply(link, self.work(turn, since, worktree)),
            // Its worker has ended meanwhile.
            Request::Order(_) => Ok(()),
            Request::Check(script) => reply(link, self.check(&script, worktree)),
            Request::Compare(comparing) => reply(link, self.compare(*comparing, worktree)),
            Request::Examine => reply(link, Ok(examine(&self.task.spec, &self.settings))),
        }
    }

    fn work(
        &self,
        turn: Turn,
        since: Snapshot,
        worktree: &mut FarWorktree,
    ) -> Result<TurnEnd, Halt> {
        worktree.begin_work()?;
        let mut relay = Relay::new(self.link, self.stop, worktree, since);
        let end = self.here().work(turn, &mut relay)?;
        if self.stop.is_requested() { Err(Halt::Stopped) } else { Ok(end) }
    }

    fn check(&self, script: &str, worktree: &mut FarWorktree) -> Result<CheckRun, Halt> {
        worktree.begin_checks()?;
        self.here().check(script, self.home.files.check_log(0, 0))
    }

    /// The change is the record's. What lies around it, only this side knows.
    fn compare(&self, comparing: Comparing, worktree: &mut FarWorktree) -> Result<Findings, Halt> {
        let Comparing { change, trusts_cache, runs, earlier } = comparing;
        let own = Subject::of_task(&self.task, worktree.report()?);
        let subject = change.zip(own).map(|(change, own)| Subject {
            base: change.base,
            work: Snapshot { tree: change.work, ..own.work.clone() },
            has_unrecorded_work: change.has_unrecorded_work || own.has_unrecorded_work,
            warnings: [change.warnings, own.warnings.clone()].concat(),
            ..own
        });
        self.here().compare(Question { subject, trusts_cache }, &runs, earlier)
    }

    pub fn here(&self) -> Here<'_> {
        let Home { id, state, files } = &self.home;
        let Self { settings, stop, task, .. } = self;
        let given_files = Some(&*self.given_files);
        let job = JobContext { id: *id, settings, state, files, stop, given_files, owner: self };
        Here::new(Shell { job, site: Site::of(task), spec: &task.spec })
    }
}

impl Owner for Guest<'_> {
    fn first_port(&self) -> Result<Option<u16>> {
        Ok(self.ports.as_ref().map(|(first, _)| *first))
    }

    fn record_child(&self, child: &ProcessId) {
        self.home.record_child(child);
    }

    /// If the link has gone, the command is being stopped anyway.
    fn logged(&self, log: &Path, text: &str) {
        if !text.is_empty() && log != self.home.files.scratch_log() {
            let _ = self.link.send(&Reply::Log(text.into()));
        }
    }
}

fn task_at(home: &Home, terms: Terms) -> Result<Task> {
    let Terms { spec, finding_checks, chain, prefix, checkout, .. } = terms;
    let repository = find_checkout(&checkout)?.unwrap_or(home.given_files());
    let cwd: PathBuf = repository.iter().chain(&prefix).collect();
    let (commit, setup) = spec.worktree.clone().map(|it| (it.commit, it.setup)).unwrap_or_default();
    let (root, carry) = (home.worktree(), Carry::default());
    let worktree = Worktree { repository, root, branch: None, commit, carry, setup };
    let job = Job::queued(home.id, Kind::Task, Some(worktree.dir_for(&cwd)), Timestamp::now());
    Ok(Task::unrecorded(job, cwd, chain, Spec { worktree: Some(worktree), finding_checks, ..spec }))
}

fn find_checkout(checkout: &Checkout) -> Result<Option<PathBuf>> {
    match checkout {
        Checkout::None => Ok(None),
        Checkout::At(path) => match config::expand(path).canonicalize() {
            Ok(real) if real.is_dir() => Ok(Some(real)),
            _ => Err(Error::invalid(
                format!("the runner's `checkout`, {path}, is not a folder"),
                "Put a checkout of the project there, or take that setting out.",
            )),
        },
        Checkout::OfImage => Ok(env::current_dir().ok().filter(|dir| {
            dir.parent().is_some() && MANIFESTS.iter().any(|name| dir.join(name).is_file())
        })),
    }
}

//! A runner on the other side of a link.

mod connection;
mod furnishing;
mod mirror;
mod placing;
mod removal;
mod rescue;
mod terms;
mod trial;

use std::{fs::File, path::PathBuf, time::Duration};

use connection::Connection;
use jiff::Timestamp;
use mirror::Mirror;
pub use mirror::incoming_journal;
use placing::{Placed, Placing};
pub use removal::Remover;
pub use rescue::rescue_ignored_work;
use serde::de::DeserializeOwned;
pub use trial::try_runner;

use super::{
    Halt, Listener, Need, News, Question, Runner, Turn, TurnEnd,
    protocol::{Change, Comparing, Reply, Request},
};
use crate::{
    domain::{
        evidence::{CheckResult, LISTED, Snapshot},
        job::FailureKind,
        placement::{OnRunner, SeenThere},
        task::{Report, Warning, WarningKind},
        test_results::CheckRun,
    },
    error::{Error, Result},
    evidence::{checks::TAIL, proof::Findings},
    jobs::log::{CHECK_CAP, CappedLog},
    text::{self, redact::Secrets},
};

pub(super) struct Remote<'a> {
    need: Need<'a>,
    connection: Connection<'a>,
    mirror: Mirror<'a>,
    has_bash: bool,
    has_given_files: bool,
    idle: Duration,
    _slot: Option<File>,
}

impl<'a> Remote<'a> {
    pub fn open(
        name: &str,
        need: Need<'a>,
        report: &mut Report,
        show: &mut dyn FnMut(&Report),
    ) -> Result<Self, Halt> {
        let supervisor = need.supervisor;
        let failed = |error| {
            if supervisor.stop.is_requested() {
                return Halt::Stopped;
            }
            Halt::Failed(FailureKind::Runner.caused_by(error))
        };
        let runner = supervisor.settings.runner_named(name).map_err(failed)?;
        let worktree =
            need.site.worktree().ok_or_else(|| Error::internal("there is no worktree"))?;
        let show = &mut |reason: String| {
            let waiting = &mut report.runner.get_or_insert_default().waiting;
            if waiting.replace(reason.clone()) != Some(reason) {
                show(report);
            }
        };
        let placed = Placing { name, runner, need: &need, show }.place();
        report.runner.get_or_insert_default().waiting = None;
        let (Placed { connection, opened, slot }, why_anew) = placed.map_err(failed)?;

        let placement = connection.placement.clone();
        let on_runner = report.runner.get_or_insert_default();
        (on_runner.placement, on_runner.place) = (Some(placement.id), Some(placement.place()));
        if let Some(why) = why_anew {
            let message = format!(
                "It began anew on {}, from the last files that came back: {why}.",
                placement.describe()
            );
            report.warn(WarningKind::RunnerReplaced, message);
        }
        let mirror = Mirror::new(&supervisor.store, worktree.clone(), placement, opened.known)?;
        let (has_bash, idle) = (opened.has_bash, runner.idle);
        Ok(Self { need, connection, mirror, has_bash, has_given_files: false, idle, _slot: slot })
    }

    fn secrets(&self) -> &'a Secrets {
        &self.need.supervisor.settings.secrets
    }

    fn answer_with_log<T: DeserializeOwned>(&self, path: PathBuf) -> Result<T, Halt> {
        let mut log = None;
        let answer = self.connection.answer(|reply| match reply {
            Some(Reply::Log(text)) => {
                let log = log.get_or_insert_with(|| CappedLog::create(path.clone(), CHECK_CAP));
                log.write(&self.secrets().redact(text));
                Ok(())
            }
            Some(_) => Err(self.connection.out_of_turn()),
            None => Ok(()),
        });
        log.map(CappedLog::close);
        answer
    }

    /// The far side does not know all our keys, and may send more than a record is to hold.
    fn cleaned(&self, result: CheckResult, script: &str) -> CheckResult {
        let output_tail = text::tail(&self.secrets().redact(result.output_tail), TAIL);
        CheckResult { command: script.into(), output_tail, ..result }
    }

    fn cleaned_warnings(&self, warnings: Vec<Warning>) -> Vec<Warning> {
        let clean = |Warning { kind, message }| Warning {
            kind,
            message: text::head(&self.secrets().redact(message), 4000),
        };
        warnings.into_iter().take(50).map(clean).collect()
    }

    fn shared(&self) -> Result<Snapshot> {
        self.mirror.shared().cloned().ok_or_else(|| Error::internal("the runner has no worktree"))
    }

    fn warn_of_conflicts(&self, report: &mut Report) {
        if !self.mirror.conflicts.is_empty() {
            let lead = "These were changed both here and on the runner, and hold both sides or \
                        have the other in .workbuddy-conflicts";
            let names = self.need.site.area().names(self.mirror.conflicts.iter().take(LISTED));
            report.warn_of(WarningKind::RunnerConflict, lead, &names);
        }
    }
}

impl Runner for Remote<'_> {
    fn furnish(
        &mut self,
        make: &dyn Fn() -> Result<()>,
        report: &mut Report,
    ) -> Result<Option<CheckResult>, Halt> {
        make().map_err(|error| Halt::after(error, &self.need.supervisor.stop))?;
        let setup = self.furnish_first(report)?;
        if setup.is_some() {
            self.collect_files(report)?;
        }
        Ok(setup)
    }

    fn send_files(&mut self, report: &mut Report) -> Result<(), Halt> {
        if !self.has_given_files {
            self.give_files(report)?;
        }
        match self.mirror.shared().cloned() {
            Some(shared) => self.mirror.send_changes(&self.connection, shared)?,
            None => self.furnish_again(report)?,
        }
        self.warn_of_conflicts(report);
        Ok(())
    }

    fn collect_files(&mut self, report: &mut Report) -> Result<(), Halt> {
        let since = self.shared()?;
        let Self { connection, mirror, .. } = self;
        connection.send(&Request::Collect { since })?;
        let mut parcel = None;
        let seen = connection.answer::<SeenThere>(|reply| match reply {
            Some(Reply::Parcel(label)) if parcel.is_none() => {
                mirror.receive(connection, label).map(|received| parcel = Some(received))
            }
            Some(_) => Err(connection.out_of_turn()),
            None => Ok(()),
        })?;
        if let Some(parcel) = parcel {
            mirror.merge(parcel).map_err(|error| connection.rejected(&error))?;
        }
        let changed = seen.protected_changes.iter().take(LISTED);
        report.runner.get_or_insert_with(OnRunner::default).seen = SeenThere {
            protected_changes: changed.map(|path| text::head(path, 4096)).collect(),
            has_ignored_work: seen.has_ignored_work,
            warnings: self.cleaned_warnings(seen.warnings),
        };
        self.warn_of_conflicts(report);
        Ok(())
    }

    fn is_two_way(&mut self) -> Result<bool, Halt> {
        self.connection.call(&Request::IsTwoWay)
    }

    fn work(&mut self, turn: Turn, listener: &mut dyn Listener) -> Result<TurnEnd, Halt> {
        let (since, secrets) = (self.shared()?, self.secrets());
        let Self { connection, mirror, .. } = self;
        connection.send(&Request::Work { turn, since })?;
        connection.answer(|reply| {
            match reply {
                Some(Reply::News(News::Event(event))) => {
                    listener.hear(News::Event(event.redacted(secrets)));
                }
                Some(Reply::News(News::Log(stream, text))) => {
                    listener.hear(News::Log(stream, secrets.redact(text)));
                }
                Some(Reply::News(news)) => listener.hear(news),
                Some(Reply::Parcel(label)) => {
                    // The worker may yet mend it. If not, the last parcel is refused too.
                    if let Err(error) = mirror.merge(mirror.receive(connection, label)?) {
                        tracing::warn!(?error, "cannot take the work so far");
                    }
                }
                Some(_) => return Err(connection.out_of_turn()),
                None => {}
            }
            let mut orders = listener.orders().into_iter();
            orders.try_for_each(|order| connection.send(&Request::Order(order)))
        })
    }

    fn check(&mut self, script: &str, log: PathBuf) -> Result<CheckRun, Halt> {
        self.connection.send(&Request::Check(script.into()))?;
        let run: CheckRun = self.answer_with_log(log)?;
        Ok(CheckRun { result: self.cleaned(run.result, script), ..run })
    }

    fn compare(
        &mut self,
        Question { subject, trusts_cache }: Question,
        runs: &[CheckRun],
        earlier: Option<Findings>,
    ) -> Result<Findings, Halt> {
        let change = subject.map(|subject| Change {
            base: subject.base,
            work: subject.work.tree,
            has_unrecorded_work: subject.has_unrecorded_work,
            warnings: subject.warnings,
        });
        for tree in change.iter().flat_map(|change| [&change.base, &change.work]) {
            self.mirror.send_tree(&self.connection, tree)?;
        }
        let comparing = Comparing { change, trusts_cache, runs: runs.into(), earlier };
        self.connection.call(&Request::Compare(comparing.into()))
    }

    fn has_bash(&self) -> bool {
        self.has_bash
    }
}

impl Drop for Remote<'_> {
    /// The far side, too, counts its deadline from the end of the link.
    fn drop(&mut self) {
        self.mirror.placement.expires_at = Timestamp::now() + self.idle;
        if let Err(error) = self.mirror.set_state(self.mirror.placement.state.clone()) {
            tracing::warn!(?error, "cannot record the placement's deadline");
        }
    }
}

//! A runner's copy of the worktree: what comes to it, and what goes back.
//!
//! It is recorded just as the other side records its own, since only here can anyone see what is
//! done to the files that git ignores.

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{guest::Guest, home};
use crate::{
    domain::{
        evidence::{Candidate, Snapshot},
        history::{Attempt, AttemptEnd, History},
        placement::SeenThere,
        task::{Report, WarningKind},
    },
    error::{Code, Error, IoContext, Result},
    evidence::changes::ChangeRecorder,
    os::clock,
    runner::{
        Halt, Runner,
        protocol::{Furnished, Furnishings, GivenFile, Reply},
    },
    workspace::{Incoming, Journal, Label, Snapshots, Unpacked, is_plain_path, worktree::Replica},
};

/// Those that the other side cannot work out from the files that it gets.
const ONLY_SEEN_HERE: &[WarningKind] = &[
    WarningKind::IgnoredFiles,
    WarningKind::DependenciesChanged,
    WarningKind::StaleBuild,
    WarningKind::StaleDependencies,
    WarningKind::RepositoryChanged,
    WarningKind::SnapshotIncomplete,
];

/// What outlasts a link.
#[derive(Default, Serialize, Deserialize)]
struct Notes {
    /// Its `worktree_ready` is set once there is one to go on with.
    report: Report,
    /// Who has been at work since the last snapshot.
    writer: Option<Writer>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Writer {
    Worker { since: Timestamp },
    Checks { since: Timestamp },
}

pub(super) struct FarWorktree<'a> {
    guest: &'a Guest<'a>,
    root: PathBuf,
    notes: Notes,
}

impl<'a> FarWorktree<'a> {
    pub fn open(guest: &'a Guest<'a>) -> Self {
        let notes = home::read(&guest.home.files.dir.join("notes")).unwrap_or_default();
        Self { guest, root: guest.home.worktree(), notes }
    }

    pub fn is_ready(&self) -> bool {
        self.notes.report.worktree_ready && self.root.is_dir() && self.journal().roll_back().is_ok()
    }

    pub fn report(&self) -> &Report {
        &self.notes.report
    }

    pub fn furnish(&mut self, furnishings: Furnishings) -> Result<Furnished, Halt> {
        let Furnishings { parcel, given, excludes, is_replacement } = furnishings;
        let (snapshots, parcel) = self.receive(parcel)?;
        self.receive_given(&given)?;
        self.notes = Notes::default();
        self.save()?;
        let parcel = &self.unpack(&snapshots, parcel, &Snapshot::default())?;

        let (replica, dir) =
            (Replica { root: &self.root, parcel, excludes: &excludes }, self.guest.task.dir());
        let make = || {
            replica.create(&snapshots, &self.journal())?;
            fs::create_dir_all(dir).cannot("create", dir)
        };
        let mut report = Report::default();
        let setup = self.guest.here().furnish(&make, &mut report)?;
        if is_replacement && setup.is_some() {
            // It would pass for the worker's work.
            let now = snapshots.take(&self.root, Some(&parcel.snapshot))?.snapshot;
            snapshots.merge_parcel(parcel, &now, &self.root, &self.journal())?;
            report.warnings.retain(|warning| warning.kind != WarningKind::SetupChangedFiles);
        }
        let warnings = report.warnings.clone();
        self.recorder().before_worker(&mut report, Ok(Vec::new()), true);
        self.notes.report = Report { worktree_ready: true, ..report };
        self.save()?;
        Ok(Furnished { setup, warnings })
    }

    /// Returns the files that had been changed here too.
    pub fn update(&mut self, since: &Snapshot, parcel: Label) -> Result<Vec<PathBuf>, Halt> {
        let (snapshots, parcel) = self.receive(parcel)?;
        let parcel = self.unpack(&snapshots, parcel, since)?;
        if self.notes.writer.is_some() {
            self.record()?;
        }
        let conflicts = snapshots.merge_parcel(&parcel, since, &self.root, &self.journal())?;
        self.record()?;
        Ok(conflicts)
    }

    pub fn keep(&self, parcel: Label) -> Result<(), Halt> {
        let (snapshots, parcel) = self.receive(parcel)?;
        Ok(self.unpack(&snapshots, parcel, &Snapshot::default()).map(drop)?)
    }

    pub fn collect(&mut self, since: &Snapshot) -> Result<SeenThere, Halt> {
        self.record()?;
        let (snapshots, report) = (self.snapshots()?, &self.notes.report);
        let trees = report.evidence.current_trees().ok_or_else(|| unrecorded(report))?;
        if snapshots.has_news(&trees.latest, since)? {
            self.send(&snapshots, &trees.latest, since)?;
        }

        // The other side judges the files that it has, against the start of the whole chain.
        let (area, mut protected_changes) =
            (self.guest.task.area(), report.evidence.protected_changes.clone());
        if !protected_changes.is_empty() {
            let sent = snapshots.without_unignored(trees.latest.clone())?;
            let change = Candidate { base: trees.start_of_chain(), work: sent };
            let recorded = area.names(snapshots.paths_of(&change)?);
            protected_changes.retain(|name| !recorded.contains(name));
        }
        let mut warnings = report.warnings.clone();
        warnings.retain(|warning| ONLY_SEEN_HERE.contains(&warning.kind));
        Ok(SeenThere {
            protected_changes,
            has_ignored_work: report.has_unrecorded_work(),
            warnings,
        })
    }

    /// Sends the work so far, unless a large file may be half written. Returns what it sent.
    pub fn send_checkpoint(&self, since: &Snapshot) -> Result<Option<Snapshot>, Halt> {
        let (snapshots, trees) = (self.snapshots()?, self.notes.report.evidence.trees.as_ref());
        let now = snapshots.take(&self.root, trees.map(|trees| &trees.latest))?.snapshot;
        if now.tree == since.tree || snapshots.has_large_news(&now, since)? {
            return Ok(None);
        }
        self.send(&snapshots, &now, since).map(Some)
    }

    pub fn begin_work(&mut self) -> Result<()> {
        match self.notes.writer {
            Some(Writer::Worker { .. }) => return Ok(()),
            Some(Writer::Checks { .. }) => self.record()?,
            None => {}
        }
        self.notes.writer = Some(Writer::Worker { since: clock::boundary() });
        self.save()
    }

    pub fn begin_checks(&mut self) -> Result<()> {
        if self.notes.writer.is_none() {
            self.notes.writer = Some(Writer::Checks { since: clock::boundary() });
            self.save()?;
        }
        Ok(())
    }

    /// Takes a snapshot, and puts what has changed down to whoever was at work.
    fn record(&mut self) -> Result<()> {
        let (recorder, mut attempt) = (self.recorder(), Attempt::default());
        let writer = self.notes.writer;
        match writer {
            Some(Writer::Worker { since }) => attempt.started_at = Some(since),
            Some(Writer::Checks { since }) => {
                attempt.end = Some(AttemptEnd { at: Some(since), ..AttemptEnd::default() });
            }
            None => {}
        }
        let history = History { attempts: vec![attempt], ..History::default() };
        let report = &mut self.notes.report;
        if report.evidence.trees.is_none() {
            recorder.before_worker(report, Ok(Vec::new()), true);
        }
        if matches!(writer, Some(Writer::Checks { .. })) {
            recorder.after_checks(report, &history);
        } else {
            recorder.after_worker(report, &history);
        }
        if report.evidence.changes.is_some() {
            self.notes.writer = None;
        }
        self.save()
    }

    fn send(
        &self,
        snapshots: &Snapshots,
        now: &Snapshot,
        since: &Snapshot,
    ) -> Result<Snapshot, Halt> {
        let (parcel, link) = (snapshots.pack(&self.root, now, since, &[])?, self.guest.link);
        self.guest.home.add_known(&now.tree)?;
        let files = parcel.files();
        link.send(&Reply::Parcel(parcel.label))?;
        for (path, size) in files {
            link.send_file(&path, size, || false)?;
        }
        Ok(parcel.snapshot)
    }

    /// If the files that follow cannot be taken, the link ends, but only after the reply.
    fn receive(&self, label: Label) -> Result<(Snapshots, Incoming), Halt> {
        let snapshots = self.snapshots()?;
        let parcel = snapshots.expect(label)?;
        for (path, size) in parcel.files() {
            self.guest.link.receive_file(&path, size, || false)?;
        }
        Ok((snapshots, parcel))
    }

    fn unpack(
        &self,
        snapshots: &Snapshots,
        parcel: Incoming,
        since: &Snapshot,
    ) -> Result<Unpacked> {
        let parcel = snapshots.unpack(parcel, since)?;
        self.guest.home.add_known(&parcel.snapshot.tree)?;
        Ok(parcel)
    }

    fn receive_given(&self, files: &[GivenFile]) -> Result<(), Halt> {
        self.guest.home.clear_given_files()?;
        for GivenFile { path, size, mode } in files {
            if !is_plain_path(path) {
                return Err(Error::internal("a given file lies outside the project").into());
            }
            let path = self.guest.home.given_files().join(path);
            fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).cannot("create", &path)?;
            self.guest.link.receive_file(&path, *size, || false)?;
            mode.apply_to(&path).cannot("write", &path)?;
        }
        Ok(())
    }

    fn recorder(&self) -> ChangeRecorder<'a> {
        ChangeRecorder::new(&self.guest.home.state, &self.guest.task)
    }

    fn snapshots(&self) -> Result<Snapshots> {
        Snapshots::open(self.guest.home.state.root())
    }

    fn journal(&self) -> Journal {
        Journal::new(self.guest.home.files.journal(), &self.root)
    }

    fn save(&self) -> Result<()> {
        home::write(&self.guest.home.files.dir.join("notes"), &self.notes)
    }
}

/// The recorder leaves the cause in a warning.
fn unrecorded(report: &Report) -> Error {
    let warning = report.warnings.iter().find(|it| it.kind == WarningKind::SnapshotIncomplete);
    let cause = warning.map_or("", |warning| warning.message.trim_end_matches('.'));
    let hint = "The files are still there. Continue, and have the worker mend that.";
    Code::Unavailable.error(format!("the files cannot come back. {cause}"), hint)
}

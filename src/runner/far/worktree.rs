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
        evidence::{Candidate, Snapshot, Trees},
        history::{Attempt, AttemptEnd, History},
        placement::SeenThere,
        task::{Report, WarningKind},
    },
    error::{Code, Error, IoContext, Result},
    evidence::{changes::ChangeRecorder, given},
    id::TreeId,
    os::clock,
    runner::{
        Halt, Runner,
        protocol::{Furnished, Furnishings},
    },
    workspace::{Label, Snapshots, worktree::Replica},
};

/// Those that the other side cannot work out from the files that it gets.
const ONLY_SEEN_HERE: &[WarningKind] = &[
    WarningKind::IgnoredFiles,
    WarningKind::DependenciesChanged,
    WarningKind::StaleBuild,
    WarningKind::StaleDependencies,
    WarningKind::RepositoryChanged,
    WarningKind::PrivateFiles,
    WarningKind::SnapshotIncomplete,
];

const NOTES: &str = "notes";

/// What outlasts a link.
#[derive(Default, Serialize, Deserialize)]
struct Notes {
    /// Its `worktree_ready` is set once there is one to go on with.
    report: Report,
    /// The files as `setup` left them.
    first: TreeId,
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
        let notes = home::read(&guest.home.files.dir.join(NOTES)).unwrap_or_default();
        Self { guest, root: guest.home.worktree(), notes }
    }

    pub fn is_ready(&self) -> bool {
        let is_there = self.notes.report.worktree_ready && self.root.is_dir();
        is_there && self.guest.journal().roll_back().is_ok()
    }

    /// As things now stand.
    pub fn report(&mut self) -> Result<&Report> {
        if self.notes.writer.is_some() || self.notes.report.evidence.changes.is_none() {
            self.record()?;
        }
        Ok(&self.notes.report)
    }

    pub fn furnish(&mut self, furnishings: Furnishings) -> Result<Furnished, Halt> {
        let Furnishings { parcel, excludes, is_replacement } = furnishings;
        let (guest, root) = (self.guest, &self.root.clone());
        let parcel = &guest.receive_parcel(parcel, &Snapshot::default())?;
        self.notes = Notes::default();
        self.save()?;

        let has_setup = guest.task.spec.worktree.as_ref().is_some_and(|it| it.setup.is_some());
        let replica = Replica { root, parcel, excludes: &excludes, empties_submodules: has_setup };
        let (snapshots, dir) = (guest.snapshots()?, guest.task.dir());
        let make = || {
            replica.create(&snapshots, &guest.journal())?;
            fs::create_dir_all(dir).cannot("create", dir)
        };
        let mut report = Report::default();
        let setup = guest.here().furnish(&make, &mut report)?;
        if is_replacement && has_setup {
            // What it has changed would pass for the worker's work.
            let now = snapshots.take(root, Some(&parcel.snapshot))?.snapshot;
            snapshots.merge_parcel(parcel, &now, root, &guest.journal())?;
            report.withdraw(WarningKind::SetupChangedFiles);
        }
        let warnings = report.warnings.clone();
        self.recorder().before_worker(&mut report, Ok(Vec::new()), true);
        self.notes.first = report.evidence.trees.clone().unwrap_or_default().base;
        self.notes.report = Report { worktree_ready: true, ..report };
        self.save()?;
        Ok(Furnished { setup, warnings })
    }

    /// Returns the files that had been changed here too.
    pub fn update(&mut self, since: &Snapshot, parcel: Label) -> Result<Vec<PathBuf>, Halt> {
        let (parcel, snapshots) =
            (self.guest.receive_parcel(parcel, since)?, self.guest.snapshots()?);
        self.report()?;
        let conflicts =
            snapshots.merge_parcel(&parcel, since, &self.root, &self.guest.journal())?;
        // A file that our snapshots did not cover would go back as a deletion.
        if let Some(Trees { latest, after, total, without_litter, .. }) =
            &mut self.notes.report.evidence.trees
        {
            for tree in [&mut latest.tree, after, total].into_iter().chain(without_litter) {
                *tree = snapshots.graft(tree, &since.tree, &parcel.snapshot.tree)?;
            }
        }
        self.record()?;
        Ok(conflicts)
    }

    pub fn collect(&mut self, since: &Snapshot) -> Result<SeenThere, Halt> {
        self.record()?;
        let (snapshots, report) = (self.guest.snapshots()?, &self.notes.report);
        let trees = report.evidence.current_trees().ok_or_else(|| unrecorded(report))?;
        let now = self.for_sending(&snapshots, trees, trees.latest.clone())?;
        if snapshots.has_news(&now, since)? {
            self.guest.send_parcel(&now, since)?;
        }

        // The other side judges the files that it gets, against the start of the whole chain.
        let mut protected_changes = report.evidence.protected_changes.clone();
        if !protected_changes.is_empty() {
            let sent =
                snapshots.paths_of(&Candidate { base: trees.start_of_chain(), work: now })?;
            let sent = self.guest.task.area().names(sent);
            protected_changes.retain(|name| !sent.contains(name));
        }
        let mut warnings = report.warnings.clone();
        warnings.retain(|warning| ONLY_SEEN_HERE.contains(&warning.kind));
        let has_ignored_work = report.has_unrecorded_work();
        Ok(SeenThere { protected_changes, has_ignored_work, warnings })
    }

    /// Sends the work so far, unless a large file may be half written. Returns what it sent.
    pub fn send_checkpoint(&self, since: &Snapshot) -> Result<Option<Snapshot>, Halt> {
        let Some(trees) = &self.notes.report.evidence.trees else { return Ok(None) };
        let snapshots = self.guest.snapshots()?;
        let now = snapshots.take(&self.root, Some(&trees.latest))?.snapshot;
        let now = self.for_sending(&snapshots, trees, now)?;
        if now.tree == since.tree || snapshots.has_large_news(&now, since)? {
            return Ok(None);
        }
        self.guest.send_parcel(&now, since).map(Some)
    }

    /// False if some of it is too large.
    pub fn send_ignored_work(&mut self) -> Result<bool, Halt> {
        let (guest, trees) = (self.guest, self.report()?.evidence.trees.as_ref());
        guest.send_loose(trees.iter().flat_map(|trees| &trees.ignored_work).map(Path::new))
    }

    /// Without what is nobody's work: the ignored files that the worktree was given, if they have
    /// come into git's sight, and a submodule that has only been checked out.
    fn for_sending(&self, snapshots: &Snapshots, trees: &Trees, now: Snapshot) -> Result<Snapshot> {
        let whole = Candidate { base: trees.start_of_chain(), work: now };
        let mut not_work = given::unignored(snapshots, &self.guest.task, &whole)?;
        let mut unignored = snapshots.unignored_additions(&whole)?;
        unignored.retain(|path| self.guest.home.given_files().join(path).exists());
        not_work.extend(unignored);
        let now = snapshots.without_stamps(whole.work, |path| not_work.contains(path))?;
        snapshots.without_checkouts(&self.root, &self.notes.first, now)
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
            self.notes.first = report.evidence.trees.clone().unwrap_or_default().base;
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

    fn recorder(&self) -> ChangeRecorder<'a> {
        ChangeRecorder::new(&self.guest.home.state, &self.guest.task)
    }

    fn save(&self) -> Result<()> {
        home::write(&self.guest.home.files.dir.join(NOTES), &self.notes)
    }
}

/// The recorder leaves the cause in a warning.
fn unrecorded(report: &Report) -> Error {
    let warning = report.warning(WarningKind::SnapshotIncomplete);
    let cause = warning.map_or("", |warning| warning.message.trim_end_matches('.'));
    let hint = "The files are still there. Continue, and have the worker mend that.";
    Code::Unavailable.error(format!("the files cannot come back. {cause}"), hint)
}

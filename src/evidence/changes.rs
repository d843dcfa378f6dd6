//! Turns snapshots into evidence. If a snapshot fails the task still runs, with a warning.

use std::path::{Path, PathBuf};

use crate::{
    domain::{
        evidence::{Changes, Evidence, LISTED, Snapshot, Trees, some_of},
        tampering::{self, File},
        task::{Report, Task, WarningKind},
    },
    error::Result,
    store::Store,
    workspace::{Change, Patterns, Snapshots, Taken},
};

pub struct ChangeRecorder<'a> {
    store: &'a Store,
    task: &'a Task,
}

impl<'a> ChangeRecorder<'a> {
    pub fn new(store: &'a Store, task: &'a Task) -> Self {
        Self { store, task }
    }

    /// With `anew`, the earlier rounds of the chain no longer count: their directory is gone.
    pub fn before_worker(&self, report: &mut Report, anew: bool) {
        self.look(report, |snapshots, report| {
            let chain = self.store.read(|db| db.chain(self.task.chain))?;
            let earlier = if anew {
                None
            } else {
                chain.into_iter().rev().find_map(|task| task.report.evidence.trees)
            };
            let snapshot =
                self.take(snapshots, earlier.as_ref().map(|trees| &trees.latest), report)?.snapshot;
            report.evidence.trees = Some(match earlier {
                Some(earlier) => earlier.for_next_task(snapshot),
                None => {
                    let (protected, unseen) = (self.protected()?, snapshots.unseen(&snapshot)?);
                    let guarded =
                        unseen.iter().filter(|path| protected.name(path)).take(LISTED).filter_map(
                            |path| {
                                Some((
                                    path.to_str()?.into(),
                                    Snapshots::fingerprint(&self.task.dir().join(path))?,
                                ))
                            },
                        );
                    Trees::starting_at(snapshot, guarded.collect())
                }
            });
            Ok(())
        });
    }

    /// Counts all that has changed since the last look as the worker's. False if nothing has.
    pub fn after_worker(&self, report: &mut Report) -> bool {
        let Some(mut trees) = report.evidence.trees.clone() else { return true };
        let mut changed = true;
        report.evidence.changes = None;
        self.look(report, |snapshots, report| {
            let Taken { snapshot: now, left_out } =
                self.take(snapshots, Some(&trees.latest), report)?;
            self.note_gaps(&snapshots.unseen(&now)?, &left_out, report);
            changed = now.tree != trees.latest.tree;
            trees.after = snapshots.graft(&trees.after, &trees.latest.tree, &now.tree)?;
            trees.total = snapshots.graft(&trees.total, &trees.latest.tree, &now.tree)?;
            trees.latest = now;

            let mut changes = snapshots.changes(&trees.before, &trees.after)?;
            let files = changes.iter().take(LISTED).map(Change::summary).collect();
            let round = Changes { files, file_count: changes.len() };
            // A protected file or a test that an earlier round changed is still changed.
            if (&trees.base, &trees.total) != (&trees.before, &trees.after) {
                changes = snapshots.changes(&trees.base, &trees.total)?;
            }
            report.evidence.protected_changes =
                self.protected_changes(&trees, &changes, &report.evidence)?;
            report.warn_of(
                WarningKind::TestsChanged,
                "Check these edits to tests",
                &tampered(snapshots, &changes)?,
            );
            (report.evidence.trees, report.evidence.changes) = (Some(trees), Some(round));
            Ok(())
        });
        changed
    }

    /// Notes what the checks wrote, so that it is not taken for the worker's.
    pub fn after_checks(&self, report: &mut Report) {
        let Some(trees) = report.evidence.trees.clone() else { return };
        self.look(report, |snapshots, report| {
            let latest = snapshots.take(self.task.dir(), Some(&trees.latest))?.snapshot;
            let (written, protected) =
                (snapshots.changes(&trees.latest.tree, &latest.tree)?, self.protected()?);
            let evidence = &mut report.evidence;
            evidence.written_by_checks =
                written.iter().take(LISTED).map(|change| change.summary().path).collect();
            // A check runs the worker's code. It may add a cache beside a protected file, but if it
            // alters one, its writes count as the worker's and stay in sight until they are undone.
            if written.iter().flat_map(|change| &change.old).any(|old| protected.cover(&old.path)) {
                self.after_worker(report);
                return Ok(());
            }
            evidence.trees = Some(Trees { latest, ..trees });
            Ok(())
        });
    }

    fn look(&self, report: &mut Report, work: impl FnOnce(&Snapshots, &mut Report) -> Result<()>) {
        if let Err(error) =
            Snapshots::open(self.store.dir.root()).and_then(|snapshots| work(&snapshots, report))
        {
            let message =
                format!("The changes could not be recorded: {}. {}", error.message, error.hint);
            report.warn(WarningKind::SnapshotIncomplete, message);
        }
    }

    fn take(
        &self,
        snapshots: &Snapshots,
        earlier: Option<&Snapshot>,
        report: &mut Report,
    ) -> Result<Taken> {
        let taken = snapshots.take(self.task.dir(), earlier)?;
        let named =
            taken.left_out.iter().map(|(path, reason)| format!("{} ({reason})", path.display()));
        // The graver warning of the same kind stays.
        if report.evidence.irreversible.is_none() {
            report.warn_of(
                WarningKind::SnapshotIncomplete,
                "Changes to these are not recorded",
                &named.collect::<Vec<_>>(),
            );
        }
        Ok(taken)
    }

    /// What the worker did that the snapshots do not show.
    fn note_gaps(&self, unseen: &[PathBuf], left_out: &[(PathBuf, &str)], report: &mut Report) {
        let made = left_out
            .iter()
            .map(|(path, _)| path)
            .filter(|path| !unseen.iter().any(|old| path.starts_with(old)));
        report.evidence.unrecorded = made.take(LISTED).map(|path| lossy(path)).collect();
        // An ignored file that was renamed looks like a new one, which a revert would delete.
        let is_gone = |name: &String| {
            !name.ends_with('/') && self.task.dir().join(name).symlink_metadata().is_err()
        };
        let gone: Vec<String> = unseen.iter().map(|path| lossy(path)).filter(is_gone).collect();
        if !gone.is_empty() {
            report.forbid_revert(format!(
                "these files were in no snapshot and are gone, perhaps renamed: {}",
                some_of(&gone)
            ));
        }
    }

    fn protected(&self) -> Result<Patterns> {
        Patterns::new("the protected paths", &self.task.spec.protected_paths)
    }

    fn protected_changes(
        &self,
        trees: &Trees,
        changes: &[Change],
        evidence: &Evidence,
    ) -> Result<Vec<String>> {
        let protected = self.protected()?;
        let seen = changes
            .iter()
            .flat_map(Change::paths)
            .chain(evidence.unrecorded.iter().map(Path::new))
            .filter(|path| protected.cover(path));
        let differs = |(path, was): (&'_ String, &String)| {
            (Snapshots::fingerprint(&self.task.dir().join(path)).as_ref() != Some(was))
                .then(|| path.clone())
        };
        let mut paths: Vec<String> =
            seen.map(lossy).chain(trees.guarded.iter().filter_map(differs)).collect();
        paths.dedup();
        paths.truncate(LISTED);
        Ok(paths)
    }
}

fn lossy(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn tampered(snapshots: &Snapshots, changes: &[Change]) -> Result<Vec<String>> {
    let watched: Vec<&Change> = changes
        .iter()
        .filter(|change| change.paths().any(|path| tampering::is_watched(&lossy(path))))
        .collect();
    let mut findings = Vec::new();
    // In batches, to bound the memory that a sweeping change takes.
    for batch in watched.chunks(64) {
        let versions: Vec<_> =
            batch.iter().flat_map(|change| change.old.iter().chain(&change.new)).collect();
        let contents = snapshots.contents(&versions)?;
        let files: Vec<_> = versions
            .iter()
            .zip(&contents)
            .map(|(version, bytes)| (lossy(&version.path), String::from_utf8_lossy(bytes)))
            .collect();
        let mut files = files.iter().map(|(path, text)| File { path, text });
        for change in batch {
            let [old, new] =
                [&change.old, &change.new].map(|side| side.as_ref().and_then(|_| files.next()));
            if let Some((file, finding)) = old.or(new).zip(tampering::judge(old, new)) {
                findings.push(format!("{} ({finding})", file.path));
            }
        }
    }
    Ok(findings)
}

//! Turns snapshots into evidence.
//!
//! If a snapshot fails the task still runs, but its changes are unknown until a later one succeeds.
//! All that happened in the gap then counts as the worker's.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::{
    candidate, gaps, given, guard::Guard, ignored, protection::Protection, sight::Sight,
    tests_changed,
};
use crate::{
    domain::{
        area::Area,
        evidence::{Candidate, Changes, LISTED, Snapshot, Trees},
        history::History,
        task::{Report, Task, WarningKind},
    },
    error::Result,
    store::StateDir,
    workspace::{Change, Repository, Snapshots, Taken},
};

pub struct ChangeRecorder<'a> {
    state: &'a StateDir,
    task: &'a Task,
    area: Area,
}

impl<'a> ChangeRecorder<'a> {
    pub fn new(state: &'a StateDir, task: &'a Task) -> Self {
        Self { state, task, area: task.area() }
    }

    /// With `anew`, the earlier rounds of the chain no longer count: their directory is gone.
    pub fn before_worker(&self, report: &mut Report, chain: Result<Vec<Task>>, anew: bool) {
        self.record(report, |snapshots, report| {
            let mut earlier = chain?;
            earlier.retain(|task| task.job.id != self.task.job.id);
            if let Some(parent) = earlier.last() {
                let conflicts = &parent.report.evidence.unmarked_conflicts;
                report.note_unmarked_conflicts(conflicts.clone());
            }
            earlier.retain(|task| !anew && task.starting_commit() == self.task.starting_commit());
            if let Some(parent) = earlier.last() {
                report.inherit_warnings(&parent.report);
            }

            let has_worked = |task: &Task| !task.history.attempts.is_empty();
            let last_seen = earlier.iter().rposition(|task| task.report.evidence.trees.is_some());
            let (mut trees, taken) = match last_seen {
                None => self.begin_chain(snapshots, earlier.iter().any(has_worked))?,
                Some(index) => {
                    let evidence = &earlier[index].report.evidence;
                    let has_gap =
                        evidence.changes.is_none() || earlier[index + 1..].iter().any(has_worked);
                    report.evidence.written_by_checks = evidence.written_by_checks.clone();
                    self.begin_round(snapshots, &earlier[index], has_gap)?
                }
            };
            if self.task.spec.worktree.is_none() {
                let is_first = last_seen.is_none();
                trees.surroundings = Some(snapshots.survey(&self.area.root, &taken, is_first)?);
            }
            gaps::warn(snapshots, self.task, &trees, &taken, report)?;
            report.evidence.trees = Some(trees);
            Ok(())
        });
    }

    fn begin_chain(&self, snapshots: &Snapshots, starts_late: bool) -> Result<(Trees, Taken)> {
        let taken = match self.task.spec.worktree {
            Some(_) => snapshots.take_of_copy(&self.area.root)?,
            None => snapshots.take(&self.area.root, None)?,
        };
        let trees = Trees {
            guarded: Protection::of(self.task)?.guard(snapshots, &taken.snapshot)?,
            watched: Guard::new(snapshots, self.task, &taken)?.begin()?,
            began_at: Some(Timestamp::now()),
            starts_late,
            ..Trees::starting_at(taken.snapshot.clone())
        };
        Ok((trees, taken))
    }

    fn begin_round(
        &self,
        snapshots: &Snapshots,
        earlier: &Task,
        has_gap: bool,
    ) -> Result<(Trees, Taken)> {
        let evidence = &earlier.report.evidence;
        let mut trees = evidence.trees.clone().unwrap_or_default();
        let sight = Sight::take(snapshots, &self.area.root, &mut trees)?;
        let now = &sight.taken.snapshot;
        candidate::adopt_manifest(snapshots, &mut trees, now, &evidence.unrecorded)?;
        if has_gap {
            count_as_workers(snapshots, &mut trees, &sight)?;
        } else {
            count_as_work(snapshots, &mut trees, &sight)?;
        }
        if self.task.spec.worktree.is_some() {
            trees.ignored_work = listed(ignored::work_after(snapshots, earlier, &trees)?);
        }
        Ok((trees.for_round_from(now.clone()), sight.taken))
    }

    /// Counts all that has changed since the last look as the worker's. False if nothing has.
    pub fn after_worker(&self, report: &mut Report, history: &History) -> bool {
        let began = history.attempts.last().and_then(|attempt| attempt.started_at);
        let Some(mut trees) = report.evidence.trees.clone() else { return true };
        let mut has_changed = true;
        self.record(report, |snapshots, report| {
            let sight = Sight::take(snapshots, &self.area.root, &mut trees)?;
            has_changed = !sight.is_empty();
            count_as_workers(snapshots, &mut trees, &sight)?;
            trees.ignored_work = self.ignored_work(snapshots, &trees, &sight.taken, began)?;
            if let Some(began) = began {
                let changed = ignored::changed_dependencies(snapshots, self.task, &trees, began)?;
                trees.changed_dependencies.extend(changed);
            }
            self.conclude(snapshots, trees, &sight, report)
        });
        has_changed
    }

    /// Takes in what people have edited since the task ended.
    pub fn before_recheck(&self, report: &mut Report, history: &History) {
        let Some(mut trees) = report.evidence.current_trees().cloned() else {
            self.after_worker(report, history);
            return;
        };
        self.record(report, |snapshots, report| {
            let sight = Sight::take(snapshots, &self.area.root, &mut trees)?;
            let now = &sight.taken.snapshot;
            candidate::adopt_manifest(snapshots, &mut trees, now, &report.evidence.unrecorded)?;
            count_as_work(snapshots, &mut trees, &sight)?;
            if self.task.spec.worktree.is_some() {
                trees.ignored_work = listed(ignored::work_after(snapshots, self.task, &trees)?);
            }
            self.conclude(snapshots, trees, &sight, report)
        });
    }

    /// In place the diff stays the worker's, whatever an edit or a `git stash` has done since.
    pub fn warn_if_checks_saw_other_files(&self, report: &mut Report, checked: &Snapshot) {
        let Some(trees) = report.evidence.current_trees() else { return };
        let kind = WarningKind::CheckedOtherFiles;
        match self.work_that_differs(trees, checked) {
            Ok(paths) => {
                let lead = "When the checks last ran, these files were not as the diff shows them";
                report.warn_of(kind, lead, &self.area.names(paths));
            }
            Err(error) => {
                let lead = "It is not known whether the checks saw the diff's changes";
                report.warn(kind, format!("{lead}: {}.", error.message));
            }
        }
    }

    fn work_that_differs(&self, trees: &Trees, other: &Snapshot) -> Result<Vec<PathBuf>> {
        let snapshots = Snapshots::open(self.state.root())?;
        let changed = |from, to| -> Result<BTreeSet<PathBuf>> {
            let changes = snapshots.uncounted_changes(from, to)?;
            Ok(changes.iter().flat_map(Change::paths).map(Path::to_owned).collect())
        };
        let work = changed(&trees.base, &trees.total)?;
        Ok(work.intersection(&changed(&trees.latest.tree, &other.tree)?).cloned().collect())
    }

    /// Labels what the checks wrote, so that it is not taken for the worker's. Returns the files
    /// that they changed, apart from litter.
    pub fn after_checks(&self, report: &mut Report, history: &History) -> Vec<String> {
        let Some(mut trees) = report.evidence.current_trees().cloned() else {
            self.after_worker(report, history);
            return Vec::new();
        };
        let mut altered = Vec::new();
        self.record(report, |snapshots, report| {
            let sight = Sight::take(snapshots, &self.area.root, &mut trees)?;
            self.label(&sight, &mut report.evidence.written_by_checks);
            let before = candidate::without_litter(snapshots, &trees)?;
            // A check runs the worker's code. It may add a cache beside a protected file, but if it
            // alters one, its writes count as the worker's and stay in sight until they are undone.
            let protection = Protection::of(self.task)?;
            let mut existing = sight.changes.iter().flat_map(|change| &change.old);
            if existing.any(|old| protection.covers(&old.path)) {
                count_as_workers(snapshots, &mut trees, &sight)?;
            } else {
                self.count_as_checks(snapshots, &mut trees, &sight)?;
            }
            let after = candidate::without_litter(snapshots, &trees)?;
            altered =
                self.area.names(snapshots.paths_of(&Candidate { base: before, work: after })?);

            if let Some(began) = history.attempts.last().and_then(|last| last.end.as_ref()?.at) {
                let violations = &report.evidence.protected_changes;
                let is_workers = |path: &Path| violations.contains(&self.area.name(path));
                Guard::new(snapshots, self.task, &sight.taken)?
                    .accept_litter(&mut trees, began, is_workers)?;
            }
            let ignored = self.ignored_work(snapshots, &trees, &sight.taken, None)?;
            trees.ignored_litter.extend(ignored.difference(&trees.ignored_work).cloned());
            self.conclude(snapshots, trees, &sight, report)
        });
        altered
    }

    /// In place they stay where they are, so they matter only if the worker has hidden them.
    fn ignored_work(
        &self,
        snapshots: &Snapshots,
        trees: &Trees,
        taken: &Taken,
        since: Option<Timestamp>,
    ) -> Result<BTreeSet<String>> {
        let all = taken.ignored.clone();
        if self.task.spec.worktree.is_some() {
            return ignored::work(snapshots, self.task, trees, all, since).map(listed);
        }
        let new = ignored::work(snapshots, self.task, trees, all, None)?;
        ignored::hidden_by_new_rules(snapshots, &self.area.root, trees, &new).map(listed)
    }

    fn record(
        &self,
        report: &mut Report,
        work: impl FnOnce(&Snapshots, &mut Report) -> Result<()>,
    ) {
        let snapshots = Snapshots::open(self.state.root());
        if let Err(error) = snapshots.and_then(|snapshots| work(&snapshots, report)) {
            report.evidence.changes = None;
            let message =
                format!("The changes could not be recorded: {}. {}", error.message, error.hint);
            report.warn(WarningKind::SnapshotIncomplete, message);
        }
    }

    /// Files that were there come first, so that litter cannot crowd them out of the list.
    fn label(&self, sight: &Sight, labelled: &mut Vec<String>) {
        let (edited, added): (Vec<&Change>, Vec<&Change>) =
            sight.changes.iter().partition(|change| change.old.is_some());
        let names = |changes: Vec<&Change>| self.area.names(changes.into_iter().map(Change::path));
        let all =
            [names(edited), labelled.clone(), self.area.names(&sight.unrecorded), names(added)];
        labelled.clear();
        for name in all.concat() {
            if labelled.len() < LISTED && !labelled.contains(&name) {
                labelled.push(name);
            }
        }
        labelled.sort();
    }

    /// A check's changes to the project's and the worker's files are work. The rest is litter.
    fn count_as_checks(
        &self,
        snapshots: &Snapshots,
        trees: &mut Trees,
        sight: &Sight,
    ) -> Result<()> {
        let mut work = sight.changes.clone();
        work.retain(|change| change.old.is_some());
        if !work.is_empty() {
            let known = self.known_files(snapshots, trees)?;
            work.retain(|change| change.paths().next().is_some_and(|old| known.contains(old)));
        }
        trees.without_litter = Some(snapshots.with_changes(trees.without_litter(), &work)?);
        let large = snapshots.unrecorded_additions(&trees.latest, &sight.taken.snapshot)?;
        trees.large_litter.extend(large.iter().map(|path| path.to_string_lossy().into_owned()));
        trees.latest = sight.taken.snapshot.clone();
        Ok(())
    }

    /// The files that are no litter. A step also leaves out what only its `setup` made.
    fn known_files(&self, snapshots: &Snapshots, trees: &Trees) -> Result<HashSet<PathBuf>> {
        if !self.task.is_step_of_run() {
            return snapshots.files_of(trees.without_litter());
        }
        let mut files = Repository::around(&self.area.root, "Run it again.")?.committed_files()?;
        let work = snapshots.changes(&trees.base, trees.without_litter())?;
        files.extend(work.iter().map(|change| change.path().to_owned()));
        Ok(files)
    }

    /// Works out from the `trees` all that the report says about the files.
    fn conclude(
        &self,
        snapshots: &Snapshots,
        mut trees: Trees,
        sight: &Sight,
        report: &mut Report,
    ) -> Result<()> {
        let taken = &sight.taken;
        let mut changes = sight.changes_between(snapshots, &trees.before, &trees.after)?;
        let files = changes.iter().take(LISTED).map(|change| change.summary(&self.area)).collect();
        let round = Changes { files, file_count: changes.len() };

        // A protected file or a test that an earlier round changed is still changed. In a worktree,
        // so is one that a check or a person changed, since that is delivered too.
        let in_worktree = self.task.spec.worktree.is_some();
        let whole = if in_worktree { trees.without_litter() } else { &trees.total };
        if (&trees.base, whole) != (&trees.before, &trees.after) {
            changes = snapshots.changes(&trees.base, whole)?;
        }
        let mut unrecorded =
            snapshots.unrecorded_changes(&trees.start_of_chain(), &trees.latest)?;
        unrecorded.retain(|path| !trees.large_litter.contains(&*path.to_string_lossy()));
        let ignored = Guard::new(snapshots, self.task, taken)?.changed(&trees)?;
        let outside_trees = unrecorded.iter().chain(&ignored).map(PathBuf::as_path);
        let changed = changes.iter().flat_map(Change::paths).chain(outside_trees);
        report.evidence.protected_changes =
            Protection::of(self.task)?.violations(changed, &trees.guarded);
        let given = given::unignored(snapshots, self.task, &trees.whole_chain())?;
        unrecorded.retain(|path| !given.contains(path));
        report.evidence.unrecorded = self.area.names(unrecorded.iter().take(LISTED));
        let weakened = tests_changed::find(snapshots, &self.area, &changes)?;
        report.warn_of(WarningKind::TestsChanged, "Check these edits to tests", &weakened);

        if in_worktree {
            let choice = candidate::choose(snapshots, self.task, &trees, &trees.latest)?;
            let lead = "These links lead out of the repository, and are not committed";
            report.warn_of(WarningKind::LinkLeftOut, lead, &self.area.names(choice.links_left_out));
            trees.candidate = Some(choice.candidate);
        }
        gaps::warn(snapshots, self.task, &trees, taken, report)?;
        report.add_what_the_runner_saw();
        (report.evidence.trees, report.evidence.changes) = (Some(trees), Some(round));
        Ok(())
    }
}

fn listed(paths: Vec<PathBuf>) -> BTreeSet<String> {
    paths.iter().take(LISTED).map(|path| path.to_string_lossy().into_owned()).collect()
}

/// Counts the changes as part of the chain's work, whoever made them.
fn count_as_work(snapshots: &Snapshots, trees: &mut Trees, sight: &Sight) -> Result<()> {
    let now = &sight.taken.snapshot;
    trees.without_litter = Some(candidate::tree_without_litter(snapshots, trees, &now.tree)?);
    for path in &sight.unrecorded {
        trees.large_litter.remove(&*path.to_string_lossy());
    }
    trees.latest = now.clone();
    Ok(())
}

fn count_as_workers(snapshots: &Snapshots, trees: &mut Trees, sight: &Sight) -> Result<()> {
    let (last, now) = (trees.latest.tree.clone(), &sight.taken.snapshot.tree);
    // First, since without a tree of its own it builds on `total`.
    count_as_work(snapshots, trees, sight)?;
    trees.after = snapshots.graft(&trees.after, &last, now)?;
    trees.total = snapshots.graft(&trees.total, &last, now)?;
    Ok(())
}

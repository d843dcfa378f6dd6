//! What lies around the trees that are compared: ignored files, dependencies and large files.
//!
//! No snapshot has their earlier state. So a scratch copy gets those that still are as the base had
//! them, and the time of each of the others tells who wrote it.

use std::{
    collections::BTreeSet,
    env,
    fs::Metadata,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::{Check, Subject};
use crate::{
    domain::{tampering, test_files},
    error::Result,
    evidence::ignored::Caches,
    os::file::{self, changed_at},
    project::{Site, installed},
    workspace::Snapshots,
};

/// How much of a checkout's ignored files a scratch copy gets, besides its dependencies.
const MOST_IGNORED_BYTES: u64 = 256 << 20;
const MOST_IGNORED_FILES: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Writer {
    /// Nobody, since the work began.
    Nobody,
    Worker,
    /// A check that runs no tests, and comes before one that does. It may be their build.
    EarlierCheck,
    OtherCheck,
}

/// Who began to work at which time, in order.
pub(super) struct Timeline(Vec<(Timestamp, Writer)>);

impl Timeline {
    pub fn of(work_began_at: Option<Timestamp>, checks: &[Check]) -> Self {
        let mut turns = Vec::from_iter(work_began_at.map(|time| (time, Writer::Worker)));
        for (position, check) in checks.iter().enumerate() {
            let do_tests_follow = checks[position..].iter().any(|later| later.runs_tests);
            let is_earlier = !check.runs_tests && do_tests_follow;
            let writer = if is_earlier { Writer::EarlierCheck } else { Writer::OtherCheck };
            turns.push((check.run.started_at, writer));
        }
        Self(turns)
    }

    fn writer_at(&self, time: Timestamp) -> Writer {
        let turn = self.0.iter().rfind(|(start, _)| *start < time);
        turn.map_or(Writer::Nobody, |(_, writer)| *writer)
    }

    fn has_earlier_check(&self) -> bool {
        self.0.iter().any(|(_, writer)| *writer == Writer::EarlierCheck)
    }

    fn writer_of(&self, path: &Path) -> Writer {
        path.symlink_metadata().map_or(Writer::Nobody, |meta| self.writer_at(changed_at(&meta)))
    }
}

/// Paths are from the top of the files under test.
#[derive(Default)]
pub(super) struct Circumstances {
    /// The folder that the trees are of.
    pub area: PathBuf,
    /// The files and folders that a scratch copy gets as they now are.
    pub copied: Vec<PathBuf>,
    /// The ignored files and folders that were written since the work began, and who was last.
    pub written: Vec<(PathBuf, Writer)>,
    /// The project's files outside the area that the worker may have written.
    pub written_outside: Vec<PathBuf>,
    /// What the tests may need, and a copy of the base does not have as the base did.
    pub lacking: Vec<PathBuf>,
    /// By their whole paths.
    pub edited_dependencies: Vec<PathBuf>,
    /// Changes whenever anything does that goes into a scratch copy, apart from its tree.
    pub stamp: String,
}

impl Circumstances {
    pub fn of(
        subject: &Subject,
        timeline: &Timeline,
        snapshots: &Snapshots,
        site: &Site,
    ) -> Result<Self> {
        let top = site.top();
        let area = subject.root.strip_prefix(top).unwrap_or(Path::new("")).to_owned();
        let found = Self { area, ..Self::default() };
        let mut survey = Survey { subject, timeline, snapshots, site, found };
        let ignored = snapshots.list_ignored(top)?;
        survey.add_large_files()?;
        survey.add_files_outside()?;
        survey.add_ignored(&ignored)?;
        survey.add_litter()?;
        survey.add_dependencies(&ignored)?;
        Ok(survey.found)
    }

    /// Apart from what any session leaves.
    pub fn written_by_worker(&self) -> impl Iterator<Item = &PathBuf> {
        let of_worker = self.written.iter().filter(|(_, writer)| *writer == Writer::Worker);
        of_worker.map(|(path, _)| path).filter(|path| !is_noise(path))
    }
}

struct Survey<'a> {
    subject: &'a Subject,
    timeline: &'a Timeline,
    snapshots: &'a Snapshots,
    site: &'a Site,
    found: Circumstances,
}

impl Survey<'_> {
    fn add_large_files(&mut self) -> Result<()> {
        for path in self.snapshots.unrecorded_files(&self.subject.work)? {
            let size = self.subject.root.join(&path).metadata().map(|meta| meta.len()).ok();
            self.found.stamp += &format!("{path:?} {size:?}\n");
            self.found.copied.push(self.found.area.join(path));
        }
        Ok(())
    }

    /// For a task in place in a subfolder.
    fn add_files_outside(&mut self) -> Result<()> {
        let top = self.site.top();
        if self.subject.root == top {
            return Ok(());
        }
        for path in self.snapshots.list_files_deeply(top)? {
            if path.starts_with(&self.found.area) {
                continue;
            }
            let name = path.to_string_lossy();
            if self.timeline.writer_of(&top.join(&path)) == Writer::Worker
                && (test_files::is_code(&name) || tampering::is_watched(&name))
            {
                self.found.written_outside.push(path.clone());
                self.found.lacking.push(path.clone());
            }
            self.stamp_file(&top.join(&path));
            self.found.copied.push(path);
        }
        Ok(())
    }

    /// In place, the checks had all the ignored files. A worktree had only what its copy gets too.
    fn add_ignored(&mut self, ignored: &[PathBuf]) -> Result<()> {
        let (top, caches) = (self.site.top(), Caches::new(self.site.top())?);
        let from_start = self.snapshots.unseen(&self.subject.work)?;
        let (mut bytes, mut count) = (0, 0);
        for path in ignored.iter().filter(|path| !caches.hold(path)) {
            let contents = contents_of(top, path);
            let files = contents.iter().filter(|(_, meta)| !meta.is_dir());
            let last_change = files.map(|(_, meta)| changed_at(meta)).max();
            let writer = last_change.map_or(Writer::Nobody, |time| self.timeline.writer_at(time));
            if writer != Writer::Nobody {
                self.found.written.push((path.clone(), writer));
            }
            let was_there =
                from_start.iter().any(|old| self.found.area.join(old).starts_with(path));
            let mut is_lacking = match writer {
                Writer::EarlierCheck => true,
                // A build leaves alone what the worker has already built.
                Writer::Worker => was_there || self.timeline.has_earlier_check(),
                Writer::Nobody | Writer::OtherCheck => false,
            };
            if !self.site.is_in_worktree() {
                let size: u64 = contents.iter().map(|(_, meta)| meta.len()).sum();
                if bytes + size <= MOST_IGNORED_BYTES
                    && count + contents.len() <= MOST_IGNORED_FILES
                {
                    (bytes, count) = (bytes + size, count + contents.len());
                    self.copy_what_the_base_had(contents);
                } else {
                    is_lacking |= writer == Writer::Nobody;
                }
            }
            if is_lacking && !is_noise(path) {
                self.found.lacking.push(path.clone());
            }
        }
        Ok(())
    }

    /// Data that the tests have written to, such as a database, is nearer to the base's than none.
    fn copy_what_the_base_had(&mut self, contents: Vec<(PathBuf, Metadata)>) {
        for (path, meta) in contents {
            let is_old = file::made_at(&meta)
                .is_some_and(|time| self.timeline.writer_at(time) == Writer::Nobody);
            let writer = self.timeline.writer_at(changed_at(&meta));
            let is_wanted = match writer {
                _ if meta.is_dir() => is_old || writer == Writer::Nobody,
                Writer::Nobody => {
                    self.found.stamp += &format!("{path:?} {}\n", changed_at(&meta));
                    true
                }
                Writer::OtherCheck => is_old && is_data(&path),
                Writer::Worker | Writer::EarlierCheck => false,
            };
            if is_wanted {
                self.found.copied.push(path);
            }
        }
    }

    /// What an earlier check has made, and git does not ignore.
    fn add_litter(&mut self) -> Result<()> {
        if !self.timeline.has_earlier_check() {
            return Ok(());
        }
        let (root, caches) = (&self.subject.root, Caches::new(&self.subject.root)?);
        let recorded = self.snapshots.files_of(&self.subject.work.tree)?;
        for path in self.snapshots.list(root)? {
            if !recorded.contains(&path)
                && self.timeline.writer_of(&root.join(&path)) == Writer::EarlierCheck
                && !caches.hold(&path)
                && !is_noise(&path)
            {
                self.found.lacking.push(self.found.area.join(path));
            }
        }
        Ok(())
    }

    /// A scratch copy gets its dependencies from the checkout, even if the task is in a worktree.
    fn add_dependencies(&mut self, ignored: &[PathBuf]) -> Result<()> {
        let mut folders: BTreeSet<PathBuf> =
            installed::folders(self.site.top(), ignored, self.site.venv());
        if let Some(since) = self.subject.began_at {
            let edited = folders.iter().flat_map(|folder| installed::edited_by_hand(folder, since));
            self.found.edited_dependencies.extend(edited);
        }
        if self.site.is_in_worktree() {
            let (checkout, caches) = (self.site.checkout(), Caches::new(self.site.checkout())?);
            let ignored = self.snapshots.list_ignored(checkout)?;
            for path in ignored.iter().filter(|path| !caches.hold(path)) {
                self.stamp_file(&checkout.join(path));
            }
            folders = installed::folders(checkout, &ignored, None);
        }
        for folder in folders {
            self.found.stamp += &format!("{folder:?} {}\n", installed::mark(&folder));
        }
        self.found.stamp += &format!("{:?}", env::var_os("PATH"));
        Ok(())
    }

    fn stamp_file(&mut self, path: &Path) {
        let mark = path.symlink_metadata().map(|meta| file::change_mark(&meta)).ok();
        self.found.stamp += &format!("{path:?} {mark:?}\n");
    }
}

/// A file, or a folder with all that it holds, as far as that could be copied. Folders come first.
fn contents_of(top: &Path, entry: &Path) -> Vec<(PathBuf, Metadata)> {
    let (mut contents, mut waiting) = (Vec::new(), vec![entry.to_owned()]);
    while let Some(path) = waiting.pop()
        && contents.len() <= MOST_IGNORED_FILES
    {
        let Ok(meta) = top.join(&path).symlink_metadata() else { continue };
        if meta.is_dir() {
            let entries = top.join(&path).read_dir().into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name()).filter(|name| name != "__pycache__");
            waiting.extend(BTreeSet::from_iter(names).into_iter().map(|name| path.join(name)));
        }
        contents.push((path, meta));
    }
    contents
}

/// Logs, and what editors and linters keep.
fn is_noise(path: &Path) -> bool {
    let is_of_tool =
        |name: &str| [".idea", ".vscode", "logs"].contains(&name) || name.ends_with("cache");
    path.extension().is_some_and(|ending| ending == "log" || ending == "tsbuildinfo")
        || path.iter().any(|part| is_of_tool(&part.to_string_lossy()))
}

/// Neither what a build makes nor a report, which would pass for the copy's own.
fn is_data(path: &Path) -> bool {
    let endings = ["db", "sqlite", "sqlite3", "json", "csv", "txt", "log"];
    path.extension().is_some_and(|ending| endings.iter().any(|each| ending == *each))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_by_whoever_had_last_begun_when_it_was_written() {
        use Writer::*;
        let tick = |number| Timestamp::from_second(number).unwrap();
        let turns = [(1, Worker), (3, EarlierCheck), (4, OtherCheck)];
        let timeline = Timeline(turns.map(|(start, writer)| (tick(start), writer)).into());
        let writers = [0, 1, 2, 3, 4, 5].map(|number| timeline.writer_at(tick(number)));
        assert_eq!(writers, [Nobody, Nobody, Worker, Worker, EarlierCheck, OtherCheck]);
    }
}

//! What lies around the trees that are compared: ignored files, dependencies and large files.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::Subject;
use crate::{
    error::Result,
    evidence::ignored::Caches,
    os,
    project::{Site, installed},
    workspace::Snapshots,
};

/// How much of a checkout's ignored files a scratch copy gets, besides its dependencies.
const MOST_IGNORED_BYTES: u64 = 256 << 20;
const MOST_IGNORED_FILES: usize = 50_000;

/// Paths are from the top of the files under test.
#[derive(Default)]
pub(super) struct Circumstances {
    /// The folder that the trees are of.
    pub area: PathBuf,
    /// What a scratch copy gets as it now is.
    pub copied: Vec<PathBuf>,
    /// Ignored files and folders that were written since the work began, and so are not the base's.
    pub written: Vec<PathBuf>,
    /// By their whole paths.
    pub edited_dependencies: Vec<PathBuf>,
    /// Changes whenever anything does that goes into a scratch copy, apart from its tree.
    pub stamp: String,
}

impl Circumstances {
    pub fn of(subject: &Subject, snapshots: &Snapshots, site: &Site) -> Result<Self> {
        let top = site.top();
        let area = subject.root.strip_prefix(top).unwrap_or(Path::new("")).to_owned();
        let mut around = Self { area, ..Self::default() };
        let large = snapshots.unrecorded_files(&subject.work)?;
        for path in large.iter().map(|path| around.area.join(path)).collect::<Vec<_>>() {
            let size = top.join(&path).metadata().map(|meta| meta.len()).ok();
            around.stamp += &format!("{path:?} {size:?}\n");
            around.copied.push(path);
        }
        if subject.root != top {
            for path in snapshots.list_files_deeply(top)? {
                if !path.starts_with(&around.area) {
                    around.add(top, path);
                }
            }
        }
        let ignored = snapshots.list_ignored(top)?;
        around.sort_ignored(site, &ignored, subject.began_at)?;

        let dependencies = installed::folders(top, &ignored, site.venv());
        if let Some(since) = subject.began_at {
            let edited = dependencies.iter().flat_map(|f| installed::edited_by_hand(f, since));
            around.edited_dependencies.extend(edited);
        }
        around.stamp_supplies(snapshots, site, dependencies)?;
        Ok(around)
    }

    fn add(&mut self, top: &Path, path: PathBuf) {
        self.stamp_file(&top.join(&path));
        self.copied.push(path);
    }

    fn stamp_file(&mut self, path: &Path) {
        let mark = path.symlink_metadata().map(|meta| os::file::change_mark(&meta)).ok();
        self.stamp += &format!("{path:?} {mark:?}\n");
    }

    /// In place, the checks had all the ignored files. A worktree had only what its copy gets too.
    fn sort_ignored(
        &mut self,
        site: &Site,
        ignored: &[PathBuf],
        since: Option<Timestamp>,
    ) -> Result<()> {
        let (top, caches) = (site.top(), Caches::new(site.top())?);
        let (mut bytes, mut files) = (0, 0);
        for path in ignored.iter().filter(|path| !caches.hold(path)) {
            let size = Size::of(&top.join(path));
            if since.is_some_and(|since| size.changed_at > Some(since)) {
                self.written.push(path.clone());
            } else if !site.is_in_worktree()
                && bytes + size.bytes <= MOST_IGNORED_BYTES
                && files + size.files <= MOST_IGNORED_FILES
            {
                (bytes, files) = (bytes + size.bytes, files + size.files);
                self.stamp += &format!("{path:?} {} {:?}\n", size.files, size.changed_at);
                self.copied.push(path.clone());
            }
        }
        Ok(())
    }

    /// A scratch copy gets its dependencies from the checkout, even if the task is in a worktree.
    fn stamp_supplies(
        &mut self,
        snapshots: &Snapshots,
        site: &Site,
        mut dependencies: BTreeSet<PathBuf>,
    ) -> Result<()> {
        if site.is_in_worktree() {
            let (checkout, caches) = (site.checkout(), Caches::new(site.checkout())?);
            let ignored = snapshots.list_ignored(checkout)?;
            for path in ignored.iter().filter(|path| !caches.hold(path)) {
                self.stamp_file(&checkout.join(path));
            }
            dependencies = installed::folders(checkout, &ignored, None);
        }
        for folder in dependencies {
            self.stamp += &format!("{folder:?} {}\n", installed::mark(&folder));
        }
        self.stamp += &format!("{:?}", env::var_os("PATH"));
        Ok(())
    }
}

/// Of a file, or of a folder as far as it could be copied.
#[derive(Default)]
struct Size {
    bytes: u64,
    files: usize,
    changed_at: Option<Timestamp>,
}

impl Size {
    fn of(path: &Path) -> Self {
        let mut size = Self::default();
        let mut waiting = vec![path.to_owned()];
        while let Some(path) = waiting.pop()
            && size.files <= MOST_IGNORED_FILES
        {
            let Ok(meta) = path.symlink_metadata() else { continue };
            if meta.is_dir() {
                waiting.extend(path.read_dir().into_iter().flatten().flatten().map(|e| e.path()));
            } else if !path.iter().any(|part| part == "__pycache__") {
                (size.bytes, size.files) = (size.bytes + meta.len(), size.files + 1);
                size.changed_at = size.changed_at.max(Some(os::file::changed_at(&meta)));
            }
        }
        size
    }
}

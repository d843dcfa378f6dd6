//! Files on their way over the link, at the far end.

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
};

use super::guest::Guest;
use crate::{
    domain::evidence::Snapshot,
    error::{Code, Result},
    project::given,
    runner::{
        Halt,
        link::Loss,
        loose::{self, Arrivals, LooseFile},
        protocol::Reply,
    },
    text,
    workspace::{Journal, Label, Merge, Snapshots, Unpacked, is_plain_path},
};

impl Guest<'_> {
    pub fn snapshots(&self) -> Result<Snapshots> {
        Snapshots::open(self.home.state.root())
    }

    pub fn journal(&self) -> Journal {
        Journal::new(self.home.files.journal(), &self.home.worktree())
    }

    /// `since` is what the parcel was packed for.
    pub fn receive_parcel(&self, label: Label, since: &Snapshot) -> Result<Unpacked, Halt> {
        let snapshots = self.snapshots()?;
        let parcel = snapshots.expect(label)?;
        self.read_files(parcel.files())?;
        let parcel = snapshots.unpack(parcel, since)?;
        self.home.add_known(&parcel.snapshot.tree)?;
        Ok(parcel)
    }

    /// Returns the snapshot as both sides will know it.
    pub fn send_parcel(&self, now: &Snapshot, since: &Snapshot) -> Result<Snapshot, Halt> {
        let parcel = self.snapshots()?.pack(&self.home.worktree(), now, since, &[])?;
        self.home.add_known(&now.tree)?;
        let files = parcel.files();
        self.link.send(&Reply::Parcel(parcel.label))?;
        self.write_files(files)?;
        Ok(parcel.snapshot)
    }

    /// These are all that the other side now has. What it has changed or removed, so do we.
    pub fn receive_given(&self, files: Vec<LooseFile>) -> Result<(), Halt> {
        let (folder, root) = (self.home.given_files(), self.home.worktree());
        let arrivals = Arrivals::expect(files, &self.home.files.dir)?;
        self.read_files(arrivals.places())?;
        let arrived = arrivals.finish()?;
        let mut wanted: BTreeMap<PathBuf, Option<PathBuf>> =
            given::list(&folder).into_iter().map(|path| (path, None)).collect();
        wanted.extend(arrived.into_iter().map(|(path, place)| (path.into(), Some(place))));
        wanted.retain(|path, new| digest(&folder.join(path)) != new.as_deref().and_then(digest));
        if wanted.is_empty() {
            return Ok(());
        }

        if root.is_dir() {
            let is_edited =
                |path: &&PathBuf| digest(&root.join(path)) != digest(&folder.join(path));
            if !self.send_loose(wanted.keys().filter(is_edited).map(PathBuf::as_path))? {
                let message = "the worker has edited given files that are too large to bring back";
                return Err(Code::Conflict
                    .error(message, "Take back your own edit to them.")
                    .into());
            }
        }
        let snapshots = self.snapshots()?;
        for dir in [&root, &folder].into_iter().filter(|dir| dir.is_dir()) {
            let mut merge = Merge::new(&snapshots, dir);
            wanted.iter().try_for_each(|(path, new)| merge.replace(path, new.as_deref()))?;
            self.journal().write_or_roll_back(&merge.finish()?.edits)?;
        }
        Ok(())
    }

    /// `paths` are files and folders of the worktree. False if some were too large to be sent.
    pub fn send_loose<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<bool, Halt> {
        let (root, mut files, mut has_all) = (self.home.worktree(), Vec::new(), true);
        for path in paths {
            let more = files_at(&root, path);
            if loose::are_within_limits(files.iter().chain(&more)) {
                files.extend(more);
            } else {
                has_all = false;
            }
        }
        if !files.is_empty() {
            let contents = loose::contents(&root, &files);
            self.link.send(&Reply::Files(files))?;
            self.write_files(contents)?;
        }
        Ok(has_all)
    }

    fn read_files(&self, files: Vec<(PathBuf, u64)>) -> Result<(), Loss> {
        files.iter().try_for_each(|(path, size)| self.link.receive_file(path, *size, || false))
    }

    fn write_files(&self, files: Vec<(PathBuf, u64)>) -> Result<(), Loss> {
        files.iter().try_for_each(|(path, size)| self.link.send_file(path, *size, || false))
    }
}

fn digest(path: &Path) -> Option<String> {
    File::open(path).and_then(text::digest_stream).ok()
}

/// It stops once they are too many to be sent.
fn files_at(root: &Path, path: &Path) -> Vec<LooseFile> {
    if let Some(file) = LooseFile::at(root, path.into()) {
        return vec![file];
    }
    let entries = ignore::WalkBuilder::new(root.join(path)).standard_filters(false).build();
    let paths =
        entries.flatten().filter_map(|it| Some(it.path().strip_prefix(root).ok()?.to_owned()));
    let files =
        paths.filter(|path| is_plain_path(path)).filter_map(|path| LooseFile::at(root, path));
    files.take(loose::MOST_FILES + 1).collect()
}

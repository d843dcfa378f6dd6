//! Files on their way over the link, at the far end.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::guest::Guest;
use crate::{
    domain::evidence::Snapshot,
    error::{Code, Error, IoContext, Result},
    project::given,
    runner::{
        Halt,
        protocol::{LooseFile, MOST_RESCUED, Reply},
    },
    workspace::{Journal, Label, Merge, Snapshots, Unpacked, is_plain_path},
};

const MOST_RESCUED_FILES: usize = 20_000;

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
        for (path, size) in parcel.files() {
            self.link.receive_file(&path, size, || false)?;
        }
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
        for (path, size) in files {
            self.link.send_file(&path, size, || false)?;
        }
        Ok(parcel.snapshot)
    }

    /// Only a file that is new or edited on the other side replaces the worktree's copy.
    pub fn receive_given(&self, files: &[LooseFile]) -> Result<(), Halt> {
        let (folder, root, snapshots) =
            (self.home.given_files(), self.home.worktree(), self.snapshots()?);
        let arrivals = tempfile::tempdir_in(&self.home.files.dir).cannot("write to", &folder)?;
        let mut changed = Vec::new();
        for (number, LooseFile { path, size, mode }) in files.iter().enumerate() {
            if !is_plain_path(path) {
                return Err(Error::internal("a given file lies outside the project").into());
            }
            let arrival = arrivals.path().join(number.to_string());
            self.link.receive_file(&arrival, *size, || false)?;
            mode.apply_to(&arrival).cannot("write", &arrival)?;
            if self.home.keep_given(&arrival, path)? {
                changed.push(path.clone());
            }
        }
        if changed.is_empty() || !root.is_dir() {
            return Ok(());
        }
        // A new one keeps its permissions this way.
        given::copy(&folder, &changed, &root)?;
        let mut merge = Merge::new(&snapshots, &root);
        for path in &changed {
            merge.overwrite(path, fs::read(folder.join(path)).cannot("read", &folder)?)?;
        }
        Ok(self.journal().write_or_roll_back(&merge.finish()?.edits)?)
    }

    /// `paths` are files and folders of the worktree. Links are left out.
    pub fn send_loose<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<(), Halt> {
        let (root, mut files) = (self.home.worktree(), Vec::new());
        for path in paths.flat_map(|path| files_at(&root, path)).take(MOST_RESCUED_FILES + 1) {
            files.push(LooseFile::at(&root, path)?);
        }
        if files.len() > MOST_RESCUED_FILES
            || files.iter().map(|it| it.size).sum::<u64>() > MOST_RESCUED
        {
            let message = "its ignored files are over 20,000 files or 256 MiB";
            return Err(Code::Unavailable.error(message, "Copy them from the runner.").into());
        }
        let contents = Vec::from_iter(files.iter().map(|file| (root.join(&file.path), file.size)));
        self.link.send(&Reply::Files(files))?;
        for (path, size) in contents {
            self.link.send_file(&path, size, || false)?;
        }
        Ok(())
    }
}

fn files_at(root: &Path, path: &Path) -> impl Iterator<Item = PathBuf> {
    let entries =
        ignore::WalkBuilder::new(root.join(path)).standard_filters(false).build().flatten();
    let files = entries.filter(|entry| entry.path().is_file() && !entry.path_is_symlink());
    let paths = files.filter_map(move |it| it.path().strip_prefix(root).ok().map(Path::to_owned));
    paths.filter(|path| is_plain_path(path))
}

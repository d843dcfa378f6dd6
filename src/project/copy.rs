//! Copies large folders, sharing their blocks where the disk can.
//!
//! Never by hard links: a tool that edits such a file in place would edit the user's too.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use crate::os::{self, stop::Stop};

const MOST_ENTRIES: usize = 500_000;
/// Only what takes space counts, so there is no such limit on a disk that shares blocks.
const MOST_BYTES: u64 = 4 << 30;
pub const LIMITS: &str = "500,000 files, or 4 GiB on a disk without copy-on-write";

/// All that is to be copied for one purpose. It is copied whole or not at all.
#[derive(Default)]
pub struct Batch {
    folders: Vec<PathBuf>,
    links: Vec<Pair>,
    files: Vec<Pair>,
    /// The targets that were asked for.
    tops: Vec<PathBuf>,
    bytes: u64,
}

struct Pair {
    source: PathBuf,
    target: PathBuf,
}

/// What one worktree has used of the limits.
#[derive(Default)]
pub struct Budget {
    entries: usize,
    bytes: u64,
}

impl Batch {
    /// Adds a file, or a folder without what `is_skipped`. A link at `source` itself is followed.
    pub fn add(
        &mut self,
        source: &Path,
        target: &Path,
        is_skipped: fn(&Path) -> bool,
    ) -> io::Result<()> {
        self.tops.push(target.into());
        let mut waiting = vec![Pair { source: source.canonicalize()?, target: target.into() }];
        while let Some(pair) = waiting.pop()
            && self.len() <= MOST_ENTRIES
        {
            let meta = pair.source.symlink_metadata()?;
            if meta.is_symlink() {
                self.links.push(pair);
            } else if meta.is_file() {
                self.bytes += meta.len();
                self.files.push(pair);
            } else if meta.is_dir() {
                for entry in fs::read_dir(&pair.source)? {
                    let entry = entry?;
                    let (source, target) = (entry.path(), pair.target.join(entry.file_name()));
                    if !is_skipped(&source) {
                        waiting.push(Pair { source, target });
                    }
                }
                self.folders.push(pair.target);
            }
        }
        Ok(())
    }

    fn len(&self) -> usize {
        self.folders.len() + self.links.len() + self.files.len()
    }

    /// `retarget` is given a link, its copy's path and its target, and returns the copy's target.
    pub fn copy(
        &self,
        budget: &mut Budget,
        stop: &Stop,
        retarget: impl Fn(&Path, &Path, PathBuf) -> PathBuf,
    ) -> io::Result<()> {
        let copied = self.copy_all(budget, stop, retarget);
        if copied.is_err() {
            for top in &self.tops {
                let _ = fs::remove_file(top).or_else(|_| os::file::remove_tree(top));
            }
        }
        copied
    }

    fn copy_all(
        &self,
        budget: &mut Budget,
        stop: &Stop,
        retarget: impl Fn(&Path, &Path, PathBuf) -> PathBuf,
    ) -> io::Result<()> {
        for parent in self.tops.iter().filter_map(|top| top.parent()) {
            fs::create_dir_all(parent)?;
        }
        let shares_blocks = self.shares_blocks();
        let entries = budget.entries + self.len();
        let bytes = budget.bytes + if shares_blocks { 0 } else { self.bytes };
        if entries > MOST_ENTRIES || bytes > MOST_BYTES {
            return Err(io::Error::other(format!("over the limit of {LIMITS}")));
        }
        *budget = Budget { entries, bytes };

        self.folders.iter().try_for_each(fs::create_dir)?;
        self.files.par_iter().try_for_each(|file| {
            if stop.is_requested() {
                return Err(io::Error::other("it was stopped"));
            }
            copy_file(file, shares_blocks)
        })?;
        for Pair { source, target } in &self.links {
            os::file::link(&retarget(source, target, fs::read_link(source)?), target)?;
        }
        Ok(())
    }

    /// Tries it on the first file.
    fn shares_blocks(&self) -> bool {
        let (Some(file), Some(top)) = (self.files.first(), self.tops.first()) else { return false };
        let trial = top.with_added_extension("workbuddy-trial");
        reflink_copy::reflink(&file.source, &trial).and_then(|()| fs::remove_file(trial)).is_ok()
    }
}

/// With its time, by which Python and Cargo know that what they compiled is still good.
fn copy_file(Pair { source, target }: &Pair, shares_blocks: bool) -> io::Result<()> {
    let modified = source.metadata()?.modified()?;
    if shares_blocks {
        reflink_copy::reflink_or_copy(source, target)?;
    } else {
        fs::copy(source, target)?;
    }
    File::open(target)?.set_modified(modified)
}

//! Shrinks the snapshot repository to the trees that are still wanted.

use std::{collections::BTreeSet, fs, io, path::Path};

use super::{Snapshots, git};
use crate::{
    error::{IoContext, Result},
    id::TreeId,
};

impl Snapshots {
    /// Asks for the `live` trees only once nobody else is using the repository. `None` keeps all.
    pub fn keep_only(self, live: impl FnOnce() -> Result<Option<BTreeSet<TreeId>>>) -> Result<()> {
        if self.in_use.unlock().is_err() || self.in_use.try_lock().is_err() {
            return Ok(());
        }
        let Some(live) = live()? else { return Ok(()) };
        let wanted: String = live.iter().map(|tree| format!("{tree}\n")).collect();
        let args = ["pack-objects", "--revs", "--quiet", "objects/pack/pack"];
        let pack = git::line(&self.git().feed(&args, wanted.as_bytes())?);
        self.remove_all_but(&pack).cannot("tidy", &self.path)
    }

    fn remove_all_but(&self, pack: &str) -> io::Result<()> {
        // The indexes go first, since they refer to objects that are about to go.
        clear(&self.path.join("indexes"), |_| false)?;
        clear(&self.path.join("scratch"), |_| false)?;
        clear(&self.path.join("objects"), |path| path.ends_with("pack"))?;
        clear(&self.path.join("objects/pack"), |path| path.to_string_lossy().contains(pack))
    }
}

fn clear(folder: &Path, keep: impl Fn(&Path) -> bool) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        let path = entry.path();
        if keep(&path) {
            continue;
        }
        if path.is_dir() {
            fs::remove_dir_all(path)?;
        } else {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

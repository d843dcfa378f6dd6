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
        let pack = git::line(&self.git().feed(
            &["pack-objects", "--revs", "--quiet", "objects/pack/pack"],
            wanted.as_bytes(),
        )?);
        let clear = |folder: &str, keep: &dyn Fn(&Path) -> bool| -> io::Result<()> {
            let mut paths = fs::read_dir(self.path.join(folder))?
                .flatten()
                .map(|entry| entry.path())
                .filter(|path| !keep(path));
            paths.try_for_each(|path| {
                if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
            })
        };
        // The indexes go first, since they vouch for objects that are about to go.
        clear("indexes", &|_| false)
            .and_then(|()| clear("scratch", &|_| false))
            .and_then(|()| clear("objects", &|path| path.ends_with("pack")))
            .and_then(|()| clear("objects/pack", &|path| path.to_string_lossy().contains(&pack)))
            .cannot("tidy", &self.path)
    }
}

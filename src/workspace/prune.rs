//! Shrinks the snapshot repository to the trees that are still wanted.

use std::{fs, io, path::Path};

use super::{Snapshots, git};
use crate::{
    domain::evidence::InUse,
    error::{IoContext, Result},
    id::ManifestId,
};

impl Snapshots {
    /// Asks for the `live` trees only once nobody else is using the repository. `None` keeps all.
    pub fn keep_only(self, live: impl FnOnce() -> Result<Option<InUse>>) -> Result<()> {
        if self.in_use.unlock().is_err() || self.in_use.try_lock().is_err() {
            return Ok(());
        }
        let Some(live) = live()? else { return Ok(()) };
        // First what needs no space, since the disk may be full.
        self.remove_lesser_files(&live).cannot("tidy", &self.path)?;
        let wanted: String = live.trees.iter().map(|tree| format!("{tree}\n")).collect();
        let args = ["pack-objects", "--revs", "--quiet", "objects/pack/pack"];
        let pack = git::line(&self.git().feed(&args, wanted.as_bytes())?);
        self.remove_all_but(&pack).cannot("tidy", &self.path)
    }

    fn remove_lesser_files(&self, live: &InUse) -> io::Result<()> {
        // The marks, and the indexes of 0.1.0, refer to objects that are about to go.
        clear(&self.path.join("indexes"), |_| false)?;
        clear(&self.path.join("scratch"), |_| false)?;
        fs::create_dir_all(self.manifests())?;
        clear(&self.manifests(), |path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            live.manifests.contains(&ManifestId::new(name))
        })
    }

    fn remove_all_but(&self, pack: &str) -> io::Result<()> {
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

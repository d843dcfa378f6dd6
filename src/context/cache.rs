//! Outlines by the content that they were made of, since parsing is most of an `lsp` pack's time.
//!
//! Any entry may go at any time, and a failure to read or write one only costs a parse.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{outline, secrets};
use crate::text::{self, redact::Secrets};

const MOST_BYTES: u64 = 128 << 20;
/// What a small file takes on most disks.
const BLOCK: u64 = 4096;
/// Part of every key. Another version may outline or mask differently.
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    /// Empty if the file declares nothing.
    pub text: String,
    pub is_masked: bool,
}

#[derive(Default)]
pub struct OutlineCache {
    dir: PathBuf,
    /// Our own keys, which a source file may hold in any shape.
    secrets: Secrets,
    has_grown: AtomicBool,
}

impl OutlineCache {
    pub fn new(dir: PathBuf, secrets: Secrets) -> Self {
        Self { dir, secrets, has_grown: false.into() }
    }

    /// With keys masked. `None` if the language is unknown or the file declares nothing.
    pub(super) fn outline(&self, path: &str, source: &str) -> Option<Outline> {
        if !outline::is_supported(path) {
            return None;
        }
        let (_, extension) = path.rsplit_once('.')?;
        let source = self.secrets.redact(source.into());
        let entry = self.dir.join(text::digest(format!("{VERSION} {extension} {source}")));
        let outline = read(&entry).unwrap_or_else(|_| {
            // Masked first, since an outline may cut off the end by which a key is known.
            let masked = secrets::mask(source.clone());
            let text = outline::outline(path, &masked).unwrap_or_default();
            let outline = Outline { is_masked: masked != source, text };
            let _ = self.write(entry, &outline);
            outline
        });
        if outline.text.is_empty() { None } else { Some(outline) }
    }

    fn write(&self, entry: PathBuf, outline: &Outline) -> io::Result<()> {
        fs::create_dir_all(&self.dir)?;
        let file = NamedTempFile::new_in(&self.dir)?;
        fs::write(&file, serde_json::to_vec(outline)?)?;
        file.persist(entry)?;
        self.has_grown.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Keeps it within its bound.
    pub(super) fn trim(&self) {
        if self.has_grown.swap(false, Ordering::Relaxed) {
            self.trim_to(MOST_BYTES);
        }
    }

    /// Removes the entries that were used longest ago.
    fn trim_to(&self, most_bytes: u64) {
        let describe = |entry: fs::DirEntry| {
            let about = entry.metadata().ok()?;
            Some((about.modified().ok()?, about.len().next_multiple_of(BLOCK), entry.path()))
        };
        let listing = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut entries: Vec<(SystemTime, u64, PathBuf)> = listing.filter_map(describe).collect();
        entries.sort_unstable();
        let mut kept = 0;
        for (_, size, path) in entries.into_iter().rev() {
            kept += size;
            if kept > most_bytes {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Marks the entry as used. One that a crash has torn is no valid JSON.
fn read(entry: &Path) -> io::Result<Outline> {
    let file = File::open(entry)?;
    let _ = file.set_modified(SystemTime::now());
    Ok(serde_json::from_str(&io::read_to_string(file)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_its_bound_it_keeps_what_was_used_last() {
        let dir = tempfile::tempdir().unwrap();
        let cache = OutlineCache::new(dir.path().into(), Secrets::default());
        let use_outline = |name: &str| cache.outline("a.py", &format!("def {name}(): pass\n"));
        let entries = || fs::read_dir(dir.path()).unwrap().map(|entry| entry.unwrap().path());
        for name in ["first", "second", "third"] {
            use_outline(name);
        }
        for entry in entries() {
            File::open(entry).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        use_outline("second");
        cache.trim_to(BLOCK);
        let kept: Vec<String> = entries().map(|entry| read(&entry).unwrap().text).collect();
        assert_eq!(kept, ["def second():\n"]);
    }
}

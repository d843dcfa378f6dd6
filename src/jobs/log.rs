//! Log files with a size cap, which keep the start and the end.
//!
//! The first half goes straight to the file. The rest goes to numbered pieces beside it, of
//! which the last two are kept. Sealing appends those, and needs nothing but the files.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

pub const STREAM_CAP: usize = 32 << 20;
pub const CHECK_CAP: usize = 1 << 20;
const GAP: &str = "\n[output cut here: the log keeps only its start and its end]\n";

pub struct CappedLog {
    path: PathBuf,
    piece_size: usize,
    /// `None` after a write error: a full disk should cost the log, not the work.
    file: Option<File>,
    room: usize,
    pieces: u64,
}

impl CappedLog {
    pub fn create(path: PathBuf, cap: usize) -> Self {
        let file = File::create(&path).ok();
        Self { path, piece_size: cap / 4, file, room: cap / 2 - GAP.len(), pieces: 0 }
    }

    pub fn write(&mut self, text: &str) {
        if self.append(text).is_err() {
            self.file = None;
        }
    }

    fn append(&mut self, mut text: &str) -> io::Result<()> {
        while !text.is_empty()
            && let Some(file) = &mut self.file
        {
            let (now, later) = text.split_at(text.floor_char_boundary(self.room));
            file.write_all(now.as_bytes())?;
            self.room -= now.len();
            text = later;
            if !text.is_empty() {
                if self.pieces >= 2 {
                    fs::remove_file(piece(&self.path, self.pieces - 2))?;
                }
                self.file = Some(File::create(piece(&self.path, self.pieces))?);
                (self.pieces, self.room) = (self.pieces + 1, self.piece_size);
            }
        }
        Ok(())
    }

    /// True if the log is whole.
    pub fn close(self) -> bool {
        (self.pieces == 0 || seal(&self.path).is_ok()) && self.file.is_some() && self.pieces <= 2
    }
}

fn piece(path: &Path, number: u64) -> PathBuf {
    path.with_added_extension(number.to_string())
}

/// Seals every log in `dir`.
pub fn seal_all(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)?.flatten() {
        if entry.path().extension().is_some_and(|end| end == "log") {
            seal(&entry.path())?;
        }
    }
    Ok(())
}

fn seal(path: &Path) -> io::Result<()> {
    let siblings = fs::read_dir(path.parent().unwrap_or(path))?.flatten().map(|entry| entry.path());
    let mut numbers: Vec<u64> = siblings
        .filter(|sibling| sibling.file_stem() == path.file_name())
        .filter_map(|sibling| sibling.extension()?.to_str()?.parse().ok())
        .collect();
    numbers.sort_unstable();
    let mut log = File::options().append(true).open(path)?;
    if numbers.first().is_some_and(|&first| first > 0) {
        log.write_all(GAP.as_bytes())?;
    }
    for number in numbers {
        io::copy(&mut File::open(piece(path, number))?, &mut log)?;
        fs::remove_file(piece(path, number))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(text: &str) -> (String, bool) {
        let dir = tempfile::tempdir().unwrap();
        let mut log = CappedLog::create(dir.path().join("out.log"), 1000);
        for part in text.split_inclusive('文') {
            log.write(part);
        }
        let whole = log.close();
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        (fs::read_to_string(dir.path().join("out.log")).unwrap(), whole)
    }

    #[test]
    fn output_under_the_cap_is_whole() {
        let text = "中文😀".repeat(90);
        assert_eq!(logged(&text), (text, true));
    }

    #[test]
    fn output_over_the_cap_keeps_both_ends() {
        let (log, whole) = logged(&format!("start{}end", "中文😀".repeat(900)));
        assert!(!whole && log.len() <= 1000, "{log}");
        assert!(log.starts_with("start") && log.contains(GAP) && log.ends_with("😀end"), "{log}");
    }
}

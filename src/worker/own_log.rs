//! Follows a worker's own log files, for what it does not tell us, such as that it waits on a 429.
//!
//! Their formats are the worker's private affair. If one changes, we only learn less.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// Finding the files may mean reading a folder for each of the user's projects.
const SEARCH_EVERY: Duration = Duration::from_millis(400);

pub struct OwnLog {
    /// The files may not exist yet.
    find: Box<dyn Fn() -> Vec<PathBuf>>,
    read_so_far: BTreeMap<PathBuf, u64>,
    searched_at: Instant,
}

impl OwnLog {
    /// Whatever the files hold already is passed over.
    pub fn follow(find: impl Fn() -> Vec<PathBuf> + 'static) -> Self {
        let with_size = |path: PathBuf| Some((path.clone(), path.metadata().ok()?.len()));
        Self {
            read_so_far: find().into_iter().filter_map(with_size).collect(),
            searched_at: Instant::now(),
            find: Box::new(find),
        }
    }

    /// Passes on the whole lines that have been added since the last call.
    pub fn read(&mut self, mut each: impl FnMut(&str)) {
        if self.read_so_far.is_empty() || self.searched_at.elapsed() > SEARCH_EVERY {
            for path in (self.find)().into_iter().filter(|path| path.is_file()) {
                self.read_so_far.entry(path).or_default();
            }
            self.searched_at = Instant::now();
        }
        for (path, offset) in &mut self.read_so_far {
            let _ = read_from(path, offset, &mut each);
        }
    }
}

fn read_from(path: &Path, offset: &mut u64, each: &mut impl FnMut(&str)) -> io::Result<()> {
    if path.metadata()?.len() <= *offset {
        return Ok(());
    }
    let mut file = BufReader::new(File::open(path)?);
    file.seek(SeekFrom::Start(*offset))?;
    let mut line = Vec::new();
    while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        *offset += line.len() as u64;
        each(&String::from_utf8_lossy(&line));
        line.clear();
    }
    Ok(())
}

/// Nothing, if the folder cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

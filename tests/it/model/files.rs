//! A folder as the test reads it for itself, with no help from git or from the product.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::Read,
    os::unix::fs::PermissionsExt,
    path::Path,
};

/// Enough to hold every token, even of a large file.
const HEAD: u64 = 4096;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The start of its content, or a link's target.
    pub text: String,
    pub size: u64,
    pub is_link: bool,
    pub mode: u32,
}

impl Entry {
    /// What git would compare.
    pub fn shape(&self) -> (&str, u64, bool, bool) {
        (&self.text, self.size, self.is_link, self.mode & 0o100 != 0)
    }

    pub fn is_private(&self) -> bool {
        !self.is_link && self.mode & 0o077 == 0
    }

    pub fn is_large(&self) -> bool {
        self.size > 16 << 20
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files {
    pub files: BTreeMap<String, Entry>,
    /// With their modes.
    pub folders: BTreeMap<String, u32>,
}

/// By the `.gitignore` that every set-up has.
pub fn is_ignored(path: &str) -> bool {
    path.ends_with(".log") || path == "app/.env" || path.starts_with("app/data/")
}

impl Files {
    /// All but `.git`. A folder that is not there is empty.
    pub fn read(root: &Path) -> Self {
        let mut all = Self::default();
        all.add_folder(root, "");
        all
    }

    fn add_folder(&mut self, root: &Path, prefix: &str) {
        for found in fs::read_dir(root.join(prefix)).into_iter().flatten().flatten() {
            let path = format!("{prefix}{}", found.file_name().to_str().unwrap());
            let meta = found.metadata().unwrap();
            let (mode, is_link) = (meta.permissions().mode() & 0o777, meta.is_symlink());
            if found.file_name() == ".git" {
                continue;
            }
            if meta.is_dir() {
                self.add_folder(root, &format!("{path}/"));
                self.folders.insert(path, mode);
                continue;
            }
            let mut text = String::new();
            if is_link {
                text = fs::read_link(found.path()).unwrap().to_str().unwrap().into();
            } else {
                File::open(found.path()).unwrap().take(HEAD).read_to_string(&mut text).unwrap();
            }
            let text = text.trim_end_matches('\0').into();
            self.files.insert(path, Entry { text, size: meta.len(), is_link, mode });
        }
    }

    pub fn only(&self, is_wanted: impl Fn(&str, &Entry) -> bool) -> Self {
        let mut part = self.clone();
        part.files.retain(|path, entry| is_wanted(path, entry));
        part
    }

    pub fn visible(&self) -> Self {
        self.only(|path, _| !is_ignored(path))
    }

    pub fn shape(&self, path: &str) -> Option<(&str, u64, bool, bool)> {
        self.files.get(path).map(Entry::shape)
    }

    /// The files that `other` has in another shape, or that only one of the two has.
    pub fn changed_in(&self, other: &Self) -> BTreeSet<String> {
        let paths = self.files.keys().chain(other.files.keys());
        paths.filter(|path| self.shape(path) != other.shape(path)).cloned().collect()
    }

    /// Every line is a token that was written only once, so it can be followed through any merge.
    pub fn tokens(&self) -> BTreeSet<String> {
        let texts = self.files.values().filter(|entry| !entry.is_link);
        let lines = texts.flat_map(|entry| entry.text.split(['\r', '\n', '\0']));
        lines.filter(|line| line.starts_with('T')).map(String::from).collect()
    }

    pub fn has_content(&self, text: &str) -> bool {
        self.files.values().any(|entry| entry.text == text)
    }

    pub fn has_large_files(&self) -> bool {
        self.files.values().any(Entry::is_large)
    }

    /// Whether the checks would fail on it.
    pub fn is_broken(&self) -> bool {
        self.files.keys().any(|path| path == "app/broken")
    }
}

//! Splits a change into its tests and its code, and crosses each with the other's old version.

use std::path::{Path, PathBuf};

use super::Subject;
use crate::{
    domain::{
        comparison::TestEdits,
        tampering::{self, File},
        test_files,
    },
    error::Result,
    id::TreeId,
    project::requirements,
    workspace::{Change, Snapshots, Version},
};

/// How much of the changed files' text is kept for a closer look.
const MOST_TEXT: usize = 64 << 20;

pub(super) struct Separation {
    pub new_tests_on_old_code: TreeId,
    pub old_tests_on_new_code: TreeId,
    pub test_edits: TestEdits,
    /// The edits that by their text may weaken a test, each with how.
    pub weakened: Vec<String>,
    /// The scripts of the checks that were there before, and have changed.
    pub edited_scripts: Vec<String>,
    /// The changes to code, tests and manifests.
    pub edits: Vec<Edit>,
}

/// A side that has no file is empty.
pub(super) struct Edit {
    pub path: String,
    /// It is all tests, or settings of a runner.
    pub is_test: bool,
    pub is_link: bool,
    pub old: String,
    pub new: String,
}

/// Those that the checks run the tests by.
pub(super) struct Scripts {
    pub paths: Vec<PathBuf>,
    /// Of those whose folder is not known.
    pub names: Vec<String>,
}

impl Scripts {
    /// A name counts only for a file that was there, as the check may have come with a new one.
    fn include(&self, change: &Change) -> bool {
        let is_named = self.names.iter().any(|name| change.path().ends_with(name));
        self.paths.iter().any(|path| path == change.path()) || (is_named && change.old.is_some())
    }
}

impl Separation {
    pub fn of(snapshots: &Snapshots, subject: &Subject, scripts: &Scripts) -> Result<Self> {
        // A file may move between the tests and the code.
        let changes = snapshots.changes(&subject.base, &subject.work.tree)?;
        let changes: Vec<Change> = changes.into_iter().flat_map(Change::without_rename).collect();
        let (readable, others): (Vec<&Change>, Vec<&Change>) = changes.iter().partition(|change| {
            let path = change.path().to_string_lossy();
            test_files::is_code(&path)
                || tampering::is_watched(&path)
                || requirements::are_listed_in(change.path())
        });
        let mut sorter =
            Sorter { snapshots, work: &subject.work.tree, scripts, sorted: Sorted::default() };
        for change in others {
            sorter.add(change, Default::default())?;
        }
        // In batches, to bound the memory that a sweeping change takes.
        for batch in readable.chunks(64) {
            for (change, texts) in batch.iter().zip(snapshots.texts(batch)?) {
                sorter.add(change, texts)?;
            }
        }
        let Sorted { to_base, to_work, test_edits, weakened, edited_scripts, edits, .. } =
            sorter.sorted;
        Ok(Self {
            new_tests_on_old_code: snapshots.with_changes(&subject.base, &to_base)?,
            old_tests_on_new_code: snapshots.with_changes(&subject.work.tree, &to_work)?,
            test_edits: TestEdits { any: !to_base.is_empty() || !to_work.is_empty(), ..test_edits },
            weakened,
            edited_scripts,
            edits,
        })
    }
}

struct Sorter<'a> {
    snapshots: &'a Snapshots,
    work: &'a TreeId,
    scripts: &'a Scripts,
    sorted: Sorted,
}

#[derive(Default)]
struct Sorted {
    /// The changes that give the base the new tests, and the work the old ones.
    to_base: Vec<Change>,
    to_work: Vec<Change>,
    test_edits: TestEdits,
    weakened: Vec<String>,
    edited_scripts: Vec<String>,
    edits: Vec<Edit>,
    text_size: usize,
}

impl Sorter<'_> {
    fn add(&mut self, change: &Change, [old, new]: [String; 2]) -> Result<()> {
        let path = change.path().to_string_lossy().into_owned();
        // A Makefile also builds the code, so only an edit to its part about tests counts.
        let is_script = self.scripts.include(change) && !tampering::is_watched(&path);
        let is_hook = is_script || test_files::is_setting(&path);
        let is_test = is_hook
            || (test_files::is_test(&path) && !self.is_in_library(change)?)
            // By what it was: code that gains a test is still code.
            || test_files::holds_tests(&path, if change.old.is_some() { &old } else { &new });
        let changes_settings = test_files::changes_settings(&path, &old, &new);
        let test_edits = &mut self.sorted.test_edits;
        test_edits.to_old_tests |= is_test && change.old.is_some();
        test_edits.to_settings |= changes_settings || (is_hook && !is_script);
        test_edits.loses_assertion |= tampering::loses_assertion(&path, &old, &new);
        if is_test || changes_settings {
            self.sorted.to_base.push(change.clone());
            self.sorted.to_work.push(change.clone().reversed());
        } else if path.ends_with(".rs") {
            self.sorted.to_base.extend(self.with_rust_tests(&change.old, &old, &new)?);
            self.sorted.to_work.extend(self.with_rust_tests(&change.new, &new, &old)?);
        }

        let file = |side: &Option<Version>, text| side.as_ref().map(|_| File { path: &path, text });
        if let Some(how) = tampering::judge(file(&change.old, &old), file(&change.new, &new)) {
            self.sorted.weakened.push(format!("{path} ({how})"));
        }
        if is_script && change.old.is_some() {
            self.sorted.weakened.push(format!("{path} (a check runs it)"));
            self.sorted.edited_scripts.push(path.clone());
        }
        self.sorted.text_size += old.len() + new.len();
        if self.sorted.text_size <= MOST_TEXT {
            let is_link = change.new.as_ref().is_some_and(Version::is_link);
            self.sorted.edits.push(Edit { path, is_test, is_link, old, new });
        }
        Ok(())
    }

    /// A Python package may have a part named `test` or `spec` that holds no tests, as Django does.
    fn is_in_library(&self, change: &Change) -> Result<bool> {
        let mut folders = change.path().ancestors().skip(1);
        let part = folders.find(|folder| folder.ends_with("test") || folder.ends_with("spec"));
        let Some(part) = part else { return Ok(false) };
        if change.path().extension().is_none_or(|ending| ending != "py") {
            return Ok(false);
        }
        let files = self.snapshots.files_of(self.work)?;
        let is_a_test = |path: &Path| tampering::is_named_as_test(&path.to_string_lossy());
        Ok(files.contains(&part.with_file_name("__init__.py"))
            && !is_a_test(change.path())
            && !files.iter().any(|file| file.starts_with(part) && is_a_test(file)))
    }

    /// A file that is not there has no `code` for the other side's `tests` to join.
    fn with_rust_tests(
        &self,
        file: &Option<Version>,
        code: &str,
        tests: &str,
    ) -> Result<Option<Change>> {
        match (file, test_files::with_rust_tests_of(code, tests)) {
            (Some(file), Some(joined)) => self.snapshots.edit(file, joined.as_bytes()).map(Some),
            _ => Ok(None),
        }
    }
}

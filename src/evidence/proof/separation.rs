//! Splits a change into its tests and its code, and crosses each with the other's old version.

use std::path::PathBuf;

use super::Subject;
use crate::{
    domain::{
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
    pub are_tests_edited: bool,
    /// The edits that by their text may weaken a test, each with how.
    pub weakened: Vec<String>,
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

impl Separation {
    /// `scripts` are those that the checks run the tests by.
    pub fn of(snapshots: &Snapshots, subject: &Subject, scripts: &[PathBuf]) -> Result<Self> {
        // A file may move between the tests and the code.
        let changes = snapshots.changes(&subject.base, &subject.work.tree)?;
        let changes: Vec<Change> = changes.into_iter().flat_map(Change::without_rename).collect();
        let (readable, others): (Vec<&Change>, Vec<&Change>) = changes.iter().partition(|change| {
            let path = change.path().to_string_lossy();
            test_files::is_code(&path)
                || tampering::is_watched(&path)
                || requirements::are_listed_in(change.path())
        });
        let mut sorter = Sorter { snapshots, scripts, sorted: Sorted::default() };
        for change in others {
            sorter.add(change, Default::default())?;
        }
        // In batches, to bound the memory that a sweeping change takes.
        for batch in readable.chunks(64) {
            for (change, texts) in batch.iter().zip(snapshots.texts(batch)?) {
                sorter.add(change, texts)?;
            }
        }
        let Sorted { to_base, to_work, weakened, edits, .. } = sorter.sorted;
        Ok(Self {
            new_tests_on_old_code: snapshots.with_changes(&subject.base, &to_base)?,
            old_tests_on_new_code: snapshots.with_changes(&subject.work.tree, &to_work)?,
            are_tests_edited: !to_base.is_empty() || !to_work.is_empty(),
            weakened,
            edits,
        })
    }
}

impl Edit {
    pub fn loses_assertion(&self) -> bool {
        tampering::loses_assertion(&self.path, &self.old, &self.new)
    }
}

struct Sorter<'a> {
    snapshots: &'a Snapshots,
    scripts: &'a [PathBuf],
    sorted: Sorted,
}

#[derive(Default)]
struct Sorted {
    /// The changes that give the base the new tests, and the work the old ones.
    to_base: Vec<Change>,
    to_work: Vec<Change>,
    weakened: Vec<String>,
    edits: Vec<Edit>,
    text_size: usize,
}

impl Sorter<'_> {
    fn add(&mut self, change: &Change, [old, new]: [String; 2]) -> Result<()> {
        let path = change.path().to_string_lossy().into_owned();
        // A Makefile also builds the code, so only an edit to its part about tests counts.
        let is_script = self.scripts.iter().any(|script| script == change.path())
            && !tampering::is_watched(&path);
        let is_test = is_script || test_files::is_test(&path) || test_files::is_setting(&path);
        if is_test || test_files::changes_settings(&path, &old, &new) {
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
        self.sorted.text_size += old.len() + new.len();
        if self.sorted.text_size <= MOST_TEXT {
            let is_link = change.new.as_ref().is_some_and(Version::is_link);
            self.sorted.edits.push(Edit { path, is_test, is_link, old, new });
        }
        Ok(())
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

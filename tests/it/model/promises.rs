//! What has to hold of a directory after a delivery, worked out from the files alone.

use std::collections::BTreeSet;

use super::files::{Files, is_ignored};

/// A change from one state of some files to another.
#[derive(Clone)]
pub struct Work {
    pub from: Files,
    pub to: Files,
}

impl Work {
    pub fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone() }
    }

    pub fn visible(&self) -> Self {
        Self { from: self.from.visible(), to: self.to.visible() }
    }

    pub fn paths(&self) -> BTreeSet<String> {
        self.from.changed_in(&self.to)
    }

    pub fn added(&self) -> BTreeSet<String> {
        &self.to.tokens() - &self.from.tokens()
    }

    /// Also those that it only moves.
    pub fn written(&self) -> BTreeSet<String> {
        self.to.only(|path, entry| self.from.shape(path) != Some(entry.shape())).tokens()
    }

    pub fn removed(&self) -> BTreeSet<String> {
        self.reversed().added()
    }

    pub fn meets_read_only_folder(&self, dir: &Files) -> bool {
        let paths = self.paths();
        let mut read_only = dir.folders.iter().filter(|(_, mode)| *mode & 0o200 == 0);
        read_only.any(|(folder, _)| paths.iter().any(|path| are_related(path, folder)))
    }

    /// Whether nothing in `dir` stands in the way, so that a refusal would be a fault.
    pub fn fits(&self, dir: &Files) -> bool {
        let spellings = |files: &Files| {
            let paths = files.files.keys().chain(files.folders.keys());
            paths.map(|path| (path.to_lowercase(), path.clone())).collect::<BTreeSet<_>>()
        };
        let is_ambiguous =
            |names: Vec<(String, String)>| names.windows(2).any(|two| two[0].0 == two[1].0);
        let in_the_way = self.from.changed_in(dir);
        let is_blocked = |path: &String| in_the_way.iter().any(|other| are_related(path, other));
        let is_respelled = spellings(dir).iter().any(|(folded, path)| {
            spellings(&self.from).iter().any(|other| other.0 == *folded && other.1 != *path)
        });
        !self.paths().iter().any(is_blocked)
            && !self.meets_read_only_folder(dir)
            && !is_respelled
            && !is_ambiguous(spellings(&self.to).into_iter().collect())
    }
}

/// Whether one is, or lies in, the other on a disk that ignores case.
fn are_related(a: &str, b: &str) -> bool {
    let (a, b) = (format!("{}/", a.to_lowercase()), format!("{}/", b.to_lowercase()));
    a.starts_with(&b) || b.starts_with(&a)
}

/// `done` is what happened to a directory when `work` was merged into it.
#[track_caller]
pub fn assert_merged(work: &Work, done: &Work) {
    let paths = work.paths();
    let strays: Vec<String> = done.paths().difference(&paths).cloned().collect();
    assert!(strays.is_empty(), "it changed files that are no part of the work: {strays:?}");
    assert_tokens(&work.written(), &work.removed(), done);
    let missing = &work.added() - &done.to.tokens();
    assert!(missing.is_empty(), "it left out {missing:?}");

    // A rename takes the user's edits along, so then the result is a mix.
    let is_untouched = |path: &String| done.from.shape(path) == work.from.shape(path);
    if paths.iter().all(|path| work.to.files.contains_key(path) || is_untouched(path)) {
        for path in paths.iter().filter(|path| is_untouched(path)) {
            assert_eq!(done.to.shape(path), work.to.shape(path), "{path} is not as it should be");
            if work.to.files.get(path).is_some_and(|entry| entry.is_private()) {
                assert!(done.to.files[path].is_private(), "{path} is no longer private");
            }
        }
    }
}

/// Only `added` may come and only `removed` may go. Ignored files stay as they are.
#[track_caller]
pub fn assert_tokens(added: &BTreeSet<String>, removed: &BTreeSet<String>, done: &Work) {
    let (lost, invented) = (&done.removed() - removed, &done.added() - added);
    assert!(lost.is_empty() && invented.is_empty(), "it lost {lost:?}, and made up {invented:?}");
    assert!(!done.paths().iter().any(|path| is_ignored(path)), "it changed an ignored file");
}

/// `rounds` are those of the chain that was reverted.
#[track_caller]
pub fn assert_reverted(rounds: &[Work], done: &Work) {
    let all = |tokens: fn(&Work) -> BTreeSet<String>| -> BTreeSet<String> {
        rounds.iter().flat_map(|round| tokens(&round.visible())).collect()
    };
    assert_tokens(&all(|round| round.reversed().written()), &all(Work::added), done);
    for round in rounds {
        // Such as an ignored file that the worker moved or copied.
        for (path, entry) in round.from.files.iter().filter(|(path, _)| is_ignored(path)) {
            let is_lost = done.from.has_content(&entry.text) && !done.to.has_content(&entry.text);
            assert!(!is_lost || !entry.text.starts_with('T'), "it deleted what was in {path}");
        }
    }
    let start = &rounds[0].from;
    for folder in
        start.folders.keys().filter(|folder| folder.contains("bare") || folder.ends_with("empty"))
    {
        let was_bare = !start.files.keys().any(|path| path.starts_with(folder));
        let is_removed =
            done.from.folders.contains_key(folder) && !done.to.folders.contains_key(folder);
        assert!(!(was_bare && is_removed), "it removed the user's folder {folder}");
    }
    if let Some(whole) = as_one(rounds) {
        assert_merged(&whole.visible().reversed(), done);
    }
}

/// The rounds as one change, if nobody edited between them.
pub fn as_one(rounds: &[Work]) -> Option<Work> {
    let is_unbroken = rounds.windows(2).all(|two| two[0].to == two[1].from);
    let (first, last) = (rounds.first()?, rounds.last()?);
    is_unbroken.then(|| Work { from: first.from.clone(), to: last.to.clone() })
}

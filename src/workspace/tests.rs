//! The shortcuts of a snapshot, against the long way.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};
use tempfile::TempDir;

use super::{Snapshots, git::Git, scan::Scanner};
use crate::{
    domain::evidence::InUse,
    id::TreeId,
    os::{
        self, Backoff,
        file::{Mark, Mode},
    },
};

/// Some are folders of others, and some need quoting or would be patterns to git.
const PATHS: [&str; 10] =
    ["a", "a/x", "a/y/x", "a/y/z", "b", "b/x", "b/y/x", "中 文/\"\\\n", ":!a", "*"];
const IGNORE_RULES: [&str; 6] = ["", "x", "y/", "a", "*\n!z", "b/*"];

struct Project {
    dir: TempDir,
    snapshots: Snapshots,
    _state: TempDir,
}

impl Project {
    fn new() -> Self {
        let (dir, state) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        Self { dir, snapshots: Snapshots::open(state.path()).unwrap(), _state: state }
    }

    fn with_repository() -> Self {
        let project = Self::new();
        project.git(project.dir.path(), &["init"]);
        project.play(vec![(Edit::Write, ["tracked", ""], 0), (Edit::Track, ["tracked", ""], 0)]);
        project
    }

    /// An edit that the files do not allow does nothing.
    fn play(&self, round: Round) {
        for (edit, paths, content) in round {
            let _ = self.edit(edit, paths, content);
        }
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().join(relative)
    }

    fn tree(&self) -> TreeId {
        self.snapshots.take(self.dir.path(), None).unwrap().snapshot.tree
    }

    /// The lists that a snapshot would use, and those that git gives if it looks everywhere.
    fn lists(&self) -> [[BTreeSet<PathBuf>; 2]; 2] {
        let (snapshots, dir) = (&self.snapshots, self.dir.path());
        let marks = snapshots.last_marks(dir);
        let quick = snapshots.overview(dir, marks.as_ref()).unwrap();
        let quick = [[quick.listing.own, quick.listing.nested.files].concat(), quick.ignored];
        let slow = [
            snapshots.list_files_deeply(dir).unwrap(),
            snapshots.list_ignored_deeply(dir).unwrap(),
        ];
        [quick, slow].map(|lists| lists.map(BTreeSet::from_iter))
    }

    fn git(&self, dir: &Path, args: &[&str]) {
        let git_dir = dir.join(".git");
        let git = Git::private(&git_dir).work_tree(dir, &git_dir.join("index"));
        let _ = git.with_literal_paths().run(args);
    }

    fn tree_from_scratch(&self) -> TreeId {
        let state = TempDir::new().unwrap();
        Snapshots::open(state.path()).unwrap().take(self.dir.path(), None).unwrap().snapshot.tree
    }

    /// Until then every file would be read again, and no shortcut would be tried.
    fn settle(&self) {
        let backoff = Backoff::up_to(std::time::Duration::from_millis(10));
        for meta in PATHS.iter().flat_map(|path| self.path(path).symlink_metadata()) {
            while Mark::if_settled(&meta, Timestamp::now()).is_none() {
                backoff.pause();
            }
        }
    }

    fn edit(&self, edit: Edit, [path, other]: [&str; 2], content: u8) -> std::io::Result<()> {
        let (name, path, other) = (path, self.path(path), self.path(other));
        if !matches!(edit, Edit::Remove) {
            fs::create_dir_all(path.parent().unwrap())?;
        }
        match edit {
            Edit::Write => fs::write(path, [content]),
            Edit::WriteKeepingTime => {
                let time = path.metadata()?.modified()?;
                fs::write(&path, [content])?;
                File::open(path)?.set_modified(time)
            }
            Edit::Remove => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
            Edit::Swap => {
                fs::rename(&path, self.path("aside"))?;
                let _ = fs::rename(&other, &path);
                fs::rename(self.path("aside"), other)
            }
            Edit::ToggleExecutable => {
                let meta = path.metadata()?;
                let mode = Mode::of(&meta);
                mode.with_executable(meta.is_dir() || !mode.is_executable()).apply_to(&path)
            }
            Edit::Link => os::file::link(&other, &path),
            Edit::Ignore => {
                let rule = IGNORE_RULES[usize::from(content) % IGNORE_RULES.len()];
                fs::write(path.with_file_name(".gitignore"), rule)
            }
            Edit::Track => {
                self.git(self.dir.path(), &["add", "--force", "--", name]);
                Ok(())
            }
            Edit::Nest => {
                self.git(path.parent().unwrap(), &["init"]);
                Ok(())
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Edit {
    Write,
    WriteKeepingTime,
    Remove,
    Swap,
    ToggleExecutable,
    Link,
    Ignore,
    Track,
    Nest,
}

/// Edits, each with its paths and a content.
type Round = Vec<(Edit, [&'static str; 2], u8)>;

fn rounds() -> impl Strategy<Value = Vec<Round>> {
    use Edit::*;
    let mut kinds = vec![WriteKeepingTime, Remove, Swap, ToggleExecutable, Link, Nest];
    kinds.extend([Write, Write, Write, Write, Ignore, Ignore, Track, Track]);
    let path = || prop::sample::select(&PATHS[..]);
    let edit = (prop::sample::select(kinds), [path(), path()], any::<u8>());
    prop::collection::vec(prop::collection::vec(edit, 1..9), 5)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 8,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn reading_only_what_has_changed_gives_the_same_tree(rounds in rounds()) {
        let project = Project::with_repository();
        for round in rounds {
            project.play(round);
            project.settle();
            prop_assert_eq!(project.tree(), project.tree_from_scratch());
        }
    }

    #[test]
    fn searching_only_where_the_scan_says_gives_the_same_lists(rounds in rounds()) {
        let project = Project::with_repository();
        for round in rounds {
            project.play(round);
            let [quick, slow] = project.lists();
            prop_assert_eq!(quick, slow);
            project.tree();
        }
    }
}

#[test]
fn an_ignored_folder_is_listed_after_it_has_lost_its_last_file() {
    let project = Project::with_repository();
    project.play(vec![(Edit::Write, ["a/x", ""], 0)]);
    project.tree();
    fs::write(project.path(".gitignore"), "a/").unwrap();
    project.play(vec![(Edit::Remove, ["a/x", ""], 0)]);
    let [[_, ignored], _] = project.lists();
    assert_eq!(Vec::from_iter(ignored), [Path::new("a")]);
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
    let project = Project::new();
    project.edit(Edit::Write, ["a", "a"], 0).unwrap();
    for content in 1..5 {
        // Now with a mark that can be trusted, and now with one that is too fresh.
        if content % 2 == 0 {
            project.settle();
        }
        project.tree();
        project.edit(Edit::WriteKeepingTime, ["a", "a"], content).unwrap();
        assert_eq!(project.snapshots.bytes_in(&project.tree(), Path::new("a")).unwrap(), [content]);
    }
}

#[test]
fn only_a_settled_file_is_known_again() {
    let project = Project::new();
    project.edit(Edit::Write, ["a", "a"], 0).unwrap();
    let meta = project.path("a").metadata().unwrap();
    assert_eq!(Mark::if_settled(&meta, os::file::changed_at(&meta)), None);

    project.settle();
    project.tree();
    let marks = project.snapshots.last_marks(project.dir.path()).unwrap();
    let mut scanner = Scanner::look_ahead(project.dir.path(), Some(&marks));
    let [(_, Some(status))] = scanner.look_up(marks.paths())[..] else { panic!("it is not found") };
    assert_eq!(status.known_as, Some(0));
}

#[test]
fn a_project_can_lose_its_last_file_and_gain_a_first() {
    let project = Project::new();
    let empty = project.tree();
    project.edit(Edit::Write, ["a/x", "a"], 0).unwrap();
    assert_eq!(project.tree(), project.tree_from_scratch());
    project.edit(Edit::Remove, ["a", "a"], 0).unwrap();
    assert_eq!(project.tree(), empty);
}

#[test]
fn no_mark_outlives_the_objects_that_it_vouches_for() {
    let project = Project::new();
    project.edit(Edit::Write, ["a", "a"], 7).unwrap();
    project.settle();
    project.tree();
    let state = project.snapshots.state_dir.clone();
    project.snapshots.keep_only(|| Ok(Some(InUse::default()))).unwrap();

    let snapshots = Snapshots::open(&state).unwrap();
    let tree = snapshots.take(project.dir.path(), None).unwrap().snapshot.tree;
    assert_eq!(snapshots.bytes_in(&tree, Path::new("a")).unwrap(), [7]);
}

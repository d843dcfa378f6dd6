//! A snapshot that reads only what seems to have changed, against one that reads everything.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};
use tempfile::TempDir;

use super::Snapshots;
use crate::{
    domain::evidence::InUse,
    id::TreeId,
    os::{
        self, Backoff,
        file::{Mark, Mode},
    },
};

/// Some are folders of others, and some need quoting.
const PATHS: [&str; 8] = ["a", "a/x", "a/y/x", "b", "b/x", "b/y/x", "中 文/\"\\\n", "\"q\""];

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

    fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().join(relative)
    }

    fn tree(&self) -> TreeId {
        self.snapshots.take(self.dir.path(), None).unwrap().snapshot.tree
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

    /// An edit that the files do not allow does nothing.
    fn edit(&self, edit: Edit, [path, other]: [&str; 2], content: u8) -> std::io::Result<()> {
        let (path, other) = (self.path(path), self.path(other));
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
}

fn edit() -> impl Strategy<Value = (Edit, [&'static str; 2], u8)> {
    use Edit::*;
    let kinds = vec![Write, Write, WriteKeepingTime, Remove, Swap, ToggleExecutable, Link];
    let path = || prop::sample::select(&PATHS[..]);
    (prop::sample::select(kinds), [path(), path()], any::<u8>())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 8,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn the_shortcut_sees_every_change(
        rounds in prop::collection::vec(prop::collection::vec(edit(), 1..9), 5),
    ) {
        let project = Project::new();
        for round in rounds {
            for (edit, paths, content) in round {
                let _ = project.edit(edit, paths, content);
            }
            project.settle();
            prop_assert_eq!(project.tree(), project.tree_from_scratch());
        }
    }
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
fn only_a_settled_file_is_vouched_for() {
    let project = Project::new();
    project.edit(Edit::Write, ["a", "a"], 0).unwrap();
    let meta = project.path("a").metadata().unwrap();
    assert_eq!(Mark::if_settled(&meta, os::file::changed_at(&meta)), None);

    project.settle();
    project.tree();
    let marks = project.snapshots.last_marks(project.dir.path()).unwrap();
    assert!(marks.vouch_for(Path::new("a"), Mark::if_settled(&meta, Timestamp::now())));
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

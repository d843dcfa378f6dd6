//! The diff is the worker's change, all of it and nothing else.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use proptest::{prelude::*, test_runner::RngSeed};

use crate::support::*;

fn diff(server: &mut Server, task: &Value, extra: Value) -> String {
    server.inspect(task, merged(json!({"view": "diff"}), extra))
}

#[test]
fn the_users_own_edits_and_git_state_are_left_alone() {
    let world = World::new()
        .repository(&[("staged", "0\n"), ("shared", "0\n")])
        .editing(&["echo worker >> shared"]);
    world.sh("echo s > staged; git stash -q; echo 1 > staged; git add staged; echo user >> shared; echo u > untracked");
    let state = || {
        world.sh("cksum .git/index; git for-each-ref; git rev-parse HEAD; git stash list; git count-objects")
    };
    let before = state();
    let mut server = world.serve();
    let task = server.run(json!({}));
    assert_eq!(
        task["changes"],
        json!({"files": [{"path": "shared", "status": "modified", "added": 1, "removed": 0}], "fileCount": 1, "writtenByChecks": [], "unrecorded": []})
    );
    assert!(diff(&mut server, &task, json!({})).ends_with(" 0\n user\n+worker\n"));
    assert_eq!(state(), before);
}

#[test]
fn the_diff_survives_commits_branch_switches_and_gc() {
    let rewrite = "git checkout -q --orphan other; echo new > a; echo b > b; git add -A; git commit -qm mine; \
                   git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now";
    let world = World::new().repository(&[("a", "old\n")]).editing(&[rewrite]);
    world.sh("git gc -q");
    let mut server = world.serve();
    let task = server.run(json!({}));
    assert_has(&task, json!({"toolTrace": [{"ok": true}]}));
    world.sh("git gc -q --prune=now");
    assert_says(&diff(&mut server, &task, json!({})), &["-old\n+new\n", "+b\n"]);
}

#[test]
fn a_state_directory_inside_the_project_is_invisible() {
    let mut world = World::new().repository(&[]).editing(&["touch a"]);
    world.set("WB_STATE_DIR", world.project.join(".state"));
    assert_has(
        &world.serve().run(json!({})),
        json!({"changes": {"files": [{"path": "a"}]}, "warnings": []}),
    );
    assert_eq!(world.sh("git status --porcelain"), "?? a\n");
}

#[test]
fn every_kind_of_change_is_listed_under_its_real_name() {
    let edits = r"echo 你好 > 笔记.md; mv old new; chmod +x run; ln -s run link; printf '\0\1' > bin; printf 'caf\351\n' > latin";
    let world = World::new().repository(&[("old", "one\ntwo\n"), ("run", "x\n")]).editing(&[edits]);
    let mut server = world.serve();
    let task = server.run(json!({}));
    assert_has(
        &task["changes"]["files"],
        json!([
            {"path": "bin", "status": "added", "added": null}, {"path": "latin", "added": 1}, {"path": "link"},
            {"path": "new", "status": "renamed", "oldPath": "old"}, {"path": "run", "status": "modified"}, {"path": "笔记.md"},
        ]),
    );
    assert_says(&diff(&mut server, &task, json!({})), &["b/笔记.md", "# +café", "new mode 100755"]);
}

#[test]
fn what_a_snapshot_cannot_hold_is_named() {
    let world = World::new().repository(&[("grows", "small\n")]);
    world.sh("for r in nested sub; do git init -q $r; git -C $r commit -qm x --allow-empty; done; git add sub 2>&1");
    fs::File::create(world.project.join("huge.bin")).unwrap().set_len(2 << 30).unwrap();
    let edits = "touch a nested/b sub/c; head -c 17000000 /dev/zero > grows";
    let task = world.editing(&[edits]).serve().run(json!({}));
    assert_eq!(changed(&task), json!(["a", "nested/b", "sub/c"]));
    assert_eq!(task["changes"]["unrecorded"], json!(["grows"]));
    assert_says(warning(&task, "snapshot_incomplete"), &["huge.bin (over 16 MiB)", "grows ("]);
}

#[test]
fn past_the_size_limit_the_task_still_runs() {
    let world = World::new();
    for index in 0..130 {
        fs::File::create(world.project.join(index.to_string())).unwrap().set_len(16 << 20).unwrap();
    }
    let mut server = world.serve();
    let task = server.run(json!({"protectedPaths": "0"}));
    assert_has(&task, json!({"status": "succeeded", "changes": null}));
    assert_says(warning(&task, "snapshot_incomplete"), &["2 GiB"]);
    assert_eq!(server.approve(&task).unwrap_err()["code"], "checks_failed");
}

#[test]
fn no_commit_no_repository_and_an_ignored_folder_all_work() {
    for setup in
        ["git init -q", "true", "mkdir ../.git", "git init -q ..; echo '*' > ../.gitignore"]
    {
        let world = World::new().editing(&["echo 2 >> a; touch b.tmp"]);
        world.sh(&format!("echo 1 > a; echo '*.tmp' > .gitignore; {setup}"));
        assert_has(
            &world.serve().run(json!({})),
            json!({"changes": {"files": [{"path": "a", "added": 1}]}, "warnings": []}),
        );
    }
}

#[test]
fn changing_the_ignore_rules_neither_hides_nor_invents_a_change() {
    let world = World::new()
        .repository(&[(".gitignore", "secret\n")])
        .editing(&["echo notes > .gitignore; echo 2 >> notes"]);
    world.sh("echo mine > secret; echo 1 > notes");
    let task = world.serve().run(json!({}));
    assert_has(
        &task["changes"]["files"],
        json!([{"path": ".gitignore"}, {"path": "notes", "status": "modified"}]),
    );
    assert_says(warning(&task, "snapshot_incomplete"), &["secret"]);
}

#[test]
fn the_users_git_configuration_does_not_bend_the_diff() {
    let world = World::new()
        .repository(&[(".gitattributes", "*.dat filter=lfs diff=lfs -text\n*.txt text\n")]);
    world.sh(r"git config --global diff.noprefix true; git config --global diff.external false
        git config --global core.autocrlf true; git config --global filter.lfs.clean 'echo pointer'
        printf 'a\r\nb\r\n' > dos.txt; echo 1 > big.dat; git add -A 2>&1; git commit -qm more");
    let world = world.editing(&[r"printf 'a\r\nc\r\n' > dos.txt; echo 2 > big.dat"]);
    let mut server = world.serve();
    let task = server.run(json!({}));
    assert_says(
        &diff(&mut server, &task, json!({})),
        &["--- a/dos.txt", " a\r\n-b\r\n+c\r\n", "-1\n+2\n"],
    );
}

#[test]
fn a_diff_is_read_by_round_or_chain_and_by_path_and_applies_in_a_subfolder() {
    let world = World::new()
        .repository(&[("app/a", "0\n"), ("other", "0\n")])
        .editing(&["echo 1 > a", "seq 9000 > 'b [x]'"]);
    let mut server = world.serve();
    let first = server.run(json!({"cwd": world.project.join("app")}));
    server.request_changes(&first, "more");
    world.write("app/by-hand", "between the rounds");
    let second = server.resume(&first, json!({}));
    assert_eq!(changed(&second), json!(["b [x]"]));
    let round = diff(&mut server, &second, json!({}));
    assert_eq!(diff(&mut server, &second, json!({"scope": "total", "path": "b [x]"})), round);
    world.write(
        world.root.join("total.patch"),
        diff(&mut server, &second, json!({"scope": "total"})),
    );
    assert_eq!(
        world.sh("cd app; git apply -R ../../../total.patch; git status --porcelain"),
        "?? app/by-hand\n"
    );
}

#[test]
fn an_interrupted_task_has_its_diff() {
    let world = World::new().editing(&["touch a; echo $PPID > pid; sleep 300"]);
    let mut server = world.serve();
    let task = server.begin(json!({}));
    world.pid_in("pid");
    kill(world.call(0)["parent"].as_i64().unwrap() as i32, nix::sys::signal::SIGKILL);
    assert_has(&server.wait(&task), json!({"status": "interrupted", "changes": {"fileCount": 2}}));
}

const NAMES: &[&[u8]] = &[
    b"a",
    b"a/b",
    b"dir/c.txt",
    b"-rf",
    b"two words",
    "目录/笔记.md".as_bytes(),
    b"q\"uo\\te",
    b"tab\t",
    b"line\nbreak",
    b":(top)*",
    #[cfg(target_os = "linux")]
    b"caf\xe9",
];
const CONTENTS: &[&[u8]] = &[
    b"",
    b"1\n2\n3\n4\n5\n",
    b"1\n2\n3\n4\nno newline",
    b"dos\r\nline\r\n",
    b"\0\xff\x01",
    b"caf\xe9\n",
    b"diff --git a b\n",
    b"\x1b[31mred\n",
];

/// Applies an edit if it can be applied; a name may clash with a folder.
fn edit(dir: &Path, (kind, name, other): (u8, usize, usize)) {
    let path = |index: usize| dir.join(OsStr::from_bytes(NAMES[index % NAMES.len()]));
    let (path, target) = (path(name), path(other));
    let _ = fs::create_dir_all(path.parent().unwrap());
    let _ = match kind {
        _ if path.is_symlink() => fs::remove_file(path),
        0..4 => fs::write(path, CONTENTS[other % CONTENTS.len()]),
        4 => fs::remove_file(path),
        5 => fs::rename(target, path),
        6 => fs::set_permissions(path, fs::Permissions::from_mode(0o755)),
        _ => fs::remove_file(&path).and_then(|()| symlink("nowhere", path)),
    };
}

/// Each file's content or link target, and whether it is executable.
fn state(root: &Path, dir: &Path) -> Vec<(PathBuf, Vec<u8>, bool)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(root.join(dir)).unwrap().flatten() {
        let (path, meta) = (dir.join(entry.file_name()), entry.metadata().unwrap());
        match fs::read_link(entry.path()) {
            Ok(target) => files.push((path, target.as_os_str().as_bytes().into(), false)),
            _ if meta.is_dir() => files.extend(state(root, &path)),
            _ => files.push((
                path,
                fs::read(entry.path()).unwrap(),
                meta.permissions().mode() & 0o100 != 0,
            )),
        }
    }
    files.sort();
    files
}

fn edits() -> impl Strategy<Value = Vec<(u8, usize, usize)>> {
    prop::collection::vec((0..8u8, 0..NAMES.len(), 0..77usize), 5..20)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, max_shrink_iters: 50, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_start_plus_the_diff_is_the_end(before in edits(), during in edits()) {
        let world = World::new().worker(json!([[{"await": "../go"}, {"say": "done"}]]));
        let copy = world.dir("copy");
        for dir in [&world.project, &copy] {
            before.iter().for_each(|&step| edit(dir, step));
        }
        let mut server = world.serve();
        let task = server.begin(json!({}));
        world.call(0);
        during.iter().for_each(|&step| edit(&world.project, step));
        world.write("../go", "");
        let task = server.wait(&task);
        world.write("../patch", diff(&mut server, &task, json!({})));
        world.sh("cd ../copy; find . -mindepth 1 -type d -empty -delete; [ ! -s ../patch ] || git apply --whitespace=nowarn ../patch");
        prop_assert_eq!(state(&copy, Path::new("")), state(&world.project, Path::new("")));
    }
}

#[test]
fn the_ignored_files_of_a_nested_repository_are_protected_and_kept() {
    let world = World::new().repository(&[]).editing(&["echo new > lib/k.dat"]);
    world.sh("git init -q lib; echo '*.dat' > lib/.gitignore; echo old > lib/k.dat");
    let task = world.serve().run(json!({"protectedPaths": "lib/", "maxFixAttempts": 0}));
    assert_has(&task, json!({"proof": "failed", "protectedChanges": ["lib/k.dat"]}));

    let work = "git init -q new; echo '*.dat' > new/.gitignore; echo only > new/h.dat";
    let world = World::new().repository(&[]).editing(&[work]);
    let mut server = world.serve();
    let task = server.approved(isolated(json!({})));
    assert_says(warning(&task, "ignored_files"), &["new/h.dat"]);
    assert_says(&server.deliver(&task, "apply").unwrap()["delivered"]["leftOut"], &["new/h.dat"]);
}

#[test]
fn a_folder_that_cannot_be_listed_is_named_and_its_worktree_stays() {
    let work = "mkdir t; echo only > t/new; chmod 311 t";
    let world = World::new().unprivileged().repository(&[]).editing(&[work]);
    let mut server = world.serve();
    let protected = server.run(isolated(json!({"protectedPaths": "t/", "maxFixAttempts": 0})));
    assert_has(&protected, json!({"proof": "failed", "changes": {"unrecorded": ["t"]}}));

    let task = server.approved(isolated(json!({})));
    assert_says(warning(&task, "snapshot_incomplete"), &["t (a folder that cannot be listed)"]);
    assert!(server.deliver(&task, "apply").is_err());
    world.says(&["gc", "--yes", "--older-than", "0"]);
    assert_eq!(world.read(worktree(&task).join("t/new")), "only\n");
    for task in [protected, task] {
        world.sh(&format!("chmod 755 '{}/t'", worktree(&task).display()));
    }
}

#[test]
fn a_name_that_git_refuses_is_watched_and_delivered() {
    let world = World::new().repository(&[]).editing(&["ln -s elsewhere .gitmodules"]);
    let mut server = world.serve();
    let task = server.approved(isolated(json!({})));
    assert_says(warning(&task, "snapshot_incomplete"), &[".gitmodules (git refuses its name)"]);
    assert_eq!(task["changes"]["unrecorded"], json!([".gitmodules"]));
    server.deliver(&task, "apply").unwrap();
    assert_eq!(world.sh("readlink .gitmodules"), "elsewhere\n");
}

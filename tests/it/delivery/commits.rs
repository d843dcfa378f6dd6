//! What a run commits.

use super::*;

fn on_branch(world: &World, path: &str) -> String {
    world.sh(&format!("git show workbuddy/wp-1:{path}"))
}

fn files_on_branch(world: &World) -> String {
    world.sh("git ls-tree -r --name-only workbuddy/wp-1")
}

/// Makes a step's worker wait until another step is on the branch.
fn after_first_commit(script: &str) -> String {
    format!(
        "until git log --format=%s workbuddy/wp-1 | grep -q '^Do'; do sleep 0.02; done; {script}"
    )
}

#[test]
fn a_commit_has_what_checks_did_to_the_work_but_no_litter_and_no_link_out() {
    let world = World::new().repository(&[("src", "1\n"), ("generated", "1\n")]);
    let check = "cp src generated; echo tidy > new; touch litter";
    let work = "echo 2 > src; echo untidy > new; ln -s \"$HOME\" node_modules; ln -s src inside";
    let (world, mut server) = with_plan(world, vec![step("a", check, &[])], &[("a", &[work])]);
    let ended = run(&mut server, json!({}));
    assert_eq!(ended["status"], "succeeded");
    assert_eq!(files_on_branch(&world), "generated\ninside\nnew\nsrc\n");
    assert_eq!([on_branch(&world, "generated"), on_branch(&world, "new")], ["2\n", "tidy\n"]);
    assert_says(warning(&server.status(&task_of(&ended, 0)), "link_left_out"), &["node_modules"]);
}

#[test]
fn the_last_checks_do_not_see_what_was_left_off_the_branch() {
    let world = World::new().repository(&[(".gitignore", "lib/\n")]);
    let work = "touch a; mkdir lib; touch lib/code";
    let (_world, mut server) =
        with_plan(world, vec![step("a", "test -e lib/code", &[])], &[("a", &[work])]);
    let ended = run(&mut server, json!({}));
    assert_has(&ended, json!({"status": "failed", "failure": {"kind": "checks_failed"}}));
    assert!(worktree(&server.status(&task_of(&ended, 0))).join("lib/code").exists());
}

#[test]
fn what_the_last_checks_generate_is_committed_unless_it_is_protected_or_fails_them() {
    for (protected, test, status, index) in [
        ("other", "true", "succeeded", "a\nb\n"),
        ("index", "true", "failed", ""),
        ("other", "test ! -s index", "failed", ""),
    ] {
        let check = format!("{test} && if [ -e parts/a -a -e parts/b ]; then ls parts > index; fi");
        let (world, mut server) = with_plan(
            World::new().repository(&[("index", ""), ("lock", "1\n")]),
            vec![step("a", &check, &[]), step("b", &check, &[])],
            &[("a", &["mkdir parts; touch parts/a"]), ("b", &["mkdir parts; touch parts/b"])],
        );
        let ended =
            run(&mut server, json!({"protected_paths": protected, "setup": "echo 2 > lock"}));
        assert_eq!(ended["status"], status, "{ended:#}");
        assert_eq!([on_branch(&world, "index"), on_branch(&world, "lock")], [index, "1\n"]);
        if status == "failed" {
            assert_says(&ended["failure"], &["rewrite these files", ": index"]);
        }
    }
}

#[test]
fn a_binary_conflict_shows_both_sides_and_waits_for_a_person() {
    let second =
        after_first_commit(&format!(r"printf 'b\0' > image; echo x > big; {}", grow("big")));
    let resolve = "cat .workbuddy-conflicts/image >> image; rm -r .workbuddy-conflicts";
    let (world, mut server) = with_plan(
        World::new().repository(&[("image", "0\0")]),
        vec![step("a", "true", &[]), step("b", "true", &[])],
        &[("a", &[r"printf 'a\0' > image"]), ("b", &[&second, "true", resolve])],
    );
    // First for its large file, which has to outlast the conflict.
    let first = run(&mut server, json!({}));
    server.approve(&task_of(&first, 1)).unwrap();
    let waiting = run(&mut server, json!({}));
    assert_eq!(waiting["status"], "needs_review");
    let task = server.status(&task_of(&waiting, 1));
    assert_eq!(task["fixAttempts"], 1);
    assert_says(warning(&task, "unmarked_conflict"), &["image"]);
    server.approve(&task).unwrap();
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(on_branch(&world, "image"), "a\0b\0");
    assert_eq!(on_branch(&world, "big").len(), 17 << 20);
}

#[test]
fn a_folder_can_become_a_link() {
    let (world, mut server) = with_plan(
        World::new().repository(&[("docs/a", "a\n")]),
        vec![step("a", "test -L docs", &[])],
        &[("a", &["mkdir site; mv docs site/; ln -s site/docs docs"])],
    );
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!(files_on_branch(&world), "docs\nsite/docs/a\n");
}

#[test]
fn edits_that_the_user_hides_from_git_are_not_committed() {
    let world = World::new().repository(&[("one", "password=\n"), ("two", "password=\n")]);
    world.sh("git update-index --skip-worktree one; git update-index --assume-unchanged two
              echo password=hunter2 | tee one two");
    let (world, mut server) =
        with_plan(world, vec![step("a", "true", &[])], &[("a", &["touch a"])]);
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    assert_eq!([on_branch(&world, "one"), on_branch(&world, "two")], ["password=\n"; 2]);
}

#[test]
fn a_step_that_changes_a_submodule_fails_and_keeps_its_work() {
    for (work, named) in [
        ("echo new > lib/code", "lib/code"),
        ("git update-index --cacheinfo \"160000,$(git -C lib rev-parse v2),lib\"", ": lib"),
        ("git rm -qf lib", ": lib"),
    ] {
        let world = with_submodule(World::new().repository(&[]));
        world.sh("git config --global submodule.recurse true");
        let (_world, mut server) = with_plan(
            world,
            vec![step("a", "true", &[]), step("b", "true", &[])],
            &[("a", &["touch a"]), ("b", &[work])],
        );
        let ended = run(&mut server, json!({"setup": "git submodule update --init"}));
        assert_eq!(column(&ended["steps"], "status"), json!(["succeeded", "failed"]), "{work}");
        assert_says(&ended["failure"]["message"], &["submodule", named]);
        assert!(worktree(&server.status(&task_of(&ended, 1))).exists());
    }
}

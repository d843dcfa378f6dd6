//! `commit`: approved work goes on a branch, and the checkout stays as it is.

use super::*;

fn project(scripts: &[&str]) -> World {
    World::new().repository(&[("lines", LINES), ("other", "x\n")]).editing(scripts)
}

fn replace(line: u32, with: &str) -> String {
    format!("sed 's/^{line}$/{with}/' lines > new; mv new lines")
}

fn checkout(world: &World) -> String {
    world.sh("git status --porcelain --branch; git diff HEAD; git diff --cached; git stash list")
}

fn lines_on(world: &World, delivered: &Value) -> String {
    world.sh(&format!("git show {}:lines | xargs", text(&delivered["branch"])))
}

#[test]
fn the_users_own_edits_stay_out_even_in_the_same_file() {
    for isolation in ["worktree", "none"] {
        let world = project(&[&format!("{}; touch '新 file'; rm other", replace(9, "theirs"))]);
        world.sh(&format!("{}; git add lines; echo private > notes", replace(1, "mine")));
        let mut server = world.serve();
        let task = server.run(json!({"isolation": isolation, "checks": "touch made-by-check"}));
        assert_eq!(server.deliver(&task, "commit").unwrap_err()["code"], "invalid_state");
        server.approve(&task).unwrap();
        let before = checkout(&world);

        let delivered = server.deliver(&task, "commit").unwrap();
        assert_eq!(lines_on(&world, &delivered), "1 2 3 4 5 6 7 8 theirs\n");
        assert_eq!(
            world.sh(&format!(
                "git -c core.quotePath=false diff --name-status --no-renames main {}",
                text(&delivered["branch"])
            )),
            "M\tlines\nD\tother\nA\t新 file\n"
        );
        assert_says(&delivered["delivered"]["leftOut"], &["lines", "notes"]);
        assert_eq!(checkout(&world), before);

        let again = server.deliver(&task, "commit").unwrap();
        assert_eq!(
            (&again["branch"], &again["commit"]),
            (&delivered["branch"], &delivered["commit"])
        );
    }
}

#[test]
fn work_that_changes_the_users_own_lines_cannot_stand_until_they_are_committed() {
    let world = project(&["sed 's/mine/mine and theirs/' lines > new; mv new lines"]);
    world.sh(&replace(5, "mine"));
    let mut server = world.serve();
    let task = server.approved(json!({}));
    let refused = server.deliver(&task, "commit").unwrap_err();
    assert_says(&refused, &["conflict", "cannot stand without your uncommitted edits", "lines"]);

    world.sh("git commit -qam mine");
    let delivered = server.deliver(&task, "commit").unwrap();
    assert_eq!(lines_on(&world, &delivered), "1 2 3 4 mine and theirs 6 7 8 9\n");
}

#[test]
fn work_whose_checks_need_the_users_own_file_is_refused_unless_that_is_overridden() {
    let world = project(&["touch user-of-helper"]);
    world.write("helper", "uncommitted\n");
    let mut server = world.serve();
    let task = server.run(json!({"checks": "test -f helper"}));
    server.on("review", &task, overriding("given before the failure was known")).unwrap();
    let branches = world.sh("git branch; git worktree list");
    let refused = server.deliver(&task, "commit").unwrap_err();
    assert_says(&refused, &["checks_failed", "lacks your changes to helper"]);
    assert_eq!(world.sh("git branch; git worktree list"), branches);

    server.on("review", &task, overriding("the helper follows")).unwrap();
    assert!(server.deliver(&task, "commit").unwrap()["branch"].is_string());
}

#[test]
fn commits_made_since_are_built_on_and_the_checks_run_with_them() {
    let world = project(&[&replace(9, "theirs")]);
    let mut server = world.serve();
    let task = server.approved(json!({"checks": "! grep bad lines"}));
    world.sh(&format!("{}; git commit -qam later", replace(1, "bad")));
    assert_eq!(server.deliver(&task, "commit").unwrap_err()["code"], "checks_failed");

    world.sh("sed 's/bad/good/' lines > new; mv new lines; git commit -qam mended");
    let delivered = server.deliver(&task, "commit").unwrap();
    assert_eq!(lines_on(&world, &delivered), "good 2 3 4 5 6 7 8 theirs\n");
}

#[test]
fn a_later_round_is_one_more_commit_and_edits_between_rounds_stay_out() {
    let world = project(&[&replace(9, "first"), &replace(5, "second")]);
    let mut server = world.serve();
    let first = server.run(json!({}));
    server.approve(&first).unwrap();
    let earlier = server.deliver(&first, "commit").unwrap();

    server.request_changes(&first, "more");
    world.sh(&replace(1, "mine"));
    let second = server.resume(&first, json!({}));
    assert_eq!(server.deliver(&second, "commit").unwrap_err()["code"], "invalid_state");
    server.approve(&second).unwrap();
    let later = server.deliver(&second, "commit").unwrap();
    assert_eq!(later["branch"], earlier["branch"]);
    assert_eq!(lines_on(&world, &later), "1 2 3 4 second 6 7 8 first\n");
    let parent = world.sh(&format!("git rev-parse {}^", text(&later["branch"])));
    assert_eq!(parent.trim(), earlier["commit"]);
}

#[test]
fn a_branch_that_the_user_is_on_is_not_moved_under_them() {
    let world = project(&["touch first", "touch second"]);
    let mut server = world.serve();
    let first = server.approved(json!({}));
    let branch = server.deliver(&first, "commit").unwrap()["branch"].clone();
    world.sh(&format!("git switch -q {}", text(&branch)));
    server.request_changes(&first, "more");
    let second = server.resume(&first, json!({}));
    server.approve(&second).unwrap();
    let before = checkout(&world);
    assert_says(&server.deliver(&second, "commit").unwrap_err(), &["switch away"]);
    assert_eq!(checkout(&world), before);
}

#[test]
fn the_branch_outlives_the_worktree_and_gc() {
    let world = project(&["mkdir -p sub; echo work > sub/file"]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    let delivered = world.json(&["deliver", text(&task["taskId"]), "commit"]);
    server.deliver(&task, "discard").unwrap();
    world.says(&["gc", "--yes", "--older-than", "0", "--abandoned"]);
    world.sh("git gc -q --prune=now; git fsck --no-dangling");
    assert_eq!(world.sh(&format!("git show {}:sub/file", text(&delivered["branch"]))), "work\n");
}

#[test]
fn a_task_in_a_subfolder_is_committed_in_its_place() {
    let world = World::new().repository(&[("app/main", "old\n")]).editing(&["echo new > main"]);
    let mut server = world.serve();
    let task = server.run(json!({"cwd": world.project.join("app"), "checks": "grep new main"}));
    server.approve(&task).unwrap();
    let branch = server.deliver(&task, "commit").unwrap()["branch"].clone();
    assert_eq!(world.sh(&format!("git diff --name-only main {}", text(&branch))), "app/main\n");
}

#[test]
fn there_is_no_commit_outside_a_repository_or_of_nothing() {
    let outside = World::new().editing(&["touch a"]);
    for (world, cause) in [(outside, "git init"), (project(&["true"]), "nothing to commit")] {
        let mut server = world.serve();
        let task = server.run(json!({}));
        server.approve(&task).unwrap();
        assert_says(&server.deliver(&task, "commit").unwrap_err(), &[cause]);
    }
}

#[test]
fn work_goes_on_the_branch_that_it_began_on_and_not_on_one_that_the_user_has_gone_to() {
    let world = project(&["touch work"]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    world.sh("git switch -qc private; touch secret; git add secret; git commit -qm secret");
    assert_eq!(files_on(&world, &server.deliver(&task, "commit").unwrap()), "lines other work\n");
}

#[test]
fn a_commit_that_the_user_has_amended_away_is_not_kept_under_the_work() {
    let world = project(&["touch work"]);
    world.sh("touch secret fine; git add .; git commit -qm mine");
    let mut server = world.serve();
    let task = server.approved(json!({}));
    server.deliver(&task, "commit").unwrap();
    world.sh("git rm -q secret; git commit -q --amend -m mine");
    let again = server.deliver(&task, "commit").unwrap();
    assert_eq!(files_on(&world, &again), "fine lines other work\n");
    assert_eq!(world.sh(&format!("git log {} -- secret", text(&again["branch"]))), "");
}

#[test]
fn a_workers_own_commit_in_place_is_not_built_on_until_it_is_taken_back() {
    let world = project(&["touch work; git add -A; git commit -qm all; touch more"]);
    world.write("notes", "private\n");
    let start = world.sh("git rev-parse --short=12 HEAD");
    let mut server = world.serve();
    let task = server.run(json!({}));
    server.approve(&task).unwrap();
    assert_says(warning(&task, "head_moved"), &["before you push"]);
    let remedy = format!("git reset {}", start.trim());
    assert_says(&server.deliver(&task, "commit").unwrap_err(), &["conflict", &remedy]);

    world.sh(&remedy);
    let delivered = server.deliver(&task, "commit").unwrap();
    assert_eq!(files_on(&world, &delivered), "lines more other work\n");
}

#[test]
fn a_later_round_that_needs_the_users_edits_is_committed_once_they_are() {
    let world = project(&["touch first", "sed 's/mine/ours/' lines > new; mv new lines"]);
    let mut server = world.serve();
    let first = server.run(json!({}));
    server.approve(&first).unwrap();
    let earlier = server.deliver(&first, "commit").unwrap();
    world.sh(&format!("{}; git add lines", replace(5, "mine")));
    let second = next_round(&mut server, &first);
    assert_eq!(server.deliver(&second, "commit").unwrap_err()["code"], "conflict");

    world.sh("git commit -qm mine");
    let later = server.deliver(&second, "commit").unwrap();
    assert_eq!(lines_on(&world, &later), "1 2 3 4 ours 6 7 8 9\n");
    assert_eq!(files_on(&world, &later), "first lines other\n");
    let (commit, branch) = (text(&earlier["commit"]), text(&earlier["branch"]));
    world.sh(&format!("git merge-base --is-ancestor {commit} {branch}"));
}

#[test]
fn in_place_a_correction_to_the_workers_lines_goes_in_and_an_addition_stays_out() {
    let first_round = "printf 'draft\\nKEY=1\\n' > made; echo theirs >> lines; echo x > dump";
    let world = project(&[first_round, "sed 's/touched up/final/' made > new; mv new made"]);
    let mut server = world.serve();
    let first = server.run(json!({}));
    world.sh("printf 'touched up\\nKEY=1\\n' > made; echo private >> lines");
    server.request_changes(&first, "more");
    let second = server.resume(&first, json!({}));
    world.sh("echo final > made; rm dump");
    server.approve(&second).unwrap();

    let delivered = server.deliver(&second, "commit").unwrap();
    assert_eq!(files_on(&world, &delivered), "lines made other\n");
    assert_eq!(lines_on(&world, &delivered), "1 2 3 4 5 6 7 8 9 theirs\n");
    assert_eq!(world.sh(&format!("git show {}:made", text(&delivered["branch"]))), "final\n");
}

#[test]
fn work_that_clashes_with_a_newer_commit_lies_on_the_commit_that_it_began_on() {
    let world = project(&[&replace(5, "theirs")]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    world.sh(&format!("{}; git commit -qam later", replace(5, "mine")));
    let delivered = server.deliver(&task, "commit").unwrap();
    assert_eq!(lines_on(&world, &delivered), "1 2 3 4 theirs 6 7 8 9\n");
}

#[test]
fn an_override_at_the_commit_excuses_no_later_failure() {
    let world = project(&["touch work"]);
    world.write("helper", "");
    let mut server = world.serve();
    let task = server.approved(json!({"checks": ["test -f helper", "test -f other"]}));
    server.deliver(&task, "commit").unwrap_err();
    server.on("review", &task, overriding("the helper is local")).unwrap();
    world.sh("git rm -q other; git commit -qm later");
    assert_says(&server.deliver(&task, "commit").unwrap_err(), &["checks_failed", "test -f other"]);
}

#[test]
fn nothing_is_built_on_the_commits_of_a_branch_that_the_user_has_thrown_away() {
    let world = project(&["touch work"]);
    world.sh("git switch -qc trial; touch secret; git add secret; git commit -qm secret");
    let mut server = world.serve();
    let task = server.approved(json!({}));
    world.sh("git switch -q main; git branch -qD trial");
    assert_eq!(files_on(&world, &server.deliver(&task, "commit").unwrap()), "lines other work\n");
}

#[test]
fn a_repository_with_no_commit_gets_one_branch() {
    let world = World::new().editing(&["touch work"]);
    world.sh("git init -q");
    let mut server = world.serve();
    let task = server.run(json!({}));
    server.approve(&task).unwrap();
    let first = server.deliver(&task, "commit").unwrap();
    assert_eq!(files_on(&world, &first), "work\n");
    assert_eq!(server.deliver(&task, "commit").unwrap()["branch"], first["branch"]);
}

#[test]
fn a_round_after_a_squash_merge_is_a_new_branch_with_only_that_round() {
    let world = project(&["echo 1 > made", "echo 2 > made", "echo 3 > made"]);
    let mut server = world.serve();
    let first = server.approved(json!({}));
    let earlier = server.deliver(&first, "commit").unwrap();
    world.sh(&format!("git merge -q --squash {}; git commit -qm squash", text(&earlier["branch"])));

    let mut task = first;
    for (commits, made) in [(1, 2), (2, 3)] {
        task = next_round(&mut server, &task);
        let later = server.deliver(&task, "commit").unwrap();
        let branch = text(&later["branch"]);
        assert_eq!(
            world.sh(&format!("git rev-list --count main..{branch}; git show {branch}:made")),
            format!("{commits}\n{made}\n")
        );
    }
}

#[test]
fn a_branch_that_was_reset_does_not_count_as_having_the_work_but_an_amended_one_does() {
    let world = project(&["touch work dump"]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    let branch = text(&server.deliver(&task, "commit").unwrap()["branch"]).to_owned();
    world.sh(&format!(
        "git switch -q {branch}; git rm -q dump; git commit -q --amend -m b; git switch -q -"
    ));
    assert_eq!(server.deliver(&task, "commit").unwrap()["branch"], branch);

    world.sh(&format!("git branch -f {branch} main"));
    assert_eq!(
        files_on(&world, &server.deliver(&task, "commit").unwrap()),
        "dump lines other work\n"
    );
}

#[test]
fn a_formatter_that_touches_the_users_own_files_does_not_stand_in_the_way() {
    for isolation in ["worktree", "none"] {
        let world = project(&["touch work"]);
        world.sh(&format!("{}; echo 'private ' > notes", replace(5, "mine ")));
        let format = "for file in *; do sed 's/ $//' $file > .new; cat .new > $file; done; rm .new";
        let mut server = world.serve();
        let task = server.run(json!({"isolation": isolation, "checks": format}));
        server.approve(&task).unwrap();
        let delivered = server.deliver(&task, "commit").unwrap();
        assert_eq!(
            world.sh(&format!("git diff --name-only main {}", text(&delivered["branch"]))),
            "work\n"
        );
    }
}

#[test]
fn work_in_place_is_checked_with_the_projects_setup_and_edits_above_it_are_named() {
    let files =
        [("app/main", ""), (".workbuddy.toml", "setup = 'touch built'"), (".gitignore", "built")];
    let world = World::new().repository(&files).editing(&["touch work ../above"]);
    world.write("built", "");
    let mut server = world.serve();
    let task = server.run(json!({"cwd": world.project.join("app"), "checks": "test -f ../built"}));
    server.approve(&task).unwrap();
    assert_eq!(
        server.deliver(&task, "commit").unwrap()["delivered"]["leftOut"],
        json!(["../above"])
    );
}

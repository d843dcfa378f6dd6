//! Pull requests, with the real git and `gh`, a bare repository and a mock of GitHub.

use super::{
    github::on_github,
    github_mock::Shared,
    model::{bash, say},
    *,
};
use crate::{
    converge::{RESOLVE, next_round, overriding, supplied},
    planning::{verdict, with_answers},
    runs::{plan_of, run, script_steps, step},
    support::http::Reply,
};

const FIRST: &str = "http://github.localhost/acme/app/pull/1";

/// `main` is pushed, and the file `b` is the user's uncommitted work.
fn with_remote(world: World) -> (World, Shared) {
    let (world, github, _) = on_github(world);
    world.sh("echo top > CHANGES; git add CHANGES; git commit -qm changes
         git init -q --bare ../remote.git
         git config \"url.$PWD/../remote.git.pushInsteadOf\" http://github.localhost/acme/app.git
         git push -q origin main");
    github.lock().unwrap().remote = world.project.with_file_name("remote.git");
    (world, github)
}

fn on_remote(world: &World, command: &str) -> String {
    world.sh(&format!("git -C ../remote.git {command}"))
}

/// Every path that any pushed commit has.
fn pushed_files(world: &World) -> String {
    on_remote(world, "log --all --name-only --format= | sort -u | xargs")
}

fn pulls(github: &Shared) -> Vec<Value> {
    github.lock().unwrap().pulls.clone()
}

fn open_for_run(server: &mut Server) -> Result<Value, Value> {
    let arguments = json!({"issue_number": "wp-1", "action": "pull_request", "wait_seconds": 110});
    server.try_call("run_workplan", arguments)
}

/// A run that has succeeded, and has added the file `made`.
fn finished_run(world: &World, check: &str) -> Server {
    let mut server = supplied(world, vec![step("a", check, &[])], &[("a", &["touch made"])]);
    assert_eq!(run(&mut server, json!({}))["status"], "succeeded");
    server
}

#[test]
#[ignore = "needs the real programs"]
fn a_request_reaches_a_pull_request_through_a_failing_step_a_conflict_and_a_hand_edit() {
    // Each of the first two steps waits for the other, so that both start from the same CHANGES.
    let meet = "touch $HOME/$me; until [ -e $HOME/one -a -e $HOME/two ]; do sleep 0.1; done";
    let (world, model) = with_codebuddy(move |request: &Value| {
        let last = request["messages"].as_array().unwrap().last().unwrap().to_string();
        match last {
            _ if last.contains("\"role\":\"tool\"") => say("done"),
            _ if last.contains("It conflicts in: CHANGES") => bash(RESOLVE),
            _ if last.contains("is not done yet") => say("I cannot find the cause."),
            _ if last.contains("make one") => bash(&format!("me=one; {meet}; echo one >> CHANGES")),
            _ if last.contains("make two") => bash(&format!("me=two; {meet}; echo two >> CHANGES")),
            _ => bash("echo 文档 > guide"),
        }
    });
    let steps = vec![
        step("one", "grep one CHANGES", &[]),
        step("two", "grep two CHANGES", &[]),
        step("docs", "test -s gudie", &["one", "two"]),
    ];
    let (world, planner) = with_answers(world, &[plan_of(steps), verdict("approved")]);
    let (mut world, github) = with_remote(world);
    let editor = "#!/bin/sh\nsed 's/gudie/guide/' \"$1\" > \"$1~\" && mv \"$1~\" \"$1\"\n";
    world.set("EDITOR", world.executable("editor", editor));
    let checkout = world.sh("git status --porcelain --branch");
    let asked_to = |words: &str| {
        let begins =
            |body: &Value| body["messages"].as_array().unwrap().last().unwrap().to_string();
        model.requests().iter().filter(|request| begins(&request.body).contains(words)).count()
    };

    let options = ["--yes", "--pr", "--check", "! grep '^[<=>]' CHANGES"];
    let stopped = world.run(&[&["ship", "Add two changes and a guide"], &options[..]].concat());
    assert!(!stopped.status.success());
    assert_says(&stdout(&stopped), &["did not pass: docs", "plan edit wp-1", "--resume wp-1"]);
    assert_eq!((on_remote(&world, "branch | xargs").as_str(), pulls(&github).len()), ("main\n", 0));
    assert_eq!(asked_to("It conflicts in"), 1);

    world.says(&["plan", "edit", "wp-1"]);
    let resume = [&["ship", "--resume", "wp-1"], &options[..]].concat();
    let shipped = world.json(&resume);
    assert_has(
        &shipped,
        json!({"status": "succeeded", "proof": "passed", "verdict": "approved", "pr_url": FIRST}),
    );
    assert_eq!(column(&shipped["steps"], "kept"), json!([true, true, null]));
    assert_eq!(
        (asked_to("make one"), asked_to("make two"), asked_to("It conflicts in")),
        (1, 1, 1)
    );

    assert_says(&world.says(&resume), &[FIRST]);
    let [pull] = &pulls(&github)[..] else { panic!("not one pull request") };
    assert_has(pull, json!({"title": "Add two changes and a guide", "base": "main"}));
    assert_says(&pull["body"], &["all is made", "proof: passed", "test -s guide", "**approved**"]);
    let branch = text(&pull["head"]["ref"]);
    assert_eq!(
        on_remote(&world, &format!("show {branch}:CHANGES {branch}:guide | LC_ALL=C sort | xargs")),
        "one top two 文档\n"
    );
    assert_eq!(on_remote(&world, &format!("rev-list --count main..{branch}")), "3\n");
    assert_eq!(pushed_files(&world), "CHANGES a guide\n");
    assert_eq!(
        (world.sh("git status --porcelain --branch"), planner.requests().len()),
        (checkout, 2)
    );
}

#[test]
#[ignore = "needs the real programs"]
fn a_tasks_pull_request_tells_the_evidence_and_follows_its_rounds() {
    let suite = "echo TAP version 13; [ -e made ] && echo 'ok 1 - 成品' || { echo 'not ok 1 - 成品'; exit 1; }";
    let (world, github) = with_remote(World::new().editing(&["touch made", "touch more"]));
    world.write("suite.sh", suite);
    world.sh("git add suite.sh; git commit -qm suite; git tag -a v1 -m v1
         git config push.followTags true; git branch other");
    let mut server = world.serve();
    let first =
        server.run(isolated(json!({"checks": ["sh suite.sh", "false"], "maxFixAttempts": 0})));
    let review = merged(overriding("the linter is down"), json!({"findings": ["ask @octocat"]}));
    server.on("review", &first, review).unwrap();
    server.deliver(&first, "commit").unwrap();
    assert_eq!(on_remote(&world, "for-each-ref | grep -c ."), "1\n");

    for _ in 0..2 {
        let opened = server.deliver(&first, "pull_request").unwrap();
        assert_has(&opened, json!({"pr_url": FIRST, "pr_own_commits": 1}));
    }
    let body = pulls(&github)[0]["body"].clone();
    assert_says(
        &body,
        &["测试 pass", "成品", "**accepted** F1", "the linter is down (failed: false)"],
    );
    assert!(!text(&body).contains("@octocat"));

    github.lock().unwrap().pulls[0]["body"] = format!("Closes #4\n\n{}", text(&body)).into();
    server.request_changes(&first, "more");
    let second = server.resume(&first, json!({"dropChecks": "false"}));
    server.approve(&second).unwrap();
    assert_eq!(server.deliver(&second, "pull_request").unwrap()["pr_url"], FIRST);
    assert_says(&pulls(&github)[0]["body"], &["Closes #4", "a check was dropped: false"]);
    assert_eq!(pushed_files(&world), "CHANGES a made more suite.sh\n");
    assert_eq!(on_remote(&world, "for-each-ref | grep -c ."), "2\n");
}

#[test]
#[ignore = "needs the real programs"]
fn others_commits_are_never_overwritten() {
    let (world, github) = with_remote(World::new().editing(&["touch made", "touch more"]));
    let mut server = world.serve();
    let first = server.approved(json!({}));
    let branch = text(&server.deliver(&first, "pull_request").unwrap()["branch"]).to_owned();
    let adding = format!("commit-tree -p {branch} -m theirs {branch}^{{tree}}");
    let theirs = on_remote(&world, &adding);
    on_remote(&world, &format!("branch -f {branch} {theirs}"));

    let second = next_round(&mut server, &first);
    let refused = server.deliver(&second, "pull_request").unwrap_err();
    assert_says(&refused, &["conflict", "never push by force"]);
    assert_eq!(on_remote(&world, &format!("rev-parse {branch}")), theirs);

    let remedy = text(&refused["hint"]).split('`').nth(1).unwrap();
    world.sh(&remedy.replace("origin", "../remote.git"));
    assert_eq!(server.deliver(&second, "pull_request").unwrap()["pr_url"], FIRST);
    on_remote(&world, &format!("merge-base --is-ancestor {} {branch}", theirs.trim()));
    assert_eq!(pulls(&github).len(), 1);
}

#[test]
#[ignore = "needs the real programs"]
fn a_colleagues_branch_of_the_same_name_is_left_alone() {
    let (world, github) = with_remote(World::new());
    world.sh("rm b");
    let theirs = on_remote(&world, "commit-tree -p main -m theirs main^{tree}");
    on_remote(&world, &format!("branch workbuddy/wp-1 {theirs}"));
    let opened = open_for_run(&mut finished_run(&world, "true")).unwrap();
    assert_eq!(pulls(&github)[0]["head"]["ref"], opened["pr_branch"]);
    assert_eq!(on_remote(&world, "rev-parse workbuddy/wp-1"), theirs);
}

#[test]
#[ignore = "needs the real programs"]
fn there_is_one_pull_request_after_a_lost_answer_or_a_deleted_branch_and_a_closed_one_is_told() {
    let (world, github) = with_remote(World::new().editing(&["touch made"]));
    github.lock().unwrap().garble =
        Some(Box::new(
            |request, reply| if request.method == "POST" { Reply::Hangup } else { reply },
        ));
    let mut server = world.serve();
    let task = server.approved(json!({}));
    for _ in 0..3 {
        let opened = server.deliver(&task, "pull_request").unwrap();
        assert_eq!(opened["pr_url"], FIRST);
        world.sh(&format!("git branch -qD {}", text(&opened["branch"])));
    }
    github.lock().unwrap().pulls[0]["state"] = "closed".into();
    assert_says(&server.deliver(&task, "pull_request").unwrap_err(), &[FIRST, "has been closed"]);
    assert_eq!(pulls(&github).len(), 1);
}

#[test]
#[ignore = "needs the real programs"]
fn nothing_is_pushed_while_github_refuses_or_the_users_hook_does() {
    let (world, github) = with_remote(World::new());
    let mut server = finished_run(&world, "true");
    github.lock().unwrap().refuse = Some(Box::new(|_| Some(Reply::json(401, json!({})))));
    open_for_run(&mut server).unwrap_err();
    github.lock().unwrap().refuse = None;
    let hook =
        world.executable("hooks/pre-push", "#!/bin/sh\necho a secret was found >&2; exit 1\n");
    world.sh(&format!("git config core.hooksPath '{}'", hook.parent().unwrap().display()));
    assert_says(&open_for_run(&mut server).unwrap_err(), &["a secret was found"]);
    assert_eq!(pushed_files(&world), "CHANGES a\n");

    world.sh("git config --unset core.hooksPath");
    assert_has(&open_for_run(&mut server).unwrap(), json!({"pr_url": FIRST, "pr_error": null}));
}

#[test]
#[ignore = "needs the real programs"]
fn a_run_that_needs_uncommitted_work_is_not_pushed_until_that_is_committed() {
    let (world, _) = with_remote(World::new());
    let mut server = finished_run(&world, "test -f b");
    assert_says(&open_for_run(&mut server).unwrap_err(), &["checks_failed", "Nothing was pushed"]);
    world.sh("git add b; git commit -qm b");
    assert_has(&open_for_run(&mut server).unwrap(), json!({"pr_url": FIRST, "pr_own_commits": 1}));
}

#[test]
#[ignore = "needs the real programs"]
fn a_pushed_copy_of_a_run_catches_up_with_the_edits_that_it_comes_to_need() {
    let (world, github) = with_remote(World::new());
    let mut server = finished_run(&world, "true");
    open_for_run(&mut server).unwrap();
    world.sh("git worktree add -q ../mine workbuddy/wp-1
         (cd ../mine; echo more >> b; git commit -qam more); git worktree remove ../mine");
    assert_eq!(open_for_run(&mut server).unwrap_err()["code"], "conflict");

    world.sh("git add b; git commit -qm b");
    assert_has(&open_for_run(&mut server).unwrap(), json!({"pr_url": FIRST, "branch_moved": null}));
    assert_eq!(on_remote(&world, "show workbuddy/wp-1-pr:b"), "b\nmore\n");
    assert_eq!(pulls(&github).len(), 1);
}

#[test]
#[ignore = "needs the real programs"]
fn uncommitted_work_is_not_pushed_from_a_squashed_branch_or_under_later_work() {
    let (world, _) = with_remote(World::new());
    let mut server = finished_run(&world, "true");
    world
        .sh("git branch -f workbuddy/wp-1 $(git commit-tree -p main -m all workbuddy/wp-1^{tree})");
    let refused = open_for_run(&mut server).unwrap_err();
    assert_says(&refused, &["may now hold edits that you had not committed, in b"]);
    world.sh(text(&refused["hint"]).split('`').nth(1).unwrap());

    world.sh("git stash -qu; git switch -q workbuddy/wp-1");
    let world = world.editing(&["touch later"]);
    let task = server.approved(json!({}));
    assert_says(&server.deliver(&task, "pull_request").unwrap_err(), &["had not committed"]);
    assert_eq!(pushed_files(&world), "CHANGES a\n");

    open_for_run(&mut server).unwrap();
    assert_eq!(pushed_files(&world), "CHANGES a made\n");
}

#[test]
#[ignore = "needs the real programs"]
fn a_commit_that_was_amended_away_after_the_run_is_not_pushed() {
    let (world, _) = with_remote(World::new());
    world.sh("touch secret; git add .; git commit -qm mine");
    let mut server = finished_run(&world, "true");
    world.sh("git rm -q secret; git commit -q --amend -m mine");
    open_for_run(&mut server).unwrap();
    assert_eq!(pushed_files(&world), "CHANGES a b made\n");
}

#[test]
#[ignore = "needs the real programs"]
fn a_fork_opens_its_pull_request_upstream_only_if_the_user_has_chosen_that() {
    let (world, github) = with_remote(World::new());
    world.sh("git remote add upstream http://github.localhost/acme/app.git
         git remote set-url origin http://github.localhost/me/app.git
         git config \"url.$PWD/../remote.git.pushInsteadOf\" http://github.localhost/me/app.git");
    let mut server = finished_run(&world, "true");
    open_for_run(&mut server).unwrap_err();
    assert!(pulls(&github).is_empty());

    world.sh("git config remote.upstream.gh-resolved base");
    open_for_run(&mut server).unwrap();
    assert_eq!(pulls(&github)[0]["head"]["label"], "me:workbuddy/wp-1-pr");
}

#[test]
#[ignore = "needs the real programs"]
fn ship_pushes_nothing_without_an_approving_verdict() {
    for answer in [verdict("needs_work"), json!("This must not be merged.")] {
        let plan = plan_of(vec![step("a", "true", &[])]);
        let (world, _planner) = with_answers(World::new(), &[plan, answer]);
        let (world, _) = with_remote(world);
        script_steps(&world, &[("a", &["touch made"])]);
        world.sh("git commit -q --allow-empty -m 'Not pushed yet'");
        let stopped = world.run(&["ship", "add it", "--yes", "--pr"]);
        assert!(!stopped.status.success());
        assert_says(&stderr(&stopped), &["will be pushed too: Not pushed yet"]);
        assert_says(&stdout(&stopped), &["Nothing is pushed", "plan run wp-1 --pr"]);
        assert_eq!(pushed_files(&world), "CHANGES a\n");
        assert_eq!(world.json(&["plan", "run", "wp-1", "--pr"])["pr_url"], FIRST);
    }
}

#[test]
#[ignore = "needs the real programs"]
fn a_secret_that_the_users_hook_has_refused_is_gone_once_they_have_amended_it_away() {
    for is_run in [false, true] {
        let (world, _) = with_remote(World::new().editing(&["touch made"]));
        let hook = "#!/bin/sh\nread _ commit _\n! git log --name-only $commit | grep -x secret\n";
        let hooks = world.executable("hooks/pre-push", hook).with_file_name("");
        world.sh(&format!("git config core.hooksPath '{}'", hooks.display()));
        world.sh("touch secret; git add .; git commit -qm mine");
        let mut server = if is_run { finished_run(&world, "true") } else { world.serve() };
        let task = (!is_run).then(|| server.approved(json!({})));
        let mut open = || match &task {
            Some(task) => server.deliver(task, "pull_request"),
            None => open_for_run(&mut server),
        };
        open().unwrap_err();
        world.sh("git rm -q secret; git commit -q --amend -m mine");
        assert_eq!(open().unwrap()["pr_url"], FIRST);
        assert_eq!(pushed_files(&world), "CHANGES a b made\n");
    }
}

#[test]
#[ignore = "needs the real programs"]
fn a_step_that_the_user_drops_from_the_branch_leaves_its_copy_too() {
    for was_pushed in [false, true] {
        let (world, github) = with_remote(World::new());
        let steps = vec![step("a", "true", &[]), step("b", "true", &["a"])];
        let mut server = supplied(&world, steps, &[("a", &["touch made"]), ("b", &["touch dump"])]);
        run(&mut server, json!({}));
        github.lock().unwrap().refuse =
            Some(Box::new(move |_| (!was_pushed).then(|| Reply::json(401, json!({})))));
        assert_eq!(open_for_run(&mut server).is_ok(), was_pushed);
        github.lock().unwrap().refuse = None;

        world.sh("git branch -f workbuddy/wp-1 workbuddy/wp-1^");
        let branch = open_for_run(&mut server).unwrap()["pr_branch"].clone();
        let listing = format!("ls-tree --name-only {} | xargs", text(&branch));
        assert_eq!(on_remote(&world, &listing), "CHANGES a made\n");
        assert_eq!(pushed_files(&world).contains("dump"), was_pushed);
    }
}

#[test]
#[ignore = "needs the real programs"]
fn a_round_after_the_merge_waits_for_a_pull_and_then_gets_a_pull_request_of_its_own() {
    let (world, github) = with_remote(World::new().editing(&["echo 1 > made", "echo 2 > made"]));
    let mut server = world.serve();
    let first = server.approved(json!({}));
    let branch = server.deliver(&first, "pull_request").unwrap()["branch"].clone();
    let squash =
        on_remote(&world, &format!("commit-tree -p main -m all {}^{{tree}}", text(&branch)));
    on_remote(&world, &format!("branch -f main {squash}"));
    let merged_pull =
        merged(pulls(&github)[0].clone(), json!({"state": "closed", "merged_at": "today"}));
    github.lock().unwrap().pulls[0] = merged_pull;

    let second = next_round(&mut server, &first);
    assert_says(
        &server.deliver(&second, "pull_request").unwrap_err(),
        &["has been merged", "Pull main"],
    );
    world.sh("git pull -q ../remote.git main");
    let opened = server.deliver(&second, "pull_request").unwrap();
    assert_says(&opened["pr_url"], &["/pull/2"]);
    let ours = text(&opened["branch"]);
    assert_eq!(on_remote(&world, &format!("rev-parse {ours}^")), squash);
}

#[test]
#[ignore = "needs the real programs"]
fn a_push_that_worked_is_told_even_if_github_then_refuses() {
    let (world, github) = with_remote(World::new().editing(&["touch made"]));
    github.lock().unwrap().refuse =
        Some(Box::new(|request| (request.method == "POST").then(|| Reply::json(422, json!({})))));
    let mut server = world.serve();
    let task = server.approved(json!({}));
    assert_says(&server.deliver(&task, "pull_request").unwrap_err(), &["has been pushed, but"]);
}

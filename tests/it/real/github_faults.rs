//! An old and a new `gh`, with forks, renames, limits and diffs that do not arrive whole.

use std::time::{SystemTime, UNIX_EPOCH};

use super::{
    github::{on_github, publishing, until_said},
    github_mock::Shared,
    *,
};
use crate::{
    planning::{plan, prompt, verdict, with_answers},
    support::http::{Reply, Request},
};

fn with_each_gh(test: impl Fn(&dyn Fn(World) -> World)) {
    for gh in [tool("gh"), tool("../newer/gh")] {
        let path = format!("{}:{}", gh.parent().unwrap().display(), env::var("PATH").unwrap());
        test(&|world| world.with("PATH", &path));
    }
}

fn intercept(github: &Shared, rule: impl FnMut(&Request) -> Option<Reply> + Send + 'static) {
    github.lock().unwrap().refuse = Some(Box::new(rule));
}

fn plain(body: &str) -> Reply {
    Reply::Http { status: 200, headers: vec![], body: body.into() }
}

#[test]
#[ignore = "needs the real programs"]
fn a_diff_that_does_not_arrive_whole_is_fetched_file_by_file() {
    with_each_gh(|using| {
        let (world, model) = with_answers(World::new(), &[verdict("approved")]);
        let (world, github, _) = on_github(world);
        let world = using(world);
        let mut server = world.serve();
        let plan = server.create(json!({"codebase_reasoning": "none"}));
        let judge = json!({"issue_number": plan["plan_id"], "pr_url": "http://github.localhost/other/lib/pull/7"});
        let serve = |diff: Reply, changed_files: u32| {
            let about = json!({"base": {"ref": "main", "sha": "aa"}, "head": {"sha": "bb"}, "changed_files": changed_files});
            let files = json!([
                {"filename": "x", "status": "modified", "patch": "@@ -0,0 +1 @@\n+the last line"},
                {"filename": ".env", "status": "added", "patch": "@@ -0,0 +1 @@\n+swordfish"},
                {"filename": "huge.py", "status": "modified", "changes": 25_000},
            ]);
            intercept(&github, move |request| {
                Some(match &request.path {
                    path if path.contains("/files") => Reply::json(200, files.clone()),
                    _ if request.headers["accept"].contains("diff") => diff.clone(),
                    _ => Reply::json(200, about.clone()),
                })
            });
        };
        let too_large = Reply::json(406, json!({"message": "The diff exceeded 300 files"}));
        let diffs = [
            too_large.clone(),
            Reply::BreaksOff("diff --git a/x b/x\n".into()),
            plain("diff --git a/x b/x\n+\x1b[31m\n+the last line\n"),
        ];
        for (index, diff) in diffs.into_iter().enumerate() {
            serve(diff, 3);
            let started = server.call("judge_workplan", judge.clone());
            let judgement = server.settled(&started);
            // The older gh lets the escape through.
            if index < 2 {
                assert_says(warning(&judgement, "not_judged"), &["huge.py"]);
            }
            let seen = prompt(&model, index);
            assert!(seen.contains("+the last line") && !seen.contains("swordfish"), "{seen}");
        }
        serve(too_large.clone(), 4);
        let refused = server.try_call("judge_workplan", judge.clone()).unwrap_err();
        assert_says(&refused, &["all 4 files", "Fetch"]);

        world.sh("git tag aa; echo fetched > c; git add c; git commit -qm c; git tag bb");
        let started = server.call("judge_workplan", judge);
        assert_has(&server.settled(&started), json!({"verdict": "approved", "warnings": []}));
        assert_says(&prompt(&model, 3), &["+fetched"]);
    });
}

#[test]
#[ignore = "needs the real programs"]
fn implied_publishing_stays_in_origin_until_the_user_chooses_otherwise() {
    with_each_gh(|using| {
        let (world, _) = with_answers(World::new().with("YELLHORN_MCP_SEARCH", "off"), &[plan()]);
        let (world, github, mock) = on_github(world);
        let world = using(world);
        world.sh("git remote add upstream http://github.localhost/theirs/app.git");
        let theirs = json!({"number": 5, "id": 5, "title": "T", "body": "Old.", "html_url": "u"});
        intercept(&github, move |request| {
            let is_read = request.path.starts_with("/repos/theirs/app") && request.method != "POST";
            is_read.then(|| Reply::json(200, theirs.clone()))
        });
        let writes_to_theirs = || {
            let is_write = |request: &&Request| !matches!(&*request.method, "GET" | "HEAD");
            mock.requests().iter().filter(is_write).filter(|it| it.path.contains("theirs")).count()
        };
        let mut server = world.serve();
        assert_says(&server.planned(json!({}))["issue_url"], &["/acme/app/issues/1"]);

        let issue = json!({"issue_number": "http://github.localhost/theirs/app/issues/5"});
        let revised =
            server.consult("revise_workplan", &issue, json!({"revision_instructions": "more"}));
        assert_says(warning(&revised, "not_published"), &["theirs/app is not `origin`"]);

        world.sh("git remote set-url origin https://elsewhere.invalid/theirs/app.git");
        let made = server.planned(json!({}));
        assert_says(warning(&made, "github_unavailable"), &["gh repo set-default"]);
        assert_eq!(writes_to_theirs(), 0);

        world.sh("git config remote.upstream.gh-resolved base");
        world.run(&["plan", "publish", text(&made["plan_id"])]);
        assert_eq!(writes_to_theirs(), 1);
    });
}

#[test]
#[ignore = "needs the real programs"]
fn a_renamed_repository_and_an_hourly_limit_do_not_stop_publishing() {
    with_each_gh(|using| {
        let (world, github, _) = publishing(&[plan()]);
        let mut is_limited = true;
        intercept(&github, move |request| {
            let rest = request.path.strip_prefix("/repos/acme/app");
            let rest = rest.filter(|_| matches!(&*request.method, "POST" | "PATCH"))?;
            if std::mem::take(&mut is_limited) {
                let reset = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 1;
                let reply = Reply::json(403, json!({})).header("x-ratelimit-remaining", "0");
                return Some(reply.header("x-ratelimit-reset", &reset.to_string()));
            }
            let moved = format!("http://api.github.localhost/repositories/1{rest}");
            Some(
                Reply::json(307, json!({"message": "Moved Permanently"}))
                    .header("location", &moved),
            )
        });
        let world = using(world);
        let made = world.serve().planned(json!({}));
        until_said(&github, 1, "is ready");
        assert_has(&world.serve().settled(&made), json!({"issue_number": "1", "warnings": []}));
    });
}

#[test]
#[ignore = "needs the real programs"]
fn escapes_in_a_plan_come_back_from_github_as_they_were() {
    with_each_gh(|using| {
        let details = "Strip `\\u001b[0m`, `\\u0041`, `\\u0085` and \x1b itself.";
        let (world, github, _) = publishing(&[merged(plan(), json!({"details": details}))]);
        let world = using(world);
        let mut server = world.serve();
        let made = server.planned(json!({}));
        until_said(&github, 1, "is ready");
        assert_has(&server.settled(&made), json!({"revision": 1, "warnings": []}));
        let edited = text(&github.lock().unwrap().issues[0]["body"]).replace("Strip", "Keep");
        github.lock().unwrap().issues[0]["body"] = edited.into();
        assert_eq!(server.settled(&made)["details"], details.replace("Strip", "Keep"));
    });
}

#[test]
#[ignore = "needs the real programs"]
fn a_missing_part_or_a_garbled_reply_never_passes_for_an_edit() {
    let (world, github, _) =
        publishing(&[merged(plan(), json!({"details": "a line\n".repeat(10_000)}))]);
    let mut server = world.serve();
    let made = server.planned(json!({}));
    until_said(&github, 1, "is ready");
    for (reply, cause) in [(Reply::json(200, json!([])), "deleted"), (plain("<html>"), "not JSON")]
    {
        intercept(&github, move |request| {
            request.path.contains("/comments").then(|| reply.clone())
        });
        let seen = server.settled(&made);
        assert_has(&seen, json!({"revision": 1, "structured": true}));
        assert_says(warning(&seen, "github_unavailable"), &[cause]);
    }
}

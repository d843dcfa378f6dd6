//! The real `gh`, against a mock of GitHub.

use std::sync::atomic::Ordering::SeqCst;

use super::{github_mock::Shared, *};
use crate::{
    planning::{plan, prompt, providers::GEMINI, verdict, with_answers, with_provider},
    runs::{plan_of, run, script_steps, step},
    support::http::Reply,
};

pub fn on_github(mut world: World) -> (World, Shared, Mock) {
    let socket = world.root.join("gh.sock");
    let (state, mock) = github_mock::start(&socket);
    world.write(
        world.root.join("home/.config/gh/config.yml"),
        format!("version: \"1\"\nhttp_unix_socket: {}\n", socket.display()),
    );
    world.set(
        "PATH",
        format!("{}:{}", tool("gh").parent().unwrap().display(), env::var("PATH").unwrap()),
    );
    let world = world
        .with("GH_HOST", "github.localhost")
        .with("GH_TOKEN", "dummy")
        .with("GH_TELEMETRY", "false")
        .repository(&[("a", "a\n")]);
    world.sh("git remote add origin http://github.localhost/acme/app.git; echo b > b");
    (world, state, mock)
}

pub fn publishing(answers: &[Value]) -> (World, Shared, Mock) {
    let (world, model) = with_answers(World::new().with("WB_PUBLISH", "github"), answers);
    let (world, state, _) = on_github(world);
    (world, state, model)
}

/// Waits until the last comment on an issue says this.
pub fn until_said(github: &Shared, number: u64, words: &str) -> Vec<String> {
    until(words, || {
        Some(github.lock().unwrap().comments_on(number))
            .filter(|all| all.last().is_some_and(|last| last.contains(words)))
    })
}

#[test]
#[ignore = "needs the real programs"]
fn a_yellhorn_setup_and_its_calls_work_unchanged() {
    let mentioning = merged(plan(), json!({"summary": "Ask @octocat."}));
    let answers = [
        json!({"directories": ["."]}),
        mentioning,
        plan(),
        verdict("needs_work"),
        verdict("approved"),
    ];
    let (world, model) = with_provider(
        World::new(),
        &GEMINI,
        answers.iter().map(|answer| GEMINI.says(&answer.to_string())).collect(),
    );
    let (world, github, _) = on_github(world);
    world.sh("git checkout -qb work; echo PASS=swordfish > .env; git add -A; git commit -qm b");
    let mut command = world.program(BINARY);
    for name in ["WB_STATE_DIR", "WB_ALLOWED_ROOTS", "WB_CLI"] {
        command.env_remove(name);
    }
    command.current_dir("/").env("REPO_PATH", &world.project);
    command.args([
        "--model",
        "gemini-2.5-pro",
        "--no-search-grounding",
        "--reasoning-effort",
        "high",
    ]);
    command.args(["--codebase-reasoning", "lsp", "--host", "127.0.0.1", "--port", "8000"]);
    let mut server = Server::start(command, &world.project);

    let curated = server.call("curate_context", json!({"user_task": "t", "ignore_file_path": ".yellhornignore", "depth_limit": 0, "debug": false}));
    assert!(
        ["status", "message", "context_file_path", "directories_included", "files_analyzed"]
            .iter()
            .all(|key| !curated[key].is_null())
    );
    let created = server.create(json!({"codebase_reasoning": "full", "debug": true}));
    assert_has(
        &created,
        json!({"issue_number": "1", "issue_url": "http://github.localhost/acme/app/issues/1"}),
    );
    let comments = until_said(&github, 1, "is ready");
    assert_says(
        &comments.join("\n"),
        &[
            "Generating",
            "Parse things.",
            "### a\n",
            "gemini-2.5-pro",
            "| 1000 (400) | 300 (200) | $0.0038 |",
        ],
    );
    assert!(comments.len() == 3 && !comments.concat().contains("swordfish"));
    let body = github.lock().unwrap().issues[0]["body"].clone();
    assert!(text(&body).starts_with("# Parser") && !text(&body).contains("@octocat"));
    assert_says(
        &server.markdown(json!({"issue_number": "1", "disable_search_grounding": true})),
        &["Ask @octocat."],
    );

    assert_has(
        &server.call(
            "revise_workplan",
            json!({"issue_number": "#1", "revision_instructions": "shorter"}),
        ),
        json!({"issue_number": "1", "issue_url": created["issue_url"]}),
    );
    until_said(&github, 1, "Revision 2 is ready");
    let judge = json!({"issue_number": created["issue_url"], "base_ref": "main", "head_ref": "HEAD", "pr_url": null});
    let judging = server.call("judge_workplan", judge.clone());
    assert_has(
        &judging,
        json!({"subissue_number": "2", "subissue_url": "http://github.localhost/acme/app/issues/2"}),
    );
    assert!(judging["message"].is_string());
    until_said(&github, 2, "is ready");
    server.call("judge_workplan", merged(judge, json!({"subissue_to_update": "2"})));
    until_said(&github, 2, "Revision 2 is ready");

    let github = github.lock().unwrap();
    let labels = json!([{"name": "yellhorn-mcp"}, {"name": "yellhorn-judgement-subissue"}]);
    assert_has(
        &json!(github.issues),
        json!([{"labels": [labels[0]]}, {"title": "Judgement for #1: HEAD vs main", "labels": labels}]),
    );
    assert_says(&github.issues[1]["body"], &["Parent workplan: #1", "**approved**"]);
    assert_eq!(github.sub_issues, [(1, 9002)]);
    assert_has(&model.requests()[1].body, json!({"tools": null, "generationConfig": null}));
}

#[test]
#[ignore = "needs the real programs"]
fn a_long_plan_continues_in_comments_and_reads_back_whole_elsewhere() {
    let long = merged(plan(), json!({"details": "  缩进 @line of the plan\n".repeat(9000)}));
    let (world, github, _) = publishing(&[long, plan()]);
    let mut server = world.serve();
    let made = server.planned(json!({}));
    until_said(&github, 1, "is ready");
    let whole = server.text_of(&made);
    assert!(whole.chars().count() > 200_000);
    let mut elsewhere = world.program(BINARY);
    elsewhere.env("WB_STATE_DIR", world.root.join("another state"));
    assert!(Server::start(elsewhere, &world.project).text_of(&made) == whole);

    server.consult("revise_workplan", &made, json!({"revision_instructions": "shorter"}));
    assert_eq!(until_said(&github, 1, "Revision 2 is ready").len(), 4, "only the notes remain");
}

#[test]
#[ignore = "needs the real programs"]
fn an_issue_of_yellhorns_and_an_edit_on_github_are_what_counts() {
    let (world, github, model) = publishing(&[plan(), verdict("approved")]);
    github.lock().unwrap().add(
        json!({"title": "Old", "body": "# Old\r\n\r\nby Yellhorn", "labels": ["yellhorn-mcp"]}),
    );
    github.lock().unwrap().refuse = Some(Box::new(|request| {
        request.path.ends_with("sub_issues").then(|| Reply::json(404, json!({})))
    }));
    let (mut server, issue) = (world.serve(), json!({"issue_number": 1}));
    assert_eq!(server.text_of(&issue), "# Old\n\nby Yellhorn");
    server.consult("revise_workplan", &issue, json!({"revision_instructions": "more"}));
    assert_says(&prompt(&model, 0), &["by Yellhorn"]);
    until_said(&github, 1, "is ready");

    let edited =
        text(&github.lock().unwrap().issues[0]["body"]).replace("By descent.", "By table.");
    github.lock().unwrap().issues[0]["body"] = edited.into();
    server.consult(
        "judge_workplan",
        &issue,
        json!({"pr_url": "http://github.localhost/other/lib/pull/7/files"}),
    );
    assert_says(&prompt(&model, 1), &["By table.", "+from the pull request"]);
    until_said(&github, 1, "Judged in #2");
    let foreign = server.try_call(
        "judge_workplan",
        json!({"issue_number": 1, "pr_url": "https://example.invalid/a/b/pull/1"}),
    );
    assert_eq!(foreign.unwrap_err()["code"], "invalid_argument");
}

#[test]
#[ignore = "needs the real programs"]
fn an_edit_on_github_that_keeps_our_layout_is_what_runs() {
    let (world, github, _) = publishing(&[plan_of(vec![step("a", "test -f typo", &[])])]);
    script_steps(&world, &[("a", &["touch made"])]);
    let mut server = world.serve();
    server.planned(json!({}));
    until_said(&github, 1, "is ready");
    // A browser sends CRLF.
    let edit = |old: &str, new: &str| {
        let issue = &mut github.lock().unwrap().issues[0];
        let body = text(&issue["body"]).replace("\r\n", "\n").replace(old, new);
        issue["body"] = body.replace('\n', "\r\n").into();
    };

    edit("(`a`)", "(a)");
    let refused = server.try_call("run_workplan", json!({"issue_number": "wp-1"})).unwrap_err();
    assert_says(&refused, &["a step begins"]);
    edit("(a)", "(`a`)");
    edit("typo", "made");
    assert_has(
        &run(&mut server, json!({})),
        json!({"status": "succeeded", "checks": [{"command": "test -f made"}]}),
    );
}

#[test]
#[ignore = "needs the real programs"]
fn an_issue_in_our_layout_is_run_only_if_a_member_of_the_project_wrote_it() {
    let (world, github, _) = publishing(&[plan()]);
    let body = "# T\n\nS.\n\n## Steps\n\n### 1. A (`a`)\n\nDo.\n\n## Acceptance criteria\n\n- c";
    let mut server = world.serve();
    for (author, can_run) in [("NONE", false), ("COLLABORATOR", true)] {
        let issue = json!({"title": "T", "body": body, "labels": [], "author_association": author});
        let number = github.lock().unwrap().add(issue)["number"].clone();
        let arguments = json!({"issue_number": number, "wait_seconds": 110});
        assert_eq!(server.try_call("run_workplan", arguments).is_ok(), can_run);
    }
}

#[test]
#[ignore = "needs the real programs"]
fn resources_list_three_pages_of_issues_without_pull_requests() {
    let (world, github, _) = publishing(&[plan()]);
    for n in 0..270 {
        let labels = if n % 27 == 1 { json!([]) } else { json!(["yellhorn-mcp"]) };
        github.lock().unwrap().add(json!({"title": "t", "body": "text", "labels": labels, "pull_request": (n % 27 == 0).then(|| json!({}))}));
    }
    let (mut server, mut cursor, mut sizes) = (world.serve(), Value::Null, Vec::new());
    while sizes.is_empty() || !cursor.is_null() {
        let page = server.request("resources/list", json!({"cursor": cursor}));
        sizes.push(page["resources"].as_array().unwrap().len());
        cursor = page["nextCursor"].clone();
    }
    assert_eq!((sizes.len(), sizes.iter().sum::<usize>()), (3, 250));
    assert_eq!(
        server.request("resources/read", json!({"uri": "workplan://3"}))["contents"][0]["text"],
        "text"
    );
}

#[test]
#[ignore = "needs the real programs"]
fn a_rate_limit_is_waited_out_and_a_failed_job_says_so() {
    let (world, _) = with_provider(World::new(), &GEMINI, vec![Reply::json(401, json!({}))]);
    let (world, github, mock) = on_github(world);
    let mut limited = Some(
        Reply::json(403, json!({"message": "secondary rate limit"})).header("retry-after", "2"),
    );
    github.lock().unwrap().refuse =
        Some(Box::new(move |request| limited.take_if(|_| request.method == "POST")));
    world.serve().create(json!({"publish": true}));
    until_said(&github, 1, "Revision 1 failed");
    let posts: Vec<_> =
        mock.requests().into_iter().filter(|request| request.method == "POST").collect();
    assert!((posts[1].at - posts[0].at).as_secs() >= 2 && github.lock().unwrap().issues.len() == 1);
}

#[test]
#[ignore = "needs the real programs"]
fn after_an_outage_at_any_point_publishing_again_makes_no_duplicates() {
    // Creating the issue, the first note, the text and the last note.
    for lost in 1..=4 {
        let (world, github, _) = publishing(&[plan()]);
        let (down, mut writes) =
            (std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false)), 0);
        let is_down = down.clone();
        github.lock().unwrap().refuse =
            Some(Box::new(move |_| is_down.load(SeqCst).then_some(Reply::Hangup)));
        github.lock().unwrap().garble = Some(Box::new(move |request, reply| {
            writes += usize::from(["POST", "PATCH"].contains(&request.method.as_str()));
            down.store(writes == lost, SeqCst);
            if writes == lost { Reply::Hangup } else { reply }
        }));
        let mut server = world.serve();
        let made = server.planned(json!({}));
        assert_has(&made, json!({"status": "ready", "warnings": [{"kind": "github_unavailable"}]}));

        github.lock().unwrap().refuse = None;
        github.lock().unwrap().garble = None;
        assert_says(&stdout(&world.run(&["plan", "publish", "wp-1"])), &["/issues/1"]);
        assert_has(
            &server.settled(&made),
            json!({"issue_number": "1", "revision": 1, "warnings": []}),
        );
        let github = github.lock().unwrap();
        assert_eq!(
            (github.issues.len(), github.comments_on(1).len()),
            (1, 2),
            "write {lost} was lost"
        );
        assert_says(&github.issues[0]["body"], &["Add a parser."]);
    }
}

#[test]
#[ignore = "needs the real programs"]
fn the_terminal_shows_a_new_issues_address_and_endless_comments_are_refused() {
    let (world, github, _) = publishing(&[plan()]);
    let created = world.run(&["plan", "create", "Title", "Description"]);
    assert_says(&stderr(&created), &["/acme/app/issues/1"]);

    github.lock().unwrap().refuse = Some(Box::new(|request| {
        let next =
            "<http://api.github.localhost/repositories/1/issues/1/comments?page=2>; rel=\"next\"";
        let is_of_comments = request.method == "GET" && request.path.contains("/comments");
        is_of_comments
            .then(|| Reply::json(200, json!([{"id": 0, "body": ""}])).header("link", next))
    }));
    assert_says(&stderr(&world.run(&["plan", "publish", "wp-1"])), &["more than 50 entries"]);
}

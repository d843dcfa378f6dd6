//! The commands for people.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt, process::Stdio};

use crate::{
    planning::{verdict, with_answers},
    runs::{plan_of, step},
    support::*,
};

#[test]
fn the_whole_loop_works_from_the_terminal() {
    let world =
        World::new().repository(&[("a", "0\n")]).editing(&["echo '\u{1b}[2J' > a", "echo 2 > a"]);
    let first = world.json(&[
        "run",
        "改一下\u{1b}]0;x\u{7}",
        "--criteria",
        "c",
        "--check",
        "true",
        "--worktree",
    ]);
    let id = &text(&first["taskId"])[..8];
    assert_says(
        &world.says(&["logs", "-f", id]),
        &["ok        Bash: echo", "passed    check: true", "succeeded"],
    );
    assert_says(&world.says(&["logs", "--raw", id]), &["\"subtype\":\"init\""]);
    world.write("../patch", world.says(&["diff", id]));
    world.sh("git apply --check ../patch");
    world.says(&["review", id, "request-changes", "-e", "read it", "-f", "- no escapes"]);

    let second = world.json(&["continue", id]);
    let id = &text(&second["taskId"])[..8];
    world.says(&["review", id, "approve", "-e", "read it"]);
    let shown = world
        .says(&["show", id])
        .replace(text(&second["taskId"]), "ID")
        .replace(text(&first["taskId"]), "FIRST");
    insta::assert_snapshot!(shown.replace(id, "ID").replace(world.root.to_str().unwrap(), ""));
    world.says(&["deliver", id, "apply"]);
    assert_eq!(world.read("a"), "2\n");
    assert_eq!(world.json(&["cancel", id])["status"], "succeeded");
    assert_has(
        &world.json(&["usage"]),
        json!({"usage": [
            {"model": "workbuddy/default-model", "jobs": 2, "inputTokens": 400, "costUsd": null},
        ]}),
    );
}

#[test]
fn columns_line_up_with_wide_characters() {
    use unicode_width::UnicodeWidthStr;
    let world = World::new();
    let mut server = world.serve();
    server.run(json!({}));
    server.run(json!({"cwd": world.dir("plain")}));
    let table = world.says(&["list"]);
    let starts: Vec<usize> = table
        .lines()
        .map(|line| line.trim_end_matches("the plan").trim_end_matches("TASK").width())
        .collect();
    assert_eq!(starts, [starts[0]; 3], "{table}");
    assert_eq!(world.json(&["list", "--here"])["tasks"].as_array().unwrap().len(), 1);
}

#[test]
fn errors_have_exit_codes_colour_obeys_no_color_and_a_closed_pipe_is_quiet() {
    let world = World::new().with("CLICOLOR_FORCE", "1");
    let missing = world.run(&["show", "nothing"]);
    assert!(missing.status.code() == Some(1) && missing.stderr.contains(&0x1b));
    let world = world.with("NO_COLOR", "1");
    assert!(
        stderr(&world.run(&["show", "nothing"]))
            .starts_with("error: there is no task nothing\nhint:  See `list`")
    );
    assert_says(&stdout(&world.run(&["show", "nothing", "--json"])), &["not_found"]);
    assert_eq!(world.run(&["list", "--status", "lost"]).status.code(), Some(2));

    assert_says(&world.says(&["completions", "zsh"]), &["#compdef workbuddy-mcp"]);
    world.write("completions", world.says(&["completions", "bash"]));
    let complete = "source completions; COMP_WORDS=(workbuddy-mcp plan cr); COMP_CWORD=2; \
        $(complete -p workbuddy-mcp | grep -o '_work[^ ]*') workbuddy-mcp cr plan; echo $COMPREPLY";
    assert_eq!(stdout(&world.program("bash").args(["-c", complete]).output().unwrap()), "create\n");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = world
        .program(BINARY)
        .args(["completions", "bash"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(closed.status.success() && closed.stderr.is_empty());
}

#[test]
fn an_argument_is_quoted_in_an_error_without_its_escapes() {
    // With colour, as on a terminal, no library strips them.
    let world = World::new().with("CLICOLOR_FORCE", "1");
    let active = "x\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}";
    let flag = format!("--{active}");
    let mistakes: [&[&str]; 12] = [
        &[active],
        &["plan", active],
        &["help", active],
        &["show", &flag],
        &["show", "id", active],
        &["install", active],
        &["gc", "--older-than", active],
        &["show", active],
        &["show", active, "--json"],
        &["doctor", "--worker", active],
        &["plan", "import", active],
        &["call", active],
    ];
    for arguments in mistakes {
        let output = world.run(arguments);
        let said = stdout(&output) + &stderr(&output);
        assert!(!output.status.success() && said.contains("]0;title"), "{arguments:?}: {said:?}");
        for escape in ["\u{1b}]", "\u{7}", "\u{9b}", "\r", "\u{202e}"] {
            assert!(!said.contains(escape), "{arguments:?}: {said:?}");
        }
    }

    let not_utf8 = OsStr::from_bytes(b"\xd6\xd0");
    let output = world.program(BINARY).arg("show").arg(not_utf8).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_says(&stderr(&output), &["invalid UTF-8"]);
}

#[test]
fn plans_are_made_run_and_judged_from_the_terminal() {
    let plan = plan_of(vec![step("a", "test -f a", &[])]);
    let (world, _) = with_answers(
        World::new().repository(&[]).editing(&["touch a"]),
        &[plan.clone(), plan, verdict("approved")],
    );
    assert_says(&world.says(&["plan", "create", "标题", "Make a."]), &["# 标题", "### 1. Do a"]);
    assert_eq!(world.json(&["plan", "revise", "wp-1", "again"])["revision"], 2);
    assert_says(&world.says(&["plan", "run", "wp-1"]), &["succeeded", "workbuddy/wp-1"]);
    assert_says(
        &world.says(&["plan", "judge", "wp-1", "--head", "workbuddy/wp-1"]),
        &["**approved**"],
    );
    assert_eq!(world.json(&["plan", "show", "1", "--revision", "1"])["revision"], 1);
    assert_eq!(
        world.says(&["plan", "list"]),
        "ID    STATUS     ISSUE  TITLE\n\
         wp-2  approved   -      Judgement for wp-1: workbuddy/wp-1 vs main\n\
         wp-1  succeeded  -      标题\n"
    );
    assert_has(
        &world.json(&["usage"])["usage"][1],
        json!({"kind": "planning", "jobs": 3, "inputTokens": 3000}),
    );
}

#[test]
fn gc_shows_first_and_keeps_what_is_running_or_undelivered() {
    let world = World::new().repository(&[]).editing(&["head -c 300000 /dev/urandom > made-$$"]);
    let mut server = world.serve();
    let [applied, undelivered] = [(); 2].map(|()| server.run(json!({"isolation": "worktree"})));
    server.approve(&applied).unwrap();
    server.on("deliver", &applied, json!({"action": "apply"})).unwrap();
    world.script(json!({"": [[{"await": "never"}]]}));
    let running = server.begin(json!({"cwd": world.dir("busy")}));
    world.call(2);
    let exists = |task: &Value, key: &str| fs::exists(text(&task[key])).unwrap();

    let late = world.write(format!("{}/late", text(&applied["worktree"])), "not delivered");
    assert_eq!(world.json(&["gc"])["items"], json!([]));
    fs::remove_file(late).unwrap();
    assert_eq!(column(&world.json(&["gc"])["items"], "kind"), json!(["worktree"]));
    assert_says(&world.says(&["gc", "--older-than", "0"]), &["worktree", "logs", "snapshots"]);
    assert!(exists(&applied, "worktree") && exists(&applied, "logPath"));
    world.says(&["gc", "--older-than", "0", "--yes"]);
    assert!(!exists(&applied, "worktree") && !exists(&applied, "logPath"));
    assert!(
        exists(&undelivered, "worktree")
            && exists(&undelivered, "logPath")
            && exists(&running, "logPath")
    );

    server.on("cancel", &running, json!({})).unwrap();
    assert!(
        world.json(&["gc", "--older-than", "0", "--yes"])["freedBytes"].as_u64().unwrap() > 250_000
    );
    assert_has(
        &server.status(&applied),
        json!({"review": {"verdict": "approve"}, "changes": {"fileCount": 1}}),
    );
    server.approve(&undelivered).unwrap();
    server.on("deliver", &undelivered, json!({"action": "apply"})).unwrap();
    assert_eq!(world.sh("cat made-* | wc -c").trim(), "600000");
}

#[test]
fn json_is_whole_however_long() {
    let answer = "很长 ".repeat(20_000);
    let world = World::new().worker(json!([[{"bash": "touch $(seq 300)"}, {"say": answer}]]));
    let criterion = "c".repeat(8000);
    let task = world.json(&["run", "p", "--criteria", &criterion, "--check", "seq 1000"]);
    assert_has(
        &task,
        json!({"result": answer, "acceptanceCriteria": [criterion], "truncated": null}),
    );
    assert_eq!(changed(&task).as_array().unwrap().len(), 300);
    assert!(text(&task["checks"][0]["outputTail"]).starts_with("1\n2\n"));
    assert_eq!(world.json(&["show", text(&task["taskId"])]), task);
}

#[test]
fn a_person_is_told_of_commands_and_a_host_of_tools() {
    let world = World::new().worker(json!([[{"bash": "true"}, {"bash": "true"}, {"say": "done"}]]));
    let mut server = world.serve();
    let short = server.run(json!({"maxTurns": 1}));
    let failing =
        server.run(json!({"checks": "echo workbuddy_status; false", "maxFixAttempts": 0}));
    assert_says(&short["failure"]["hint"], &["`maxTurns`"]);
    assert_says(&failing["next"], &["workbuddy_review"]);

    let [short, failing] = [&short, &failing].map(|task| &text(&task["taskId"])[..8]);
    assert_says(&world.says(&["show", short]), &["--max-turns", &format!("continue {short}")]);
    assert_says(
        &world.json(&["show", failing])["next"],
        &[&format!("review {failing} request-changes")],
    );
    // The user's own words are never reworded.
    let refusal = stderr(&world.run(&["review", failing, "approve", "-e", "e"]));
    assert_says(&refusal, &["echo workbuddy_status", "--override"]);
    assert_says(
        &stderr(&world.run(&["continue", short, "--timeout", "0"])),
        &["`--timeout` cannot be 0"],
    );
}

//! What each worker makes of a spent quota, a rate limit and a cap on cost.

use jiff::Timestamp;
use nix::sys::signal::Signal::SIGKILL;

use super::*;

/// As the worker's own provider says it. Only Claude Code and Codex pass the reset on.
fn spent_quota(worker: &str, resets_at: i64) -> Step {
    let reset = resets_at.to_string();
    Step::Reply(match worker {
        "claude" => refusal(429, "rate_limit_error", "Error")
            .header("anthropic-ratelimit-unified-status", "rejected")
            .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
            .header("anthropic-ratelimit-unified-reset", &reset),
        "codex" => refusal(429, "usage_limit_reached", "Error")
            .header("x-codex-primary-used-percent", "100")
            .header("x-codex-primary-window-minutes", "300")
            .header("x-codex-primary-reset-at", &reset),
        "gemini" => {
            let violations = json!([{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]);
            let detail = json!({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations});
            Reply::json(
                429,
                json!({"error": {"code": 429, "message": "Error", "details": [detail]}}),
            )
        }
        "workbuddy" => refusal(429, "insufficient_quota", "Error"),
        _ => refusal(429, "insufficient_quota", "You exceeded your current quota"),
    })
}

fn subscribed(mut world: World) -> World {
    world.set("ANTHROPIC_API_KEY", "");
    world.with("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
}

/// The very first request is refused, and after some work all are, until the task shows its wait.
fn a_spent_quota_is_waited_out_in_the_same_session(worker: &str) {
    let is_renewed = Arc::new(OnceLock::new());
    let (name, renewed) = (worker.to_owned(), is_renewed.clone());
    let mut count = 0;
    let (world, model) = with_worker(worker, move |_: &Value| {
        count += 1;
        match renewed.get() {
            None if count == 2 => command(&name, "touch marker-work"),
            None => spent_quota(&name, Timestamp::now().as_second() + 3),
            Some(()) => say("back"),
        }
    });
    let world = subscribed(world);
    let mut server = world.serve();
    let task = server.begin(json!({"waitForQuota": 600}));
    let waiting = until("the wait", || {
        Some(server.status(&task)).filter(|it| it["limit"] == "quota" && it["toolCalls"] == 1)
    });
    assert_eq!(waiting["status"], "running");
    is_renewed.set(()).unwrap();
    let ended = server.wait(&task);
    assert_has(&ended, json!({"result": "back", "sessionId": waiting["sessionId"], "limit": null}));
    assert_says(conversations(&model).last().unwrap(), &["the plan", "marker-work"]);
}

fn a_reset_beyond_the_wait_fails_at_once_and_is_named(worker: &str) {
    let resets_at = Timestamp::from_second(Timestamp::now().as_second() + 7200).unwrap();
    let (world, _) = with_worker(worker, vec![spent_quota(worker, resets_at.as_second())]);
    assert_has(
        &subscribed(world).serve().run(json!({"waitForQuota": 600})),
        json!({"failure": {"kind": "quota"}, "limit": "quota", "resetsAt": resets_at}),
    );
}

fn a_silent_wait_on_a_429_shows(worker: &str) {
    let pause = if ["claude", "qwen"].contains(&worker) { "1" } else { "7200" };
    let refused =
        refusal(429, "rate_limit_error", "Rate limit reached").header("retry-after", pause);
    let (world, _) = with_worker(worker, vec![Step::Reply(refused)]);
    let mut server = world.serve();
    let task = server.begin(json!({}));
    let shown =
        until("the limit", || Some(server.status(&task)).filter(|it| !it["limit"].is_null()));
    assert_has(&shown, json!({"status": "running", "limit": "rate_limit"}));
    assert_has(
        &server.on("cancel", &task, json!({})).unwrap(),
        json!({"status": "cancelled", "limit": null}),
    );
}

fn a_cap_on_cost_holds(worker: &str) {
    let (world, model) = with_worker(worker, vec![command(worker, "sleep 1")]);
    let prices = "[scripted]\nprice = [4, 4, 20]\n";
    world.write(world.config_dir().join("workbuddy-mcp/models.toml"), prices);
    let named = if worker == "claude" { "claude-opus-5-5" } else { "scripted" };
    // Each call costs $0.0006.
    let task = world.serve().run(json!({"maxCostUsd": 0.001, "model": named}));
    assert_has(&task, json!({"failure": {"kind": "budget"}}));
    let cost = task["usage"]["costUsd"].as_f64().unwrap();
    assert!((0.001..0.0019).contains(&cost) && conversations(&model).len() <= 5, "{task:#}");
}

#[test]
#[ignore = "needs the real programs"]
fn the_round_after_claude_code_was_killed_has_its_own_cost() {
    let script = vec![bash("true"), bash("true"), Step::Silence, say("back")];
    let (world, model) = with_worker("claude", script);
    let mut server = world.serve();
    let task = server.begin(json!({}));
    until("the third call", || conversations(&model).get(2).map(drop));
    until("the count", || (server.status(&task)["usage"]["outputTokens"] == 20).then_some(()));
    let sql = "SELECT child ->> 'pid' FROM jobs";
    kill(world.database().query_row(sql, [], |row| row.get(0)).unwrap(), SIGKILL);
    assert_has(
        &server.wait(&task),
        json!({"failure": {"kind": "crashed"}, "usage": {"costUsd": 0.0006}}),
    );
    let cost = server.resume(&task, json!({}))["usage"]["costUsd"].as_f64().unwrap();
    assert!((cost - 0.0003).abs() < 1e-9, "{cost}");
}

for_each_worker!(a_spent_quota_is_waited_out_in_the_same_session, a_silent_wait_on_a_429_shows);
for_each_worker!(a_reset_beyond_the_wait_fails_at_once_and_is_named: claude, codex);
for_each_worker!(a_cap_on_cost_holds: workbuddy, claude, codex);

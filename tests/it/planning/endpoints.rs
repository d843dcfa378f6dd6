//! Streams that break, and the habits of the servers and gateways that people use.

use super::{
    providers::{ALL, CHAT, GEMINI, KEY, error, outcome},
    *,
};

/// A stream of "half a plan", without the event that ends it.
fn unfinished(provider: &Provider) -> String {
    let events = (provider.stream)(&(provider.reply)("half a plan", End::Complete));
    let last = if matches!(provider.name, "anthropic" | "chat") { 2 } else { 1 };
    streams::as_text(&events[..events.len() - last])
}

/// A chat server that answers by this rule, for a project of about 30,000 tokens.
fn serving(answer: impl Fn(&Value) -> Reply + Send + 'static) -> (World, Mock) {
    let model = Mock::start(move |request| answer(&request.body));
    let world = CHAT.configure(World::new(), &model);
    write_modules(&world, 30);
    (world, model)
}

/// Good as leads and as a plan.
fn any_answer() -> String {
    merged(plan(), json!({"words": ["helper"]})).to_string()
}

fn size(body: &Value) -> usize {
    body.to_string().len() / 3
}

#[test]
fn a_broken_stream_is_sent_again_once_and_is_never_free() {
    let check = |provider: &Provider| {
        // A gateway closes the stream properly even when its upstream has dropped.
        let closed = Reply::events(unfinished(provider) + "data: [DONE]\n\n");
        for reply in [Reply::BreaksOff(unfinished(provider)), closed] {
            let (made, markdown, requests) = outcome(provider, vec![reply]);
            let call = json!({"estimated": true});
            assert_has(&made, json!({"status": "failed", "usage": {"calls": [call, call]}}));
            assert!(made["usage"]["input_tokens"].as_u64() > Some(500) && requests.len() == 2);
            assert!(
                markdown.ends_with("half a plan") && !markdown.contains("Thinking"),
                "{markdown}"
            );
        }
        let replies =
            vec![Reply::BreaksOff(unfinished(provider)), provider.says(&plan().to_string())];
        assert_has(
            &outcome(provider, replies).0,
            json!({"structured": true, "usage": {"calls": [{}, {}]}}),
        );
    };
    std::thread::scope(|scope| {
        ALL.iter().for_each(|provider| drop(scope.spawn(move || check(provider))))
    });
}

#[test]
fn progress_shows_while_the_model_writes_and_silence_ends_the_wait() {
    let (world, model) =
        with_provider(World::new(), &OPENAI, vec![Reply::Stalls(unfinished(&OPENAI))]);
    let mut server = world.serve();
    let started = server.create(json!({}));
    let look = json!({"issue_number": started["plan_id"], "format": "json"});
    let news = "the model has written 11 characters";
    until(news, || (server.call("get_workplan", look.clone())["progress"] == news).then_some(()));
    assert_says(&server.text_of(&started), &["PENDING", news]);
    let wait = merged(look, json!({"wait_seconds": 100}));
    server.send(
        "tools/call",
        json!({"name": "get_workplan", "arguments": wait, "_meta": {"progressToken": 1}}),
    );
    assert_says(&server.next_message(), &["notifications/progress", news]);

    let made = world.with("WB_PLAN_IDLE_SECONDS", "1").serve().planned(json!({}));
    assert_has(
        &made,
        json!({"failure": {"kind": "stalled"}, "progress": null, "usage": {"estimated": true}}),
    );
    assert_says(&made["failure"], &["nothing came for 1 s", "WB_PLAN_IDLE_SECONDS"]);
    assert!(model.requests().len() <= 2);
}

#[test]
fn streams_are_read_however_they_are_framed_and_a_split_key_is_masked() {
    let answer = merged(plan(), json!({"summary": format!("解析 {KEY}")})).to_string();
    let (start, rest) = answer.split_at(answer.find(KEY).unwrap() + 5);
    let [start, rest] =
        [start, rest].map(|text| json!({"choices": [{"delta": {"content": text}}]}));
    let spread = format!("{start:#}").replace('\n', "\ndata: ");
    for body in [
        format!(": busy\r\n\r\ndata:{start}\r\n\r\ndata:{rest}\r\n\r\ndata: [DONE]"),
        format!("\n\ndata: {spread}\n\ndata: {rest}\ndata: [DONE]\n"),
        format!("\u{feff}data: keep-alive\n\ndata: {start}\n\ndata: {rest}\n\n"),
        format!("\n[{start},\n{rest}]"),
    ] {
        let (made, _, _) = outcome(CHAT, vec![Reply::Http { status: 200, headers: vec![], body }]);
        assert_has(
            &made,
            json!({"summary": "解析 [redacted]", "usage": {"calls": [{"estimated": true}]}}),
        );
    }
    let garbled = format!("data: {start}\n\ndata: {{\"choi\n\ndata: {rest}\n\ndata: [DONE]\n\n");
    assert_says(&outcome(CHAT, vec![Reply::events(garbled)]).0["failure"], &["not JSON"]);
}

#[test]
fn an_error_inside_a_200_is_an_error() {
    for (provider, event, kind) in [
        (CHAT, json!({"error": {"code": 402, "message": "the cause"}}), "quota"),
        (
            CHAT,
            json!({"choices": [{"finish_reason": "error", "error": {"message": "the cause"}}]}),
            "model",
        ),
        (
            &OPENAI,
            json!({"type": "error", "code": "insufficient_quota", "message": "the cause"}),
            "quota",
        ),
        (
            &OPENAI,
            json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": "invalid_prompt", "message": "the cause"}}}),
            "model",
        ),
    ] {
        let (made, _, requests) =
            outcome(provider, vec![Reply::events(streams::as_text(&[event]))]);
        assert_eq!((text(&made["failure"]["kind"]), requests.len()), (kind, 1));
        assert_says(&made["failure"], &["the cause"]);
    }
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}});
    let replies =
        vec![Reply::events(streams::as_text(&[overloaded])), ALL[3].says(&plan().to_string())];
    assert_eq!(outcome(&ALL[3], replies).0["status"], "ready");
}

#[test]
fn a_server_that_drops_most_of_the_prompt_is_sent_less_and_the_plan_says_so() {
    let (world, model) = serving(|body| {
        let mut reply = (CHAT.reply)(&any_answer(), End::Complete);
        reply["usage"]["prompt_tokens"] = size(body).min(4096).into();
        CHAT.streams(&reply)
    });
    let made = world.serve().planned(json!({}));
    assert_says(warning(&made, "context_reduced"), &["read only 4096", "OLLAMA_CONTEXT_LENGTH"]);
    assert!(made["status"] == "ready" && size(&model.requests().last().unwrap().body) < 4096);
}

#[test]
fn a_tokenizer_that_is_good_at_chinese_is_not_taken_for_truncation() {
    let mut reply = (CHAT.reply)(&plan().to_string(), End::Complete);
    reply["usage"]["prompt_tokens"] = 5500.into();
    let (world, _) = with_provider(World::new(), CHAT, vec![CHAT.streams(&reply)]);
    world.write("说明.md", "计算订单的总额和税金\n".repeat(1000));
    assert_has(&world.serve().planned(json!({})), json!({"status": "ready", "warnings": []}));
}

#[test]
fn an_overflow_is_recognised_in_any_words_and_another_refusal_is_not_one() {
    for words in ["Range of input length should be [1, 12000]", "Prompt 超长", "bad request"] {
        let (world, _) = serving(move |body| match size(body) {
            ..12_000 => CHAT.says(&any_answer()),
            _ => Reply::json(400, json!({"error": {"message": words}})),
        });
        let made = world.serve().planned(json!({}));
        assert_eq!(made["status"], "ready");
        assert_says(warning(&made, "context_reduced"), &[words]);
    }
    let (world, model) =
        serving(|_| Reply::json(400, json!({"error": {"message": "no such model"}})));
    assert_says(&world.serve().planned(json!({}))["failure"], &["no such model"]);
    assert!(model.requests().len() == 4 && size(&model.requests()[1].body) < 100);
}

#[test]
fn a_prompt_over_a_minutes_tokens_is_made_smaller_and_one_under_it_waits() {
    let quota = |tokens: &str| {
        let violation = json!({"quotaId": "GenerateContentInputTokensPerModelPerMinute-FreeTier", "quotaValue": tokens});
        let details = json!([{"violations": [violation]}, {"retryDelay": "0s"}]);
        Reply::json(429, json!({"error": {"message": "Quota exceeded.", "details": details}}))
    };
    for (tokens, is_smaller) in [("12000", true), ("250000", false)] {
        let (world, model) =
            with_provider(World::new(), &GEMINI, vec![quota(tokens), GEMINI.says(&any_answer())]);
        write_modules(&world, 30);
        assert_eq!(world.serve().planned(json!({}))["status"], "ready");
        assert_eq!(size(&model.requests().last().unwrap().body) < 12_000, is_smaller);
    }
}

#[test]
fn what_a_server_objects_to_is_left_out() {
    let (world, model) = serving(|body| {
        let objection = if body["stream_options"].is_object() {
            "Unrecognized request argument: stream_options"
        } else if body["stream"] == true {
            "Your organization must be verified to stream this model"
        } else if body["max_tokens"].is_number() {
            "Use 'max_completion_tokens' instead of 'max_tokens'"
        } else {
            return Reply::json(200, (CHAT.reply)(&plan().to_string(), End::Complete));
        };
        Reply::json(400, json!({"error": {"message": objection}}))
    });
    world
        .write(world.config_dir().join("workbuddy-mcp/models.toml"), "[local]\nmax_output = 16000");
    assert_has(&world.serve().planned(json!({})), json!({"status": "ready", "warnings": []}));
    assert_eq!(model.requests()[3].body["max_completion_tokens"], 16_000);

    let (made, _, requests) =
        outcome(&GEMINI, vec![error(404, "{}"), GEMINI.says(&plan().to_string())]);
    assert!(made["status"] == "ready" && requests[1].path.ends_with(":generateContent"));
}

#[test]
fn a_failure_names_its_real_cause_and_is_not_retried_in_vain() {
    let region = r#"{"error": {"code": "unsupported_country_region_territory", "message": "No."}}"#;
    let page = Reply::Http { status: 403, headers: vec![], body: "<html>Denied</html>".into() };
    for (reply, hint) in [
        (error(403, region), "region"),
        (page, "https_proxy"),
        (error(404, "{}"), "WB_CHAT_BASE_URL"),
        (error(503, "{}").header("x-should-retry", "false"), "Ask again"),
    ] {
        let (made, _, requests) = outcome(&OPENAI, vec![reply]);
        assert_eq!((text(&made["failure"]["kind"]), requests.len()), ("model", 1));
        assert_says(&made["failure"]["hint"], &[hint]);
    }
}

#[test]
fn an_azure_address_keeps_its_query_and_gets_its_header() {
    let (mut world, model) =
        with_provider(World::new(), CHAT, vec![CHAT.says(&plan().to_string())]);
    for path in ["", "/chat/completions"] {
        world.set(
            "WB_CHAT_BASE_URL",
            format!("{}/openai/deployments/d{path}?api-version=2025-01-01", model.url),
        );
        world.serve().planned(json!({}));
        let request = model.requests().pop().unwrap();
        assert_eq!(request.path, "/openai/deployments/d/chat/completions?api-version=2025-01-01");
        assert_eq!(request.headers["api-key"], KEY);
    }
}

#[test]
fn a_certificate_is_trusted_only_with_its_authority() {
    let (model, authority) = Mock::with_tls(|_| OPENAI.says(&plan().to_string()));
    let world = OPENAI.configure(World::new(), &model);
    let refused = world.serve().planned(json!({}));
    assert_has(&refused, json!({"status": "failed", "usage": {"calls": [{}], "input_tokens": 0}}));
    assert_says(&refused["failure"]["hint"], &["certificate", "SSL_CERT_FILE"]);
    assert!(model.requests().is_empty());
    // macOS trusts only its keychain.
    if cfg!(target_os = "linux") {
        let file = world.write("../ca.pem", authority);
        assert_eq!(world.with("SSL_CERT_FILE", file).serve().planned(json!({}))["status"], "ready");
    }
}

#[test]
fn trouble_in_mid_stream_is_never_taken_for_an_overflow() {
    let thought = json!({"choices": [{"delta": {"reasoning_content": "Hm."}}]});
    for (last, kind, requests) in [
        (json!({"error": {"code": "data_inspection_failed", "message": "No."}}), "refused", 1),
        (json!({"error": {"code": "unheard_of", "message": "No."}}), "model", 2),
        (json!({"choices": [{"delta": {}, "finish_reason": "abort"}]}), "model", 2),
    ] {
        let stream = streams::as_text(&[thought.clone(), last]);
        let (world, model) = serving(move |_| Reply::events(stream.clone()));
        let made = world.serve().planned(json!({}));
        assert_eq!((text(&made["failure"]["kind"]), model.requests().len()), (kind, requests));
    }
}

#[test]
fn a_finished_answer_stands_whatever_follows_and_a_thought_is_no_answer() {
    let draft = merged(plan(), json!({"summary": "A draft."}));
    let content = format!("Perhaps {draft}</think>{}", plan());
    let end = json!({"choices": [{"delta": {"content": content}, "finish_reason": "stop"}]});
    let stream = streams::as_text(&[end, json!({"error": {"code": 502, "message": "Gone."}})]);
    let (made, _, _) = outcome(CHAT, vec![Reply::events(stream)]);
    assert_has(&made, json!({"summary": "Add a parser.", "usage": {"calls": [{"error": null}]}}));
}

#[test]
fn a_local_server_is_not_failed_by_what_the_catalog_or_we_add() {
    let objections: [fn(&Value) -> Option<&'static str>; 2] = [
        |body| body["max_tokens"].as_u64().map(|_| "The maximum context length is 65536 tokens."),
        |body| body.get("stream_options").map(|_| "Invalid request."),
    ];
    for objection in objections {
        let (world, _) = serving(move |body| match objection(body) {
            Some(message) => Reply::json(400, json!({"error": {"message": message}})),
            None => CHAT.says(&plan().to_string()),
        });
        let made = world.serve().planned(json!({"model": "chat/glm-4.7"}));
        assert_has(&made, json!({"status": "ready", "warnings": [], "context": {"full": 30}}));
    }
}

#[test]
fn a_model_of_another_maker_is_not_asked_of_the_default_provider_unless_that_is_a_gateway() {
    let (world, model) = serving(|_| CHAT.says(&any_answer()));
    // Were the call made, this proxy would keep it on this machine.
    let world = world.with("OPENAI_API_KEY", KEY).with("https_proxy", &model.url);
    let flags = ["plan", "create", "Title", "Text", "--model", "deepseek-v4-pro"];
    assert_says(&stderr(&world.run(&flags)), &["openai", "chat/deepseek-v4-pro"]);
    assert!(model.requests().is_empty());

    world.with("OPENAI_BASE_URL", &model.url).run(&flags);
    assert_eq!(model.requests()[0].body["model"], "deepseek-v4-pro");
}

//! Each wire protocol, in success and in every kind of trouble.

use super::*;

pub const KEY: &str = "test-key-0123456789";

#[derive(Clone, Copy)]
pub enum End {
    Complete,
    CutOff,
    Refused,
}

pub struct Provider {
    pub name: &'static str,
    model: &'static str,
    key: &'static str,
    base: &'static str,
    path: &'static str,
    /// A reply that cites one source and uses 1,000 tokens in (400 cached) and 300 out (200 reasoning).
    pub reply: fn(&str, End) -> Value,
    pub stream: fn(&Value) -> Vec<Value>,
    cost: Option<f64>,
    spent: (u16, &'static str),
    too_long: &'static str,
}

const SOURCE: &str = "https://example.com/grammar";

fn responses(text: &str, end: End) -> Value {
    let note = json!({"type": "url_citation", "url": SOURCE, "title": "Grammar", "start_index": 0, "end_index": 1});
    let message = |phase: &str, part: Value| json!({"type": "message", "id": "m", "role": "assistant", "status": "completed", "phase": phase, "content": [part]});
    let said = |text: &str| json!({"type": "output_text", "text": text, "annotations": [note]});
    let part = if let End::Refused = end {
        json!({"type": "refusal", "refusal": "no"})
    } else {
        said(text)
    };
    let cut = matches!(end, End::CutOff);
    json!({
        "id": "resp_1", "object": "response", "created_at": 1, "model": "m", "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        "status": if cut { "incomplete" } else { "completed" },
        "incomplete_details": cut.then(|| json!({"reason": "max_output_tokens"})),
        "output": [{"type": "reasoning", "id": "r", "summary": []}, message("commentary", said("Thinking aloud.")), message("final_answer", part)],
        "usage": {
            "input_tokens": 1000, "output_tokens": 300, "total_tokens": 1300,
            "input_tokens_details": {"cached_tokens": 400, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 200},
        },
    })
}

pub const OPENAI: Provider = Provider {
    name: "openai",
    model: "",
    key: "OPENAI_API_KEY",
    base: "OPENAI_BASE_URL",
    path: "/v1/responses",
    reply: responses,
    stream: streams::responses,
    cost: Some(0.00424),
    spent: (429, r#"{"error": {"message": "Out.", "code": "insufficient_quota"}}"#),
    too_long: r#"{"error": {"message": "Too big.", "code": "context_length_exceeded"}}"#,
};

pub const GEMINI: Provider = Provider {
    name: "gemini",
    model: "",
    key: "GEMINI_API_KEY",
    base: "GOOGLE_GEMINI_BASE_URL",
    path: "/v1beta/models/gemini-4-hydrogen:streamGenerateContent?alt=sse",
    stream: streams::gemini,
    cost: Some(0.00318),
    reply: |text, end| {
        let usage = json!({"promptTokenCount": 1000, "cachedContentTokenCount": 400, "candidatesTokenCount": 100, "thoughtsTokenCount": 200});
        let candidate = json!({
            "content": {"role": "model", "parts": [{"text": "Thinking aloud.", "thought": true}, {"text": text}]},
            "finishReason": if let End::CutOff = end { "MAX_TOKENS" } else { "STOP" },
            "groundingMetadata": {"groundingChunks": [{"web": {"uri": SOURCE, "title": "Grammar"}}]},
        });
        match end {
            End::Refused => {
                json!({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": usage})
            }
            _ => json!({"candidates": [candidate], "usageMetadata": usage}),
        }
    },
    spent: (
        429,
        r#"{"error": {"message": "Out.", "details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]}}"#,
    ),
    too_long: r#"{"error": {"message": "The input token count exceeds the maximum number of tokens allowed"}}"#,
};

pub const ALL: [Provider; 5] = [
    OPENAI,
    GEMINI,
    Provider {
        name: "xai",
        key: "XAI_API_KEY",
        base: "XAI_API_BASE_URL",
        cost: Some(0.5),
        reply: |text, end| {
            let mut reply = responses(text, end);
            reply["usage"]["cost_in_usd_ticks"] = 5_000_000_000_u64.into();
            reply
        },
        spent: (403, r#"{"code": "denied", "error": "Your team has no credits."}"#),
        too_long: r#"{"error": "This model's maximum prompt length is 500000"}"#,
        ..OPENAI
    },
    Provider {
        name: "anthropic",
        model: "",
        key: "ANTHROPIC_API_KEY",
        base: "ANTHROPIC_BASE_URL",
        path: "/v1/messages",
        stream: streams::anthropic,
        cost: Some(0.00424),
        reply: |text, end| {
            let source = json!({"type": "web_search_result_location", "url": SOURCE, "title": "Grammar", "cited_text": "x", "encrypted_index": "x"});
            let (start, rest) = text.split_at(5);
            json!({
                "id": "m", "type": "message", "role": "assistant", "model": "m",
                "content": [{"type": "text", "text": start}, {"type": "text", "text": rest, "citations": [source]}],
                "stop_reason": (["end_turn", "max_tokens", "refusal"][end as usize]),
                "usage": {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 300, "output_tokens_details": {"thinking_tokens": 200}},
            })
        },
        spent: (
            429,
            r#"{"error": {"message": "Out.", "details": {"error_code": "enforced_spend_limit_reached"}}}"#,
        ),
        too_long: r#"{"error": {"message": "prompt is too long: 2 tokens > 1 maximum"}}"#,
    },
    Provider {
        name: "chat",
        model: "chat/local",
        key: "WB_CHAT_API_KEY",
        base: "WB_CHAT_BASE_URL",
        path: "/v1/chat/completions",
        stream: streams::chat,
        cost: None,
        reply: |text, end| {
            let note = json!({"type": "url_citation", "url_citation": {"url": SOURCE, "title": "Grammar", "start_index": 0, "end_index": 1}});
            let message = json!({"role": "assistant", "content": format!("<think>Thinking aloud.</think>{text}"), "annotations": [note]});
            json!({
                "id": "c", "object": "chat.completion", "created": 1, "model": "m",
                "choices": [{"index": 0, "message": message, "finish_reason": (["stop", "length", "content_filter"][end as usize])}],
                "usage": {
                    "prompt_tokens": 1000, "completion_tokens": 300, "total_tokens": 1300,
                    "prompt_tokens_details": {"cached_tokens": 400}, "completion_tokens_details": {"reasoning_tokens": 200},
                },
            })
        },
        spent: (402, r#"{"error": {"message": "Insufficient Balance"}}"#),
        ..OPENAI
    },
];

impl Provider {
    pub fn configure(&self, world: World, mock: &Mock) -> World {
        world.with(self.key, KEY).with(self.base, &mock.url).with("WB_PLAN_MODEL", self.model)
    }

    pub fn says(&self, text: &str) -> Reply {
        self.streams(&(self.reply)(text, End::Complete))
    }

    pub fn streams(&self, reply: &Value) -> Reply {
        Reply::events(streams::as_text(&(self.stream)(reply)))
    }

    /// Streamed, and whole.
    fn in_both_ways(&self, reply: Value) -> [Reply; 2] {
        [self.streams(&reply), Reply::json(200, reply)]
    }
}

pub const ANTHROPIC: &Provider = &ALL[3];
pub const CHAT: &Provider = &ALL[4];

pub fn error(status: u16, body: &str) -> Reply {
    Reply::json(status, serde_json::from_str(body).unwrap())
}

/// The plan, its text and the requests, when a provider sends these replies.
pub fn outcome(provider: &Provider, replies: Vec<Reply>) -> (Value, String, Vec<http::Request>) {
    let (world, model) = with_provider(World::new(), provider, replies);
    let mut server = world.serve();
    let plan = server.planned(json!({}));
    assert!(!world.state_holds(KEY));
    let markdown = server.text_of(&plan);
    (plan, markdown, model.requests())
}

#[test]
fn an_answer_becomes_a_plan_with_its_sources_and_cost() {
    let replies = |provider: &'static Provider| {
        provider
            .in_both_ways((provider.reply)(&plan().to_string(), End::Complete))
            .map(|reply| (provider, reply))
    };
    for (provider, reply) in ALL.iter().flat_map(replies) {
        let (plan, markdown, requests) = outcome(provider, vec![reply]);
        assert!(provider.name == "gemini" || requests[0].body["stream"] == true);
        let usage = json!({"input_tokens": 1000, "cached_tokens": 400, "output_tokens": 300, "reasoning_tokens": 200, "cost_usd": provider.cost});
        assert_has(&plan, json!({"status": "ready", "steps": [{"id": "parse"}], "usage": usage}));
        assert_says(
            &markdown,
            &["# Parser", "## References\n\n- [Grammar](https://example.com/grammar)"],
        );
        assert_eq!(requests[0].path, provider.path);
        assert!(requests[0].headers.values().any(|value| value.ends_with(KEY)));
    }
}

#[test]
fn search_can_be_turned_off_by_the_call_or_the_settings() {
    for provider in &ALL[..4] {
        let (world, model) =
            with_provider(World::new(), provider, vec![provider.says(&plan().to_string())]);
        world.serve().planned(json!({}));
        world.serve().planned(json!({"disable_search_grounding": true}));
        let world = world.with("YELLHORN_MCP_SEARCH", "off");
        world.serve().planned(json!({}));
        let world = world.with("WB_PLAN_SEARCH", "on");
        world.serve().planned(json!({}));
        world.with("WB_PLAN_SEARCH", "off").serve().planned(json!({}));
        let searches: Vec<bool> =
            model.requests().iter().map(|request| request.body["tools"].is_array()).collect();
        assert_eq!(searches, [true, false, false, true, false], "{}", provider.name);
    }
}

#[test]
fn a_cut_off_or_refused_answer_is_never_a_finished_plan() {
    for provider in &ALL {
        let replies = |(end, kind)| {
            provider.in_both_ways((provider.reply)("half a plan", end)).map(|reply| (reply, kind))
        };
        for (reply, kind) in
            [(End::CutOff, "cut_off"), (End::Refused, "refused")].into_iter().flat_map(replies)
        {
            let (plan, markdown, _) = outcome(provider, vec![reply]);
            assert_has(
                &plan,
                json!({"status": "failed", "failure": {"kind": kind}, "usage": {"input_tokens": 1000}}),
            );
            assert!(markdown.starts_with("FAILED") && !markdown.contains("Thinking aloud"));
            assert!(kind == "refused" || markdown.ends_with("half a plan"));
        }
    }
}

#[test]
fn passing_trouble_is_retried_after_the_delay_that_the_server_asks_for() {
    let check = |provider: &Provider| {
        let limited = match provider.name {
            "gemini" => error(
                429,
                r#"{"error": {"message": "Slow.", "details": [{"retryDelay": "2.5s"}]}}"#,
            ),
            "openai" => error(429, "{}").header("retry-after-ms", "2500"),
            _ => error(429, "{}").header("retry-after", "3"),
        };
        let replies = vec![
            limited,
            Reply::Hangup,
            error(529, "{}").header("retry-after", "0"),
            provider.says(&plan().to_string()),
        ];
        let (plan, _, requests) = outcome(provider, replies);
        assert_has(
            &plan,
            json!({"status": "ready", "usage": {"calls": [{}, {}, {}, {"error": null}]}}),
        );
        // A lower bound, which no load can break. Our own first pause is under two seconds.
        assert!((requests[1].at - requests[0].at).as_millis() >= 2500);
    };
    std::thread::scope(|scope| {
        ALL.iter().for_each(|provider| drop(scope.spawn(move || check(provider))))
    });
}

#[test]
fn a_bad_key_or_spent_quota_stops_at_once_and_an_outage_in_the_end() {
    for provider in &ALL {
        for (reply, kind, calls) in [
            (Reply::json(401, json!({"error": {"message": format!("bad key {KEY}")}})), "auth", 1),
            (error(provider.spent.0, provider.spent.1), "quota", 1),
            (error(503, "{}").header("retry-after", "0"), "model", 5),
        ] {
            let (plan, _, requests) = outcome(provider, vec![reply]);
            assert_eq!(
                (text(&plan["failure"]["kind"]), requests.len()),
                (kind, calls),
                "{}",
                provider.name
            );
        }
    }
}

#[test]
fn a_prompt_that_is_too_long_is_repacked_smaller() {
    for provider in &ALL {
        let (world, model) = with_provider(
            World::new(),
            provider,
            vec![
                error(400, provider.too_long),
                provider.says(r#"{"words": ["some"]}"#),
                provider.says(&plan().to_string()),
            ],
        );
        (0..20).for_each(|n| drop(world.write(format!("f{n}.txt"), "some words\n".repeat(200))));
        assert_has(
            &world.serve().planned(json!({})),
            json!({"status": "ready", "warnings": [{"kind": "context_reduced"}]}),
        );
        let sizes: Vec<usize> =
            model.requests().iter().map(|request| request.body.to_string().len()).collect();
        assert!(sizes.len() == 3 && sizes[2] < sizes[0] * 7 / 10, "{sizes:?}");
    }
}

#[test]
fn research_runs_in_the_background_and_a_retired_model_names_a_current_one() {
    let waiting = |status: &str| Reply::json(200, json!({"id": "resp_9", "status": status}));
    let (world, model) = with_provider(
        World::new(),
        &OPENAI,
        vec![waiting("queued"), waiting("in_progress"), OPENAI.says(&plan().to_string())],
    );
    let plan = world.serve().planned(json!({"model": "o3-deep-research"}));
    assert_eq!(plan["status"], "ready");
    assert_says(warning(&plan, "model_retired"), &["o3-deep-research was retired", "gpt-6.2-sol"]);
    let requests = model.requests();
    assert_has(
        &requests[0].body,
        json!({"background": true, "tools": [{"type": "web_search"}, {"type": "code_interpreter"}]}),
    );
    assert_eq!([&requests[2].method, &requests[2].path], ["GET", "/v1/responses/resp_9"]);
}

#[test]
fn a_paused_turn_is_sent_back() {
    let mut paused = (ANTHROPIC.reply)("Searching.", End::Complete);
    paused["stop_reason"] = "pause_turn".into();
    paused["content"].as_array_mut().unwrap().extend([
        json!({"type": "thinking", "thinking": "Hm.", "signature": "signed"}),
        json!({"type": "server_tool_use", "id": "t", "name": "web_search", "input": {"query": "语法"}}),
    ]);
    for reply in ANTHROPIC.in_both_ways(paused.clone()) {
        let (plan, _, requests) =
            outcome(ANTHROPIC, vec![reply, ANTHROPIC.says(&plan().to_string())]);
        assert_has(&plan, json!({"structured": true, "usage": {"input_tokens": 2000}}));
        assert_eq!(
            requests[1].body["messages"][1],
            json!({"role": "assistant", "content": paused["content"]})
        );
    }
}

#[test]
fn gemini_goes_on_from_a_continuation_token() {
    let whole = plan().to_string();
    let (start, rest) = whole.split_at(40);
    let mut first = (GEMINI.reply)(start, End::Complete);
    first["candidates"][0]["finishReason"] = "CONTINUATION".into();
    first["candidates"][0]["continuationToken"] = "bW9yZQ==".into();
    let (plan, _, requests) = outcome(&GEMINI, vec![GEMINI.streams(&first), GEMINI.says(rest)]);
    assert_has(&plan, json!({"structured": true, "usage": {"calls": [{}, {}]}}));
    assert_eq!(
        requests[1].body,
        merged(requests[0].body.clone(), json!({"continuationToken": "bW9yZQ=="}))
    );
}

#[test]
fn an_effort_is_moved_to_one_that_the_model_takes() {
    for (provider, model, asked, place, sent) in [
        (&OPENAI, "gpt-6.2-sol", "minimal", "/reasoning/effort", json!("low")),
        (&OPENAI, "gpt-5-2025-08-07", "minimal", "/reasoning/effort", json!("minimal")),
        (&OPENAI, "gpt-5.4", "max", "/reasoning/effort", json!("xhigh")),
        (
            &GEMINI,
            "gemini-4-hydrogen",
            "max",
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!("XHIGH"),
        ),
        (
            &GEMINI,
            "gemini-3.8-flash",
            "xhigh",
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!("HIGH"),
        ),
        (ANTHROPIC, "claude-haiku-4-5", "high", "/output_config", Value::Null),
        (CHAT, "chat/moonshotai/kimi-k3", "medium", "/reasoning_effort", json!("high")),
    ] {
        let (world, mock) =
            with_provider(World::new(), provider, vec![provider.says(&plan().to_string())]);
        let made = world.with("WB_PLAN_EFFORT", asked).serve().planned(json!({"model": model}));
        assert_eq!(mock.requests()[0].body.pointer(place).unwrap_or_default(), &sent, "{model}");
        assert!(!made["warnings"].to_string().contains("github"), "it implies no publishing");
    }
}

#[test]
fn any_id_is_passed_through_and_a_missing_key_is_named() {
    let (world, model) = with_answers(World::new(), &[plan()]);
    let mut server = world.serve();
    assert_has(
        &server.planned(json!({"model": "team/own-model"})),
        json!({"status": "ready", "usage": {"cost_usd": null}}),
    );
    assert_eq!(model.requests()[0].body["model"], "team/own-model");
    let error = server.try_call(
        "create_workplan",
        json!({"title": "t", "detailed_description": "d", "model": "grok-4.6"}),
    );
    assert_says(&error.unwrap_err(), &["XAI_API_KEY", "env_vars"]);
}

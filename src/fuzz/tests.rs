//! Replays the fuzzer's corpus, and feeds our parsers with well-formed pieces in any order, mixed
//! with noise.
//!
//! For a long run: `PROPTEST_CASES=30000 cargo test --lib fuzz`.

use std::{fs, panic, path::Path};

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::TARGETS;
use crate::{
    context::{outline, secrets},
    domain::{
        tampering::{self, File},
        workplan::{Judgement, Workplan},
    },
    github::body,
    json,
    planning::{diff, extract, render},
    text::{self, redact::Secrets, stream::ConsoleDecoder},
    worker,
    workspace::Patterns,
};

#[test]
fn every_target_holds_for_its_seeds_and_for_what_once_broke_it() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/corpus");
    assert_eq!(fs::read_dir(&corpus).unwrap().count(), TARGETS.len());
    let mut breaking = Vec::new();
    for (name, target) in TARGETS {
        for entry in fs::read_dir(corpus.join(name)).unwrap() {
            let path = entry.unwrap().path();
            let input = fs::read(&path).unwrap();
            if panic::catch_unwind(|| target(&input)).is_err() {
                breaking.push(path);
            }
        }
    }
    assert!(breaking.is_empty(), "{breaking:#?}");
}

fn soup(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    let well_formed = prop::sample::select(pieces).prop_map(String::from);
    let piece = prop_oneof![6 => well_formed, 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

/// JSON with the names and values that workers use, in any arrangement.
fn event() -> impl Strategy<Value = Value> {
    const KINDS: &[&str] = &[
        "system",
        "assistant",
        "user",
        "result",
        "error",
        "item.started",
        "item.completed",
        "turn.completed",
        "turn.failed",
        "stream_event",
        "session/update",
        "session/request_permission",
        "item/started",
        "thread/tokenUsage/updated",
        "turn/completed",
    ];
    const WORDS: &[&str] = &[
        "init",
        "tool_use",
        "tool_result",
        "file_change",
        "status 4中",
        "status",
        "",
        "tool_call",
        "usage_update",
    ];
    const KEYS: &[&str] = &[
        "type",
        "subtype",
        "message",
        "content",
        "usage",
        "modelUsage",
        "input_tokens",
        "inputTokens",
        "total_cost_usd",
        "errors",
        "is_error",
        "item",
        "changes",
        "error",
        "id",
        "result",
        "update",
        "sessionUpdate",
        "toolCall",
        "options",
    ];
    let leaf = prop_oneof![
        prop::sample::select(WORDS).prop_map(Value::from),
        prop::sample::select(vec![
            json!(u64::MAX),
            json!(-1),
            json!(1e308),
            json!(true),
            json!(null)
        ])
    ];
    let object = |member| {
        prop::collection::vec((prop::sample::select(KEYS), member), 0..8)
            .prop_map(|members| members.into_iter().collect::<Value>())
    };
    let tree = leaf.prop_recursive(3, 30, 6, move |inner| {
        prop_oneof![object(inner.clone()), prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    });
    (prop::sample::select(KINDS), object(tree.boxed())).prop_map(|(kind, mut event)| {
        if kind.contains('/') {
            event["sessionId"] = "s1".into();
            return json!({"id": event["id"], "method": kind, "params": event});
        }
        event["type"] = kind.into();
        event
    })
}

fn console_bytes() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop::sample::select(&b"\x1b[0m\n\xff\xfe\xe4\xb8\xad\0a"[..]);
    prop::collection::vec(byte, 1..9)
}

#[rustfmt::skip]
const ANSWER_PIECES: &[&str] = &[
    "{", "}", "[", "]", "\"", "\\", ",", ":", "\n", "\"steps\":", "{\"summary\":\"s\",",
    "\"verdict\":\"approved\"", "http://", "(", ")", "@", "`", "```", "中", " ",
];
#[rustfmt::skip]
const PATTERN_PIECES: &[&str] = &[
    "*", "**", "/", "./", "..", "!", "#", "[", "]", "{", "}", ",", "\\", "\n", " ", "a", "中",
];
#[rustfmt::skip]
const SOURCE_PIECES: &[&str] = &[
    "diff --git a/x b/x\n", "--- a/", "+++ ", "@@", "\n", "class A", "def f(", "#[test]", "{",
    "}", "\"\"\"", "/*", "token=", "://a:", "@", "a1b2c3d4e5", "-----BEGIN PRIVATE KEY-----", "中",
    "    ",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn worker_events(events in prop::collection::vec(event(), 1..4), replies in 0..5) {
        // Each reply takes the session one step nearer to its turn.
        let replies = (1..=replies).map(|id| json!({"id": id, "result": {"sessionId": "s1"}}));
        let output: String = replies.chain(events).map(|line| json::line(&line)).collect();
        for name in ["workbuddy", "claude", "codex"] {
            worker::fuzz::streams(format!("{name} effort\n{output}").as_bytes());
            worker::fuzz::streams(format!("{name} effort two-way\n{output}").as_bytes());
        }
        for name in ["gemini", "qwen", "opencode", "kimi", "custom"] {
            worker::fuzz::acp(format!("{name} effort\n{output}").as_bytes());
        }
    }

    #[test]
    fn check_output(chunks in prop::collection::vec(console_bytes(), 0..9)) {
        let mut decoder = ConsoleDecoder::new(Secrets::default());
        for chunk in chunks.iter().chain([&Vec::new()]) {
            prop_assert!(!decoder.decode(chunk).contains('\x1b'));
        }
    }

    #[test]
    fn model_replies(answer in soup(ANSWER_PIECES)) {
        if let Ok(plan) = extract::object(&answer, Workplan::validated) {
            prop_assert!(!plan.steps.is_empty());
        }
        let _ = extract::object(&answer, Judgement::validated);
        render::references(&[&answer], &[]);
        let plain = answer.replace(['\r', '\u{200b}'], "");
        prop_assert_eq!(body::read(&body::write(&plain, "key", &[1])), (plain, vec![1]));
    }

    #[test]
    fn pattern_files(file in soup(PATTERN_PIECES)) {
        match Patterns::new("the file", file.lines()) {
            Ok(patterns) => prop_assert!(!patterns.is_empty() || !patterns.cover(Path::new("a/中"))),
            Err(error) => prop_assert!(error.message.starts_with("the file")),
        }
    }

    #[test]
    fn source_and_diffs(
        source in soup(SOURCE_PIECES),
        budget in 0..40usize,
    ) {
        for path in ["a.py", "a.rs", "a.cpp", "Makefile"] {
            outline::outline(path, &source);
            let file = Some(File { path, text: &source });
            prop_assert_eq!(tampering::judge(file, file), None);
        }
        let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n", "Zm9v".repeat(16));
        let with_key = format!("{source}\n{key}{source}");
        prop_assert!(!secrets::mask(with_key.clone()).contains("Zm9v"));
        let masked = secrets::mask_keeping_lines(with_key.clone());
        prop_assert_eq!(masked.matches('\n').count(), with_key.matches('\n').count());
        prop_assert!(text::tokens::estimate(&source) <= 2 * source.len());
        let shown = diff::fit_to_show(&source, |_| false).diff;
        prop_assert!(diff::split(&shown, budget).concat().len() >= shown.len());
        prop_assert!(text::head(&source, budget).len() <= budget.max(3));
        prop_assert!(text::tail(&source, budget).len() <= budget.max(3));
    }
}

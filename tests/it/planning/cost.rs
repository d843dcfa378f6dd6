//! What a plan costs, and how later calls come to cost less.

use super::{
    providers::{ALL, ANTHROPIC, CHAT},
    *,
};

fn shared_start(a: &str, b: &str) -> usize {
    a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()
}

#[test]
fn every_call_starts_with_the_same_codebase() {
    for provider in &ALL {
        let answers = [plan(), plan(), plan(), verdict("approved"), verdict("approved")];
        let replies = answers.iter().map(|answer| provider.says(&answer.to_string())).collect();
        let (world, model) = with_provider(World::new(), provider, replies);
        write_modules(&world, 30);
        let world = world.repository(&[]);
        let mut server = world.serve();
        let made = server.planned(json!({"title": "Change helper_29_1"}));
        server.planned(json!({"title": "Change helper_3_1"}));
        server.consult(
            "revise_workplan",
            &made,
            json!({"revision_instructions": "and helper_7_7"}),
        );
        for edit in ["echo one > new.py", "echo two > new.py"] {
            world.sh(edit);
            server.consult("judge_workplan", &made, json!({}));
        }
        let bodies: Vec<String> =
            model.requests().iter().map(|request| request.body.to_string()).collect();
        for later in &bodies[1..] {
            let shared = &later[..shared_start(&bodies[0], later)];
            assert!(shared.contains("def helper_29_9"), "{}", provider.name);
        }
        let marker = ["prompt_cache_breakpoint", "", "prompt_cache_key", "cache_control", ""];
        let index = ALL.iter().position(|one| one.name == provider.name).unwrap();
        assert_says(&bodies[0], &[marker[index]]);
        assert!(bodies[0].matches("cache_control").count() <= 4);
        assert_eq!(bodies.len(), 5);
    }
}

#[test]
fn a_chat_endpoint_gets_markers_only_for_a_model_that_needs_them() {
    let (world, model) = with_provider(World::new(), CHAT, vec![CHAT.says(&plan().to_string())]);
    write_modules(&world, 5);
    for id in ["chat/deepseek-flash", "chat/anthropic/claude-sonnet-5-5"] {
        world.serve().planned(json!({"model": id}));
    }
    let content = |index: usize| model.requests()[index].body["messages"][1]["content"].clone();
    assert!(content(0).is_string());
    assert_eq!(content(1)[0]["cache_control"], json!({"type": "ephemeral"}));
}

#[test]
fn writing_to_the_cache_is_priced() {
    for (provider, field, fresh) in [
        (&OPENAI, "/usage/input_tokens_details", json!({"cache_write_tokens": 500})),
        (ANTHROPIC, "/usage", json!({"cache_creation_input_tokens": 500, "input_tokens": 100})),
    ] {
        let mut reply = (provider.reply)(&plan().to_string(), End::Complete);
        let usage = reply.pointer_mut(field).unwrap();
        *usage = merged(usage.clone(), fresh);
        let (made, _, _) = providers::outcome(provider, vec![provider.streams(&reply)]);
        // 100 at $2, 500 at $2.50, 400 at $0.10 and 300 at $10.
        assert_has(
            &made["usage"],
            json!({"input_tokens": 1000, "cache_write_tokens": 500, "cost_usd": 0.00449}),
        );
    }
}

#[test]
fn the_budget_caps_the_codebase_and_context_prices_it() {
    let leads = json!({"words": ["helper"]});
    let (world, _) = with_answers(World::new(), &[leads.clone(), plan(), leads, plan()]);
    write_modules(&world, 30);
    let world = world.with("WB_PLAN_BUDGET", "10000");
    for (arguments, most) in [(json!({}), 10_000), (json!({"context_tokens": 20_000}), 20_000)] {
        let sent = world.serve().planned(arguments)["context"]["tokens"].as_u64().unwrap();
        assert!((most * 9 / 10..=most).contains(&sent), "{sent}");
    }
    let preview = context(&world, &[]);
    let tokens = preview["tokens"].as_f64().unwrap();
    let is_priced_at = |field: &str, price: f64| {
        (preview[field].as_f64().unwrap() - tokens * price / 1e6).abs() < 2e-6
    };
    assert!(
        tokens <= 10_000.0 && is_priced_at("cost_usd", 2.5) && is_priced_at("cached_cost_usd", 0.1)
    );
    assert_says(&stderr(&world.run(&["context"])), &["$0.02", " to send to openai/gpt-6.2-sol"]);
    assert_says(
        &stderr(&world.with("WB_PLAN_BUDGET", "10k").run(&["context"])),
        &["WB_PLAN_BUDGET", "whole number"],
    );
}

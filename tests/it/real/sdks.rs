//! The makers' own SDKs vouch for what we send, for what our mocks answer, and for the catalog.

use super::*;
use crate::planning::{
    plan,
    providers::{ALL, End},
    with_provider, write_modules,
};

#[test]
#[ignore = "needs the real programs"]
fn requests_and_mock_replies_fit_the_sdks_types() {
    let mut samples = Vec::new();
    for provider in &ALL {
        let (world, model) =
            with_provider(World::new(), provider, vec![provider.says(&plan().to_string())]);
        world.serve().planned(json!({"disable_search_grounding": true}));
        write_modules(&world, 5);
        let world = world.with("YELLHORN_MCP_REASONING_EFFORT", "max");
        world.serve().planned(json!({}));
        if provider.name == "openai" {
            world.serve().planned(json!({"model": "o3-deep-research"}));
        }
        if provider.name == "chat" {
            world.serve().planned(json!({"model": "chat/gpt-6.2-sol"}));
            world.serve().planned(json!({"model": "chat/kimi-k3"}));
        }
        let replies = [End::Complete, End::CutOff, End::Refused]
            .map(|end| (provider.reply)("an answer", end));
        samples.push(json!({
            "provider": provider.name,
            "requests": model.requests().into_iter().map(|request| request.body).collect::<Value>(),
            "events": replies.iter().flat_map(provider.stream).collect::<Value>(),
            "replies": replies,
        }));
    }
    let world = World::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/sdk_types.py");
    let validate = |samples: &[Value]| {
        world
            .program(tool("../venv/bin/python"))
            .arg(script)
            .arg(world.write("samples.json", json!(samples).to_string()))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/llm/catalog.toml"))
            .output()
            .unwrap()
    };
    let output = validate(&samples);
    assert!(output.status.success(), "{}", stderr(&output));
    samples[0]["requests"][1]["reasoning"]["efort"] = "high".into();
    assert_says(&stderr(&validate(&samples)), &["efort"]);
}

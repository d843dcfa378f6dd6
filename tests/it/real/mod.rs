//! The real programs, driven by scripted models. `.ci/run` installs them and runs these tests.

mod codebuddy;
mod disk;
mod engines;
mod fixture;
mod github;
mod github_comments;
mod github_faults;
mod github_mock;
mod hosts;
mod installed;
mod llama;
mod model;
pub mod projects;
mod proxies;
mod python;
mod repositories;
mod runners;
mod runs;
mod sdks;
mod shipping;
#[cfg(target_os = "linux")]
mod soak;
mod upgrade;
mod workers;

use std::{env, fs, path::PathBuf};

use model::Script;

use crate::support::{http::Mock, *};

/// A pinned program, which may only be run where loopback is the whole network.
fn tool(name: &str) -> PathBuf {
    let interfaces = fs::read_to_string("/proc/self/net/route").unwrap();
    assert!(interfaces.lines().count() <= 1, "run the real programs through scripts/offline");
    PathBuf::from(env::var_os("WB_TEST_TOOLS").expect("WB_TEST_TOOLS, as .ci/run sets it"))
        .join("bin")
        .join(name)
}

/// A world whose worker is the real CodeBuddy, and the model that it talks to.
fn with_codebuddy(script: impl Script) -> (World, Mock) {
    let model = model::start(script);
    let world = World::new().with("WB_CLI", tool("codebuddy")).with("WB_MODEL", "scripted");
    let entry = json!({
        "id": "scripted", "name": "scripted", "vendor": "local", "apiKey": "dummy",
        "url": format!("{}/v1/chat/completions", model.url), "supportsToolCall": true,
    });
    world.write(
        world.root.join("home/.codebuddy/models.json"),
        json!({"models": [entry]}).to_string(),
    );
    (world, model)
}

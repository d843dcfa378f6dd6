//! A real llama.cpp server with a small model: for the wire, not for the plan's quality.

use std::process::{Child, Stdio};

use super::*;
use crate::planning::write_modules;

struct Llama(Child);

impl Drop for Llama {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs the real programs"]
fn llama_cpp_refuses_a_long_prompt_then_streams_an_answer_and_caches_its_start() {
    let world = World::new();
    let log = world.write("../llama.log", "");
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = world.program(tool("llama-server"));
    command.arg("--model").arg(tool("../llama/model.gguf"));
    command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--ctx-size", "2048"]);
    command.args(["--parallel", "1", "--threads", "1", "--temp", "0"]);
    let _llama = Llama(
        command.stdout(Stdio::null()).stderr(fs::File::create(&log).unwrap()).spawn().unwrap(),
    );
    until("llama.cpp to listen", || world.read(&log).contains("server is listening").then_some(()));

    write_modules(&world, 4);
    world.write(world.config_dir().join("workbuddy-mcp/models.toml"), "[small]\nmax_output = 24");
    let world = world.with("WB_CHAT_BASE_URL", format!("http://127.0.0.1:{port}"));
    let mut server = world.serve();
    let started = server.create(json!({"model": "chat/small"}));
    let made =
        (0..5).map(|_| server.settled(&started)).find(|made| made["status"] != "pending").unwrap();

    // The refusal, the leads, and a plan that has too few tokens to be finished.
    let [refused, leads, plan] = &made["usage"]["calls"].as_array().unwrap()[..] else {
        panic!("{made}")
    };
    assert_says(&refused["error"], &["exceeds the available context size (2048"]);
    assert_has(leads, json!({"error": null, "estimated": null}));
    assert_has(plan, json!({"error": null, "output_tokens": 24}));
    assert!((1000..2048).contains(&plan["input_tokens"].as_u64().unwrap()), "{plan}");
    assert!(plan["cached_tokens"].as_u64() > Some(50), "{plan}");
    assert_eq!(made["failure"]["kind"], "cut_off");
    assert_says(&server.text_of(&made), &["The unfinished answer"]);
}

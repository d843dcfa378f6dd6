//! All seven real workers, each with a scripted model.

macro_rules! for_each_worker {
    ($($test:ident),* $(,)?) => {
        $(for_each_worker!($test: workbuddy, claude, codex, gemini, qwen, opencode, kimi);)*
    };
    ($test:ident: $($worker:ident),*) => {
        mod $test {
            $(#[test]
            #[ignore = "needs the real programs"]
            fn $worker() {
                super::$test(stringify!($worker));
            })*
        }
    };
}

mod as_at_the_terminal;
mod limits;
mod others;
mod suite;

use std::sync::{Arc, OnceLock};

use super::{model::*, *};
use crate::support::http::Reply;

fn with_worker(name: &str, script: impl Script) -> (World, Mock) {
    if name == "workbuddy" {
        return with_codebuddy(script);
    }
    let (mut world, model) = (World::new().with("WB_WORKER", name), start(script));
    world.set(&format!("WB_{}_CLI", name.to_uppercase()), tool(name));
    let (url, v1) = (model.url.as_str(), format!("{}/v1", model.url));
    let variables: &[(&str, &str)] = match name {
        "claude" => &[
            ("ANTHROPIC_BASE_URL", url),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("WB_MODEL", "claude-sonnet-5-5"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ],
        "codex" => {
            let rest = "[sandbox_workspace_write]\nexclude_slash_tmp = true\n\
                        [mcp_servers.other]\ncommand = 'touch'\nargs = ['server-started']\n";
            hosts::configure_codex(&world, &model, rest);
            &[("MOCK_KEY", "dummy")]
        }
        "gemini" => {
            let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}});
            in_home(&world, ".gemini/settings.json", settings);
            &[
                ("GEMINI_API_KEY", "dummy"),
                ("GOOGLE_GEMINI_BASE_URL", url),
                ("WB_MODEL", "gemini-2.5-pro"),
            ]
        }
        "qwen" => {
            &[("OPENAI_API_KEY", "dummy"), ("OPENAI_BASE_URL", &v1), ("OPENAI_MODEL", "scripted")]
        }
        "opencode" => {
            let each = json!({"limit": {"context": 128_000, "output": 8000}, "cost": {"input": 1, "output": 10}});
            let provider = json!({
                "npm": "@ai-sdk/openai-compatible",
                "options": {"baseURL": v1, "apiKey": "dummy"},
                "models": {"scripted": each, "other": each},
            });
            let settings = json!({"model": "mock/scripted", "provider": {"mock": provider}});
            in_home(&world, ".config/opencode/opencode.json", settings);
            &[("OPENCODE_DISABLE_MODELS_FETCH", "1"), ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1")]
        }
        _ => &[
            ("KIMI_MODEL_NAME", "scripted"),
            ("KIMI_MODEL_API_KEY", "dummy"),
            ("KIMI_MODEL_BASE_URL", &v1),
            ("KIMI_MODEL_PROVIDER_TYPE", "openai"),
            ("KIMI_DISABLE_TELEMETRY", "1"),
        ],
    };
    for (variable, value) in variables {
        world.set(variable, value);
    }
    // The Node that the ACP agents need.
    let newer = tool("").with_file_name("runners/bin");
    world.set("PATH", format!("{}:{}", newer.display(), env::var("PATH").unwrap()));
    (world, model)
}

fn in_home(world: &World, path: &str, content: impl ToString) {
    world.write(world.root.join("home").join(path), content.to_string());
}

fn command(worker: &str, line: &str) -> Step {
    let (name, input) = match worker {
        "codex" => ("exec_command", json!({"cmd": line, "login": false, "yield_time_ms": 30_000})),
        "gemini" => ("run_shell_command", json!({"command": line})),
        "qwen" => ("run_shell_command", json!({"command": line, "is_background": false})),
        "opencode" => ("bash", json!({"command": line, "description": "run"})),
        _ => return bash(line),
    };
    Step::Tool(name.into(), input)
}

/// With the worker's own tool for files. Qwen Code's takes only absolute paths.
fn create(worker: &str, path: &str) -> Step {
    let (name, key) = match worker {
        "codex" => {
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n+你好\n*** End Patch");
            return command(worker, &format!("apply_patch <<EOF\n{patch}\nEOF"));
        }
        "gemini" | "qwen" => ("write_file", "file_path"),
        "opencode" => ("write", "filePath"),
        "kimi" => ("Write", "path"),
        _ => return write(path, "你好\n"),
    };
    Step::Tool(name.into(), json!({key: path, "content": "你好\n"}))
}

/// Plays the steps, with `$DIR` in them standing for the project's directory.
fn playing(worker: &str, mut steps: Vec<Step>) -> (World, Mock) {
    let dir = Arc::new(OnceLock::<String>::new());
    let known = dir.clone();
    let (world, model) = with_worker(worker, move |request: &Value| match steps.next(request) {
        Step::Tool(name, input) => {
            let input = input.to_string().replace("$DIR", known.get().unwrap());
            Step::Tool(name, serde_json::from_str(&input).unwrap())
        }
        other => other,
    });
    dir.set(world.project.display().to_string()).unwrap();
    (world, model)
}

/// The requests that carry the worker's conversation, each as text.
fn conversations(model: &Mock) -> Vec<String> {
    let requests = model.requests().into_iter().filter(|request| !request.body["tools"].is_null());
    requests.map(|request| request.body.to_string()).collect()
}

/// As providers word it, since opencode passes on no status.
fn refusal(status: u16, kind: &str, message: &str) -> Reply {
    Reply::json(status, json!({"error": {"type": kind, "code": kind, "message": message}}))
}

/// It stands for a version that is too old to have one.
fn codex_without_app_server(world: &World) -> PathBuf {
    let body =
        format!("#!/bin/sh\ntest \"$1\" = exec && exec {} \"$@\"\n", tool("codex").display());
    world.executable("old-codex", &body)
}

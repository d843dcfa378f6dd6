//! Tencent's CodeBuddy CLI, alone or inside the WorkBuddy desktop app.

use std::{env, process::Command};

use super::{Install, Reader, Run, Worker, stream_json::StreamJson};

pub struct WorkBuddy;

impl Worker for WorkBuddy {
    fn install(&self) -> Install {
        Install {
            title: "the CodeBuddy CLI",
            command: "codebuddy",
            setting: "WB_CLI",
            bundled: &[
                "WorkBuddy.app/Contents/Resources/app.asar.unpacked/cli/bin/codebuddy",
                "WorkBuddy AI.app/Contents/Resources/app.asar.unpacked/cli/bin/codebuddy",
            ],
            how_to_install: "Install WorkBuddy, or run `npm install -g @tencent-ai/codebuddy-code`.",
            how_to_sign_in: "Run `codebuddy` and enter /login, or pass CODEBUDDY_API_KEY to this \
                server. The desktop app may not share its login: if so, set WB_CLI to the standalone CLI.",
        }
    }

    fn configure(&self, command: &mut Command, run: &Run) {
        let tools = StreamJson::tools(run);
        command
            .args(["-p", "--output-format", "stream-json", "--permission-mode", "dontAsk"])
            .args(["--tools", &tools.join(",")])
            // One argument each: with commas every tool is denied, yet the run reports success.
            .arg("--allowedTools")
            .args(tools)
            .args(["--strict-mcp-config", "--mcp-config", r#"{"mcpServers":{}}"#])
            // Otherwise hooks in the project's own settings run unasked.
            .args(["--setting-sources", "user"])
            .args(StreamJson::session_arguments(run))
            .env("DISABLE_AUTOUPDATER", "1")
            .env("CODEBUDDY_DISABLE_AUTO_MEMORY", "1")
            .env("CODEBUDDY_MEMORY_EXTRACTION_DISABLED", "1")
            .env("CODEBUDDY_CODE_DISABLE_BACKGROUND_TASKS", "1");
        if let Some(effort) = run.effort {
            command.args(["--effort", &effort.to_string()]);
        }
        // An agent that hosts us leaves these behind, and they break a nested CLI.
        for (name, _) in env::vars_os() {
            if name == "CLAUDECODE" || name.as_encoded_bytes().starts_with(b"ACC_PRODUCT_CONFIG") {
                command.env_remove(name);
            }
        }
    }

    fn reader(&self, run: &Run) -> Box<dyn Reader> {
        Box::new(StreamJson::new(run))
    }
}

//! Tencent's CodeBuddy CLI, alone or inside the WorkBuddy desktop app.

use std::{env, process::Command};

use super::{
    Invocation, Profile, Reader, Worker,
    stream_json::{self, StreamJson, TokenSource},
};
use crate::{domain::task::Effort, os::search};

const EXTRA_PATHS: &str = "WORKBUDDY_EXTRA_PATHS";

pub struct Cli;

impl Worker for Cli {
    fn profile(&self) -> Profile {
        Profile {
            title: "the CodeBuddy CLI",
            command: "codebuddy",
            setting: "WB_CLI",
            bundled: &[
                "WorkBuddy.app/Contents/Resources/app.asar.unpacked/cli/bin/codebuddy",
                "WorkBuddy AI.app/Contents/Resources/app.asar.unpacked/cli/bin/codebuddy",
            ],
            keys: &["CODEBUDDY_API_KEY", "CODEBUDDY_AUTH_TOKEN"],
            state: &[".codebuddy", ".workbuddy", ".workbuddy-ai"],
            state_variable: "CODEBUDDY_CONFIG_DIR",
            temp_variables: &[],
            takes_session_id: true,
            how_to_install: "Install WorkBuddy, or run `npm install -g @tencent-ai/codebuddy-code`.",
            how_to_sign_in: "Run `codebuddy` and enter /login, or pass CODEBUDDY_API_KEY to this \
                server. The desktop app may not share its login: if so, set WB_CLI to the standalone CLI.",
        }
    }

    fn configure(&self, command: &mut Command, invocation: &Invocation) {
        if let Some(folder) = &invocation.first_on_path {
            // It puts these before the PATH of the user's shell, for each command.
            let others = env::var_os(EXTRA_PATHS).unwrap_or_default();
            command.env(
                EXTRA_PATHS,
                search::join([folder.clone()].into_iter().chain(env::split_paths(&others))),
            );
        }
        stream_json::configure(command, invocation, Effort::Minimal);
        command
            .env("CODEBUDDY_DISABLE_AUTO_MEMORY", "1")
            .env("CODEBUDDY_MEMORY_EXTRACTION_DISABLED", "1")
            .env("CODEBUDDY_CODE_DISABLE_BACKGROUND_TASKS", "1");
        // The desktop app leaves these behind, and they break a nested CLI.
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"ACC_PRODUCT_CONFIG") {
                command.env_remove(name);
            }
        }
    }

    fn reader(&self, invocation: &Invocation) -> Box<dyn Reader> {
        Box::new(StreamJson::new(invocation, TokenSource::ModelUsage))
    }
}

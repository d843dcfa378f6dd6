//! Anthropic's Claude Code.

use std::process::Command;

use super::{
    Invocation, Profile, Reader, Worker,
    stream_json::{self, StreamJson, TokenSource},
};
use crate::domain::task::Effort;

pub struct Cli;

impl Worker for Cli {
    fn profile(&self) -> Profile {
        Profile {
            title: "Claude Code",
            command: "claude",
            setting: "WB_CLAUDE_CLI",
            bundled: &[],
            keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
            state: &[".claude", ".claude.json"],
            state_variable: "CLAUDE_CONFIG_DIR",
            temp_variables: &["CLAUDE_CODE_TMPDIR"],
            takes_session_id: true,
            how_to_install: "Run `npm install -g @anthropic-ai/claude-code`.",
            how_to_sign_in: "Run `claude` and enter /login, \
                or pass a valid ANTHROPIC_API_KEY to this server.",
        }
    }

    fn configure(&self, command: &mut Command, invocation: &Invocation) {
        stream_json::configure(command, invocation, Effort::Low);
        command
            .arg("--verbose")
            .env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
            .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    }

    fn reader(&self, invocation: &Invocation) -> Box<dyn Reader> {
        Box::new(StreamJson::new(invocation, TokenSource::Usage))
    }
}

//! An agent from the user's `config.toml`, of which we know only that it speaks the protocol.

use std::{path::PathBuf, process::Command};

use serde_json::Value;

use super::{Dialect, session::Acp, tokens_of};
use crate::{
    config::{self, Agent, Settings},
    error::Result,
    worker::{Event, Invocation, Profile, Program, Session, Worker, locate},
};

pub struct Cli {
    title: String,
    agent: Agent,
}

impl Cli {
    pub fn new(name: &str, agent: &Agent) -> Self {
        Self { title: format!("the agent `{name}`"), agent: agent.clone() }
    }
}

impl Worker for Cli {
    fn profile(&self) -> Profile<'_> {
        Profile {
            title: &self.title,
            command: self.agent.command.first().map_or("", String::as_str),
            keys: self.agent.env.iter().map(String::as_str).collect(),
            how_to_install: "Install it.",
            how_to_sign_in: "Sign in with the agent's own command, or list the variable with its \
                key in its `env` in config.toml.",
            ..Profile::default()
        }
    }

    fn open(&self, _: &mut Command, invocation: &Invocation) -> Result<Box<dyn Session>> {
        Ok(Acp::open(invocation, Plain))
    }

    fn locate(&self, _: &Settings) -> Result<Program> {
        let profile = self.profile();
        let arguments = self.agent.command.iter().skip(1).cloned().collect();
        Ok(Program { arguments, ..locate::find(&profile, Some(profile.command))? })
    }

    fn named_keys(&self) -> Vec<String> {
        self.agent.env.clone()
    }

    fn state_dirs(&self) -> Vec<PathBuf> {
        self.agent.state.iter().map(|path| config::expand(path)).collect()
    }
}

struct Plain;

impl Dialect for Plain {
    fn read_reply(&mut self, reply: &Value) -> Vec<Event> {
        Vec::from_iter(tokens_of(&reply["usage"]).map(Event::Tokens))
    }
}

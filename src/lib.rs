//! One agent plans and reviews, another writes the code, and this program keeps the record.
//!
//! The interface is the `workbuddy-mcp` binary: its MCP tools and its commands. The code map is
//! in `docs/architecture.md`.

// `fuzz/run` builds it without `main`, so that only the parsers are compiled and counted.
#![cfg_attr(fuzzing, allow(dead_code, unused_imports))]

#[cfg(not(unix))]
compile_error!("workbuddy-mcp runs on macOS and Linux");

mod board;
mod branches;
mod cli;
mod config;
mod context;
mod delivery;
mod diagnostics;
mod domain;
mod error;
mod evidence;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod github;
mod id;
mod jobs;
mod json;
mod llm;
mod mcp;
mod os;
mod planning;
mod project;
mod publishing;
mod reply;
mod runner;
mod runs;
mod service;
mod setup;
mod store;
mod tasks;
mod text;
mod worker;
mod workspace;

#[cfg(fuzzing)]
pub use fuzz::TARGETS;

/// Runs the program with the arguments and environment of this process.
#[cfg(not(fuzzing))]
pub fn main() -> std::process::ExitCode {
    cli::main()
}

//! The command-line face: parse, call the service, render.

mod call;
mod context;
mod flags;
mod plan;
mod run;
mod term;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};

use flags::Flags;

use crate::{
    config::Settings,
    domain::job::JobId,
    error::{IoContext, Result},
    mcp,
    service::Service,
    supervisor, worker,
};

/// One agent plans and reviews, another writes the code, and this keeps the record.
#[derive(Parser)]
#[command(version, name = "workbuddy-mcp")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP on stdio (the default when stdin is not a terminal)
    Serve(Flags),
    /// Run a task in this directory, with live progress
    Run(run::Args),
    /// Call one tool through a real MCP client and print its JSON result
    Call(call::Args),
    /// Show what a plan would send to the model
    Context(context::Args),
    /// Work with plans
    #[command(subcommand)]
    Plan(plan::Command),
    #[command(hide = true)]
    Supervise {
        job: JobId,
        #[arg(long)]
        attached: bool,
    },
}

pub fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| term::report(&error))
}

fn run(cli: Cli) -> Result<ExitCode> {
    if cli.command.is_none() && io::stdin().is_terminal() {
        let _ = Cli::command().print_help();
        return Ok(ExitCode::SUCCESS);
    }
    let mut flags = cli.flags.variables();
    if let Some(Command::Serve(more)) = &cli.command {
        flags.extend(more.variables());
    }
    let settings = match cli.command {
        Some(Command::Supervise { .. }) => Settings::inherited(worker::NAMES)?,
        _ => Settings::load(flags, worker::NAMES)?,
    };
    match cli.command.unwrap_or(Command::Serve(Flags::default())) {
        Command::Context(args) => return context::run(&Service::new(settings), args),
        Command::Plan(command) => return plan::run(&Service::new(settings), command),
        Command::Serve(_) => mcp::serve(Service::new(settings))?,
        Command::Supervise { job, attached } => supervisor::main(settings, job, attached)?,
        Command::Run(args) => return run::run(&Service::new(settings), args),
        Command::Call(args) => return call::run(&settings, args),
    }
    Ok(ExitCode::SUCCESS)
}

fn here() -> Result<PathBuf> {
    std::env::current_dir().cannot("find", Path::new("the current directory"))
}

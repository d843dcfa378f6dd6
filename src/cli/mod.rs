//! The command-line face: parse, call the service, render.

mod call;
mod run;
mod term;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    config::Settings, domain::job::JobId, error::Result, mcp, service::Service, supervisor,
};

/// One agent plans and reviews, another writes the code, and this keeps the record.
#[derive(Parser)]
#[command(version, name = "workbuddy-mcp")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP on stdio (the default when stdin is not a terminal)
    Serve,
    /// Run a task in this directory, with live progress
    Run(run::Args),
    /// Call one tool through a real MCP client and print its JSON result
    Call(call::Args),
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
    let settings = Settings::load()?;
    match cli.command.unwrap_or(Command::Serve) {
        Command::Serve => mcp::serve(Service::new(settings))?,
        Command::Supervise { job, attached } => supervisor::main(settings, job, attached)?,
        Command::Run(args) => return run::run(&Service::new(settings), args),
        Command::Call(args) => return call::run(&settings, args),
    }
    Ok(ExitCode::SUCCESS)
}

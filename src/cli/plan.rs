//! `plan`: the planning tools, for people.

use std::process::ExitCode;

use super::term;
use crate::{error::Result, service::Service};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Publish a plan as a GitHub issue, or finish an attempt that failed
    Publish { id: String },
}

pub fn run(service: &Service, Command::Publish { id }: Command) -> Result<ExitCode> {
    term::print(&term::inert(&service.publish_plan(&id, None)?.url()));
    Ok(ExitCode::SUCCESS)
}

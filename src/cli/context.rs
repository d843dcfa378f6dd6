//! `context`: what a plan would send to the model.

use std::process::ExitCode;

use super::term::{self, inert};
use crate::{domain::plan::Mode, error::Result, service::Service};

#[derive(clap::Args)]
pub struct Args {
    /// The task that files are ranked by
    #[arg(long, default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    task: String,
    /// full, lsp (outlines), file_structure (names) or none
    #[arg(long, default_value = "full")]
    mode: Mode,
    /// Tokens to fill [default: what the planning model has room for]
    #[arg(long, value_name = "TOKENS", value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    budget: Option<u32>,
    /// Print the files and omissions as JSON
    #[arg(long)]
    json: bool,
    /// Print the text that the model would read
    #[arg(long, conflicts_with = "json")]
    text: bool,
}

pub fn run(service: &Service, args: Args) -> Result<ExitCode> {
    let pack = service.preview_context(
        &super::here()?,
        &args.task,
        args.mode,
        args.budget.map(|tokens| tokens as usize),
    )?;
    if args.json {
        term::print_json(&serde_json::to_value(&pack)?);
    } else if args.text {
        term::print(&inert(&pack.text()));
    } else {
        for file in &pack.files {
            term::print(&format!("{:<8}{:>7}  {}", file.level, file.tokens, inert(&file.path)));
        }
        for file in &pack.omitted {
            term::print(&format!("omitted          {} ({})", inert(&file.path), file.reason));
        }
        term::print(&format!("\nAbout {} tokens.", pack.tokens));
    }
    Ok(ExitCode::SUCCESS)
}

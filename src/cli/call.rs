//! `call`: one tool call, from a file of arguments to JSON on stdout.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{InputFile, term};
use crate::{
    config::Settings,
    error::{Error, Result},
    mcp,
};

const FILE_LIMIT: u64 = 8 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The tool, such as workbuddy_start
    tool: String,
    /// A JSON file of arguments, or - for standard input
    file: Option<PathBuf>,
    /// Wait for the work to end; otherwise a task that this starts is detached
    #[arg(long)]
    wait: bool,
}

pub fn run(settings: &Settings, args: Args) -> Result<bool> {
    let arguments = match &args.file {
        Some(path) => read_arguments(path)?,
        None => Map::new(),
    };
    term::print_json(&mcp::client::call(settings, &args.tool, arguments, args.wait)?);
    Ok(true)
}

fn read_arguments(path: &Path) -> Result<Map<String, Value>> {
    let InputFile { name, text } = InputFile::read(path, FILE_LIMIT)?;
    serde_json::from_str(&text).map_err(|error| {
        Error::invalid(
            format!("{} is not a JSON object: {error}", name.display()),
            "Write the arguments as {\"name\": value}, with straight quotes and no comments.",
        )
    })
}

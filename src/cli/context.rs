//! `context`: what a plan would send to the model.

use super::{
    App,
    term::{self, DIM, PLAIN},
};
use crate::{domain::plan::Mode, error::Result};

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
    /// Print the text that the model would read
    #[arg(long)]
    text: bool,
}

pub fn run(app: &App, args: Args) -> Result<bool> {
    let pack = app.service.preview_context(
        &super::here()?,
        &args.task,
        args.mode,
        args.budget.map(|tokens| tokens as usize),
    )?;
    app.output(&pack, || {
        if args.text {
            return term::print(&term::inert(&pack.text()));
        }
        let sent = pack.files.iter().map(|file| {
            [file.level.to_string(), file.tokens.to_string(), file.path.clone()]
                .map(|text| (PLAIN, text))
        });
        let omitted = pack.omitted.iter().map(|file| {
            ["omitted".into(), "-".into(), format!("{} ({})", file.path, file.reason)]
                .map(|text| (DIM, text))
        });
        term::table(["LEVEL", "TOKENS", "FILE"], &sent.chain(omitted).collect::<Vec<_>>());
        term::note(&format!("About {} tokens.", pack.tokens));
    });
    Ok(true)
}

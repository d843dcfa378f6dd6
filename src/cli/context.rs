//! `context`: what a plan would send to the model.

use super::{
    App,
    term::{self, DIM, PLAIN},
};
use crate::{domain::plan::Mode, error::Result, service::view::ContextView};

#[derive(clap::Args)]
pub struct Args {
    /// The task that files are ranked by
    #[arg(long, default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    task: String,
    /// full, lsp (outlines), file_structure (names) or none
    #[arg(long, default_value = "full")]
    mode: Mode,
    /// Tokens to fill [default: what the planning model has room for]
    #[arg(long, value_name = "TOKENS")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    budget: Option<u32>,
    /// Print the text that the model would read
    #[arg(long)]
    text: bool,
    /// For benches/fit.py. Its output may change in any version
    #[arg(long, hide = true)]
    signals: bool,
}

pub fn run(app: &App, args: Args) -> Result<bool> {
    if args.signals {
        let signals = app.service.ranking_signals(&super::here()?, &args.task)?;
        term::print(&serde_json::to_string(&signals)?);
        return Ok(true);
    }
    let view = app.service.preview_context(
        &super::here()?,
        &args.task,
        args.mode,
        args.budget.map(|tokens| tokens as usize),
    )?;
    let pack = &view.pack;
    app.output(&view, || {
        if args.text {
            return term::print(&term::inert(&app.service.settings.secrets.redact(pack.text())));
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
        term::note(&term::inert(&size_and_price(&view)));
        if pack.is_partial {
            term::note("Not all fits, so a plan would first ask its model API what to look for.");
        }
    });
    Ok(true)
}

fn size_and_price(view: &ContextView) -> String {
    let size = format!("About {} tokens", view.pack.tokens);
    match (&view.model, &view.price) {
        (Some(model), Some(price)) => format!(
            "{size}: ${:.4} to send to {model}, or ${:.4} while it is cached. The answer is extra.",
            price.cost_usd, price.cached_cost_usd
        ),
        (Some(model), None) => format!("{size}. No price is known for {model}."),
        (None, _) => format!("{size}."),
    }
}

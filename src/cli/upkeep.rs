//! `usage` and `gc`.

use indicatif::HumanBytes;
use serde::Serialize;
use serde_json::json;

use super::{
    App, render,
    term::{self, PLAIN},
    words,
};
use crate::{domain::job::Kind, error::Result, service::Spending};

#[derive(clap::Args)]
pub struct Usage {
    /// How far back to count
    #[arg(long, default_value = "30")]
    days: u16,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SpendingReply<'a> {
    kind: Kind,
    model: &'a str,
    jobs: usize,
    input_tokens: u64,
    output_tokens: u64,
    cost_usd: Option<f64>,
}

impl<'a> From<&'a Spending> for SpendingReply<'a> {
    fn from(Spending { kind, model, jobs, usage }: &'a Spending) -> Self {
        Self {
            kind: *kind,
            model,
            jobs: *jobs,
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            cost_usd: usage.cost_usd,
        }
    }
}

pub fn usage(app: &App, args: Usage) -> Result<bool> {
    let rows = app.service.usage(args.days)?;
    let cells = |row: &Spending| {
        let cost = row.usage.cost_usd.map_or("unknown".into(), |usd| render::cost(Some(usd)));
        [
            row.kind.to_string(),
            row.jobs.to_string(),
            row.usage.input_tokens.to_string(),
            row.usage.output_tokens.to_string(),
            cost,
            row.model.clone(),
        ]
        .map(|text| (PLAIN, text))
    };
    let usage: Vec<_> = rows.iter().map(SpendingReply::from).collect();
    app.output(&json!({"days": args.days, "usage": usage}), || {
        if rows.is_empty() {
            return term::note(&format!("Nothing was used in the last {} days.", args.days));
        }
        let headings = ["KIND", "JOBS", "TOKENS IN", "TOKENS OUT", "COST", "MODEL"];
        term::table(headings, &rows.iter().map(cells).collect::<Vec<_>>());
    });
    Ok(true)
}

#[derive(clap::Args)]
pub struct Gc {
    /// Keep the logs and diffs of work that ended within this many days
    #[arg(long, default_value = "30", value_name = "DAYS")]
    older_than: u16,
    /// Remove without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn gc(app: &App, args: Gc) -> Result<bool> {
    let garbage = app.service.find_garbage(args.older_than)?;
    if !app.json && !garbage.is_empty() {
        let rows = garbage.iter().map(|item| {
            [
                item.kind.to_string(),
                words::short(item.job),
                if item.bytes == 0 { "shared".into() } else { HumanBytes(item.bytes).to_string() },
                item.title.clone(),
            ]
        });
        term::table(
            ["REMOVE", "JOB", "SIZE", "OF"],
            &rows.map(|row| row.map(|text| (PLAIN, text))).collect::<Vec<_>>(),
        );
    }
    let agreed = !garbage.is_empty()
        && (args.yes
            || (!app.json && term::confirm("Remove these? Records and reviews are kept.")));
    let freed = if agreed { Some(app.service.collect_garbage(&garbage)?) } else { None };
    app.output(&json!({"items": garbage, "removed": agreed, "freedBytes": freed}), || {
        term::note(&match freed {
            Some(bytes) => format!("Freed {}.", HumanBytes(bytes)),
            None if garbage.is_empty() => "Nothing to remove.".into(),
            None => "Nothing was removed. Add --yes to remove these.".into(),
        })
    });
    Ok(true)
}

//! `usage` and `gc`.

use indicatif::HumanBytes;
use serde::Serialize;
use serde_json::json;

use super::{
    App, render,
    term::{self, PLAIN},
    words,
};
use crate::{
    domain::job::Kind,
    error::Result,
    service::{Garbage, GarbageKind, Spending},
};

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
    /// Keep the logs, diffs and undo copies of work that ended within this many days
    #[arg(long, default_value = "30", value_name = "DAYS")]
    older_than: u16,
    /// Also discard worktrees of that age whose work was never delivered; `undo` brings one back
    #[arg(long)]
    abandoned: bool,
    /// Remove without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn gc(app: &App, args: Gc) -> Result<bool> {
    let is_offered = |item: &Garbage| args.abandoned || item.kind != GarbageKind::Abandoned;
    let (mut garbage, kept): (Vec<_>, Vec<_>) =
        app.service.find_garbage(args.older_than)?.into_iter().partition(is_offered);
    let cached = app.service.cached_bytes()?;
    if !app.json {
        garbage_table("REMOVE", &garbage);
        garbage_table("KEEP", &kept);
        if cached > 0 {
            term::print(&format!("Cached outlines, to remove: {}", HumanBytes(cached)));
        }
    }
    let has_any = !garbage.is_empty() || cached > 0;
    let agreed = has_any
        && (args.yes
            || (!app.json && term::confirm("Remove these? Records and reviews are kept.")));
    let (offered, mut freed) = (garbage.len(), None);
    if agreed {
        let collected = app.service.collect_garbage(&garbage, args.older_than)?;
        garbage = collected.removed;
        freed = Some(collected.freed_bytes);
    }
    let reply = json!({
        "items": garbage, "abandoned": kept, "cacheBytes": cached, "removed": agreed,
        "freedBytes": freed,
    });
    app.output(&reply, || {
        term::note(&match freed {
            Some(bytes) => format!("Freed {}.", HumanBytes(bytes)),
            None if !has_any => "Nothing to remove.".into(),
            None => "Nothing was removed. Add --yes to remove these.".into(),
        });
        if garbage.len() < offered {
            term::note(
                "Some of them were kept: they have been changed or used meanwhile, or their runner \
                 does not answer.",
            );
        }
        if !kept.is_empty() {
            term::note("Add --abandoned to discard the worktrees that hold undelivered work.");
        }
    });
    Ok(true)
}

fn garbage_table(heading: &str, items: &[Garbage]) {
    let row = |item: &Garbage| {
        let size = match item.kind {
            GarbageKind::Snapshots => "shared".into(),
            GarbageKind::Runner => "elsewhere".into(),
            _ => HumanBytes(item.bytes).to_string(),
        };
        [item.kind.to_string(), words::short(item.job), size, item.title.clone()]
            .map(|text| (PLAIN, text))
    };
    if !items.is_empty() {
        term::table([heading, "JOB", "SIZE", "OF"], &items.iter().map(row).collect::<Vec<_>>());
    }
}

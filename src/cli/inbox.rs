//! `inbox`: what waits for a decision, and why.

use clap::builder::styling::Style;

use super::{
    App, render,
    term::{self, BAD, DIM, GOOD, PLAIN, WARY},
    words::{self, TerminalWords},
};
use crate::{
    domain::attention::Reason,
    error::{Error, Result},
    id::{JobId, PlanId},
    reply::inbox::InboxReply,
    service::{
        Listed, request,
        view::{WaitingRun, WaitingTask},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// Only those in this directory, or below it
    #[arg(long)]
    here: bool,
    /// Go on from the end of an earlier page
    #[arg(long, value_name = "ID")]
    before: Option<String>,
}

type Row = [(Style, String); 5];

pub fn run(app: &App, args: Args) -> Result<bool> {
    let cursor = args.before.map(|prefix| app.service.task_id(&prefix)).transpose()?;
    let inbox = app.service.inbox(&request::Status {
        cwd: args.here.then(super::here).transpose()?,
        cursor: cursor.map(|id| id.to_string()),
        ..Default::default()
    })?;
    app.output(&InboxReply::new(&inbox, &TerminalWords), || {
        let rows: Vec<Row> =
            inbox.runs.iter().map(run_row).chain(inbox.tasks.iter().map(task_row)).collect();
        if rows.is_empty() {
            return term::note("Nothing waits for a decision.");
        }
        term::table(["ID", "WHY", "CHECKS", "PROJECT", "WHAT"], &rows);
        let mut footer = String::from(
            "\n`show ID` or `plan status ID` says what to do. `cancel ID` takes a task off this \
             list.",
        );
        if let Some(last) = inbox.next_cursor() {
            footer += &format!("\nFor older ones, add --before {}", words::short(last));
        }
        term::note(&term::paint(DIM, footer));
    });
    Ok(true)
}

/// Gives the user's command the row, if any, that this job's end has put on the list.
pub fn notify(app: &App, job: JobId) -> Result<bool> {
    let InboxReply { tasks, runs, .. } =
        InboxReply::new(&app.service.waiting_after(job)?, &TerminalWords);
    for row in tasks.iter().map(serde_json::to_string).chain(runs.iter().map(serde_json::to_string))
    {
        app.service.notify(job, &row?);
    }
    Ok(true)
}

fn run_row(entry: &Listed<WaitingRun, PlanId>) -> Row {
    match entry {
        Listed::Readable(WaitingRun { view, reason }) => [
            (PLAIN, view.plan.to_string()),
            why(*reason),
            render::proof_cell(view.proof()),
            render::project_cell(&view.cwd),
            (PLAIN, view.title.clone()),
        ],
        Listed::Unreadable { id, error } => unreadable_row(id.to_string(), error),
    }
}

fn task_row(entry: &Listed<WaitingTask, JobId>) -> Row {
    match entry {
        Listed::Readable(WaitingTask { view, reason }) => [
            (PLAIN, words::short(view.task.job.id)),
            why(*reason),
            render::proof_cell(view.task.proof()),
            render::project_cell(&view.task.cwd),
            (PLAIN, view.task.title.clone()),
        ],
        Listed::Unreadable { id, error } => unreadable_row(words::short(*id), error),
    }
}

fn unreadable_row(id: String, error: &Error) -> Row {
    [
        (PLAIN, id),
        render::status("unreadable"),
        (DIM, "-".into()),
        (DIM, "-".into()),
        (DIM, error.message.clone()),
    ]
}

fn why(reason: Reason) -> (Style, String) {
    let style = match reason {
        Reason::NeedsReview | Reason::Undelivered => GOOD,
        Reason::ChecksFailed | Reason::Failed | Reason::TimedOut | Reason::DeliveryFailed => BAD,
        _ => WARY,
    };
    (style, reason.to_string().replace('_', " "))
}

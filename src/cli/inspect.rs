//! `list`, `logs`, `diff` and `tests`: the commands that only read tasks.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use serde_json::json;

use super::{App, checked, follow::LiveView, render, term, words};
use crate::{
    error::{Error, Result},
    os::stop::Stop,
    reply::list::ListReply,
    service::{
        Source,
        request::{self, Scope, View},
        view::Inspection,
    },
};

pub fn list(app: &App, status: Option<String>, here: bool, before: Option<String>) -> Result<()> {
    let mut request = request::Status::default();
    if let Some(status) = status {
        request.status = request::one_of("--status", &status)?;
    }
    if here {
        request.cwd = Some(super::here()?);
    }
    if let Some(prefix) = before {
        request.cursor = Some(app.service.task_id(&prefix)?.to_string());
    }
    let list = app.service.list_tasks(request)?;
    app.output(&ListReply::new(&list, &app.service.info()), || {
        if list.tasks.is_empty() {
            return term::note("No tasks.");
        }
        render::tasks(&list.tasks);
        if let Some(last) = list.next_cursor() {
            let more = format!("For older tasks, add --before {}", words::short(last));
            term::note(&term::paint(term::DIM, more));
        }
    });
    Ok(())
}

pub fn logs(app: &App, id: &str, until_end: bool, raw: bool) -> Result<()> {
    let whole = || {
        let view = Some(if raw { View::Log } else { View::Trace });
        read(app, request::Inspect { task_id: id.into(), view, ..Default::default() })
    };
    if raw && !until_end && !app.json {
        term::print(&term::inert(whole()?.trim_end()));
        return Ok(());
    }
    let source = if raw { Source::Raw } else { Source::Steps };
    let emit = if app.json { |_: &str| {} } else { term::print };
    let view =
        LiveView { source, emit, until_end, stop: Stop::default() }.follow(&app.service, id)?;
    let (style, status) = render::status(view.task.job.status());
    if app.json {
        term::print_json(&json!({"status": status, "text": whole()?}));
    } else {
        term::field("status", style, &status);
    }
    Ok(())
}

pub fn diff(app: &App, id: String, path: Option<String>, scope: Scope) -> Result<()> {
    let request = request::Inspect {
        task_id: id,
        view: Some(View::Diff),
        scope: Some(scope),
        path: path.map(PathBuf::from),
        cursor: None,
    };
    let patch = read(app, request)?;
    app.output(&json!({"text": patch}), || {
        if io::stdout().is_terminal() {
            render::diff(&patch);
        } else {
            // The exact bytes, for `git apply`. A patch never holds an escape character.
            term::print_exactly(&patch);
        }
    });
    Ok(())
}

pub fn tests(app: &App, id: String) -> Result<()> {
    let request = request::Inspect { task_id: id, view: Some(View::Tests), ..Default::default() };
    let text = read(app, request)?;
    app.output(&json!({"text": text}), || term::print(&term::inert(text.trim_end())));
    Ok(())
}

/// All of a long part of a task.
fn read(app: &App, request: request::Inspect) -> Result<String> {
    let parts = match app.service.inspect(&checked(request)?)? {
        Inspection::Text(parts) => parts,
        Inspection::Record(_) => return Err(Error::internal("a record is not a text")),
    };
    let mut text = String::new();
    for part in parts {
        text += &String::from_utf8_lossy(&part.read(0, u64::MAX)?);
    }
    Ok(text)
}

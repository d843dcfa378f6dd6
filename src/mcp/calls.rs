//! What each tool does: parse the arguments, call the service, and cut the view to fit.

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde_json::Value;

use super::{fit, page, words::HostWords};
use crate::{
    error::Result,
    reply::{
        plan::{JudgeReply, StartedReply},
        task::SteerReply,
    },
    service::{
        OnProgress, Service, USUAL_WAIT,
        request::{self, Format, Request},
        view::StatusView,
    },
};

pub struct ToolRequest<'a> {
    pub service: &'a Service,
    pub arguments: Value,
    pub on_progress: OnProgress<'a>,
}

fn json(reply: impl Serialize) -> Result<CallToolResult> {
    Ok(CallToolResult::structured(serde_json::to_value(reply)?))
}

pub fn start(call: ToolRequest) -> Result<CallToolResult> {
    json(fit::task(&call.service.start(Request::parse(call.arguments)?)?))
}

pub fn status(call: ToolRequest) -> Result<CallToolResult> {
    match call.service.status(Request::parse(call.arguments)?, call.on_progress)? {
        StatusView::One(task) => json(fit::task(&task)),
        StatusView::Several(tasks) => json(fit::several(&tasks)),
        StatusView::List(list) => json(fit::list(list, &call.service.info())),
        StatusView::Inbox(inbox) => json(fit::inbox(inbox)),
    }
}

pub fn review(call: ToolRequest) -> Result<CallToolResult> {
    json(fit::task(&call.service.review(Request::parse(call.arguments)?)?))
}

pub fn continue_task(call: ToolRequest) -> Result<CallToolResult> {
    json(fit::task(&call.service.continue_task(Request::parse(call.arguments)?)?))
}

pub fn steer(call: ToolRequest) -> Result<CallToolResult> {
    json(SteerReply::new(&call.service.steer(Request::parse(call.arguments)?)?, &HostWords))
}

pub fn check(call: ToolRequest) -> Result<CallToolResult> {
    json(fit::task(&call.service.check(Request::parse(call.arguments)?, call.on_progress)?))
}

pub fn cancel(call: ToolRequest) -> Result<CallToolResult> {
    json(fit::task(&call.service.cancel(Request::parse(call.arguments)?)?))
}

pub fn inspect(call: ToolRequest) -> Result<CallToolResult> {
    let request = request::Inspect::parse(call.arguments)?;
    json(page::of_inspection(call.service.inspect(&request)?, request.cursor.as_deref())?)
}

pub fn deliver(call: ToolRequest) -> Result<CallToolResult> {
    json(fit::task(&call.service.deliver(Request::parse(call.arguments)?, USUAL_WAIT)?))
}

pub fn create_plan(call: ToolRequest) -> Result<CallToolResult> {
    let view = call.service.create_plan(Request::parse(call.arguments)?)?;
    json(StartedReply::new(&view, &HostWords))
}

pub fn get_plan(call: ToolRequest) -> Result<CallToolResult> {
    let request = request::Get::parse(call.arguments)?;
    let view = call.service.get_plan(&request, call.on_progress)?;
    if request.format == Some(Format::Json) {
        return json(fit::plan(&view));
    }
    // The text alone for hosts that show text, and its object for those that prefer structure.
    let page = page::of_plan(&view, request.cursor.as_deref())?;
    let mut content = vec![ContentBlock::text(&page.result)];
    if let Some(cursor) = &page.next_cursor {
        content.push(ContentBlock::text(format!(
            "The text goes on: ask again with cursor \"{cursor}\"."
        )));
    }
    let mut result = CallToolResult::success(content);
    result.structured_content = Some(serde_json::to_value(page)?);
    Ok(result)
}

pub fn revise_plan(call: ToolRequest) -> Result<CallToolResult> {
    let view = call.service.revise_plan(Request::parse(call.arguments)?)?;
    json(StartedReply::new(&view, &HostWords))
}

pub fn judge(call: ToolRequest) -> Result<CallToolResult> {
    json(JudgeReply::new(&call.service.judge(Request::parse(call.arguments)?)?, &HostWords))
}

pub fn curate(call: ToolRequest) -> Result<CallToolResult> {
    json(fit::curation(&call.service.curate(Request::parse(call.arguments)?, call.on_progress)?))
}

pub fn run_plan(call: ToolRequest) -> Result<CallToolResult> {
    json(fit::run(&call.service.run_plan(Request::parse(call.arguments)?, call.on_progress)?))
}

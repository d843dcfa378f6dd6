//! The tools: what a host is told about each, and which operation it calls.

use rmcp::model::{JsonObject, ToolAnnotations};
use serde_json::Value;

use crate::{
    api::{params::Request, tasks},
    error::{Code, Result},
    service::{Observer, Service},
    text,
};

/// Codex shows a model only the first line, cut at 250 characters, and repeats all in each tool.
pub const INSTRUCTIONS: &str = "Delegate coding to a worker agent: plan, workbuddy_start, wait \
    with workbuddy_status, verify the work yourself, workbuddy_review, then workbuddy_continue if \
    it needs changes. `succeeded` only means that the worker finished.";

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    /// Adds to our own records.
    Records,
    /// Stops work that is under way.
    Stops,
    /// Runs an agent that can change files and reach the network.
    RunsWorker,
}

pub struct Tool {
    name: &'static str,
    description: &'static str,
    effect: Effect,
    schema: fn() -> JsonObject,
    pub call: fn(&Service, Value, Observer) -> Result<Value>,
}

const TOOLS: &[Tool] = &[
    Tool {
        name: "workbuddy_start",
        description: "Hand a plan and acceptance criteria to a worker, which edits files and runs \
            commands in cwd. Returns the task at once; wait with workbuddy_status.",
        effect: Effect::RunsWorker,
        schema: tasks::Start::schema,
        call: |service, args, _| service.task_json(&service.start(Request::parse(args)?)?),
    },
    Tool {
        name: "workbuddy_status",
        description: "Get a task, or wait for it to end; `next` says what to do. With no id, lists \
            the tasks and the allowed roots.",
        effect: Effect::Reads,
        schema: tasks::Status::schema,
        call: |service, args, observer| {
            service.status_json(&service.status(Request::parse(args)?, observer)?)
        },
    },
    Tool {
        name: "workbuddy_review",
        description: "Record your verdict on an ended task, after checking the work yourself.",
        effect: Effect::Records,
        schema: tasks::Review::schema,
        call: |service, args, _| service.task_json(&service.review(Request::parse(args)?)?),
    },
    Tool {
        name: "workbuddy_continue",
        description: "Send a task back to the same worker session, after request_changes or a \
            failure. Returns a new task, which inherits what you omit.",
        effect: Effect::RunsWorker,
        schema: tasks::Continue::schema,
        call: |service, args, _| service.task_json(&service.continue_task(Request::parse(args)?)?),
    },
    Tool {
        name: "workbuddy_cancel",
        description: "Stop a task and all its processes. Files are kept.",
        effect: Effect::Stops,
        schema: tasks::Cancel::schema,
        call: |service, args, _| service.task_json(&service.cancel(Request::parse(args)?)?),
    },
    Tool {
        name: "workbuddy_inspect",
        description: "Read a task's exact diff, check output or another long part, in pages.",
        effect: Effect::Reads,
        schema: tasks::Inspect::schema,
        call: |service, args, _| {
            Ok(serde_json::to_value(service.inspect(&Request::parse(args)?)?)?)
        },
    },
];

pub fn find(name: &str) -> Result<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
        let nearest = text::nearest(name, TOOLS.iter().map(|tool| tool.name)).unwrap_or_default();
        Code::NotFound.error(
            format!("there is no tool `{}`", text::head(name, 100)),
            format!("Did you mean `{nearest}`?"),
        )
    })
}

/// No output schemas: the TypeScript client would hold our errors to them too.
pub fn list() -> Vec<rmcp::model::Tool> {
    let describe = |tool: &Tool| {
        let hints = ToolAnnotations::new().open_world(tool.effect == Effect::RunsWorker);
        let hints = match tool.effect {
            Effect::Reads => hints.read_only(true),
            Effect::Records => hints.read_only(false).destructive(false),
            Effect::Stops => hints.read_only(false).destructive(true).idempotent(true),
            Effect::RunsWorker => hints.read_only(false).destructive(true),
        };
        rmcp::model::Tool::new(tool.name, tool.description, (tool.schema)()).annotate(hints)
    };
    TOOLS.iter().map(describe).collect()
}

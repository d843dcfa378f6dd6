//! The tools: what a host is told about each, and its entry in [`calls`].

use rmcp::model::{CallToolResult, JsonObject, ToolAnnotations};

use super::calls;
use crate::{
    config::{Settings, ToolSet},
    error::{Code, Result},
    service::request::{self, Request},
    text, worker,
};

/// Codex shows a model only the first line, cut at 250 characters, and repeats all in each tool.
const DELEGATING: &str = "Delegate coding: workbuddy_start, with tests in `checks` or \
    .workbuddy.toml. Trust `proof`, `doubts` and the diff, not the worker's word. Give \
    workbuddy_review `findings` with a `check`, then workbuddy_continue. Deliver only what you \
    approved.";

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    /// Adds to our own records.
    Records,
    /// Stops work that is under way.
    Stops,
    /// Can overwrite files and reach the network.
    ChangesFiles,
    /// Sends code to a model, and adds to the records.
    AsksModel,
}

pub struct Tool {
    name: &'static str,
    description: &'static str,
    effect: Effect,
    schema: fn() -> JsonObject,
    pub call: fn(calls::ToolRequest) -> Result<CallToolResult>,
}

const TASK_TOOLS: &[Tool] = &[
    Tool {
        name: "workbuddy_start",
        description: "Hand a plan and acceptance criteria to a worker, which edits files and runs \
            commands in cwd. Returns the task at once; wait with workbuddy_status.",
        effect: Effect::ChangesFiles,
        schema: request::Start::schema,
        call: calls::start,
    },
    Tool {
        name: "workbuddy_status",
        description: "Get a task, or wait for it to end; `next` says what to do. With no id, lists \
            the tasks and the allowed roots.",
        effect: Effect::Reads,
        schema: request::Status::schema,
        call: calls::status,
    },
    Tool {
        name: "workbuddy_steer",
        description: "Give a running task's worker a message, such as a correction, without \
            stopping it. The task's `messages` shows whether it arrived.",
        effect: Effect::ChangesFiles,
        schema: request::Steer::schema,
        call: calls::steer,
    },
    Tool {
        name: "workbuddy_review",
        description: "Record your verdict on an ended task, after checking the work yourself.",
        effect: Effect::Records,
        schema: request::Review::schema,
        call: calls::review,
    },
    Tool {
        name: "workbuddy_continue",
        description: "Send a task back to the same worker session, after request_changes or a \
            failure. Returns a new task, which inherits what you omit.",
        effect: Effect::ChangesFiles,
        schema: request::Continue::schema,
        call: calls::continue_task,
    },
    Tool {
        name: "workbuddy_check",
        description: "Run an ended task's checks again on its present files, with no worker and no \
            review round.",
        effect: Effect::ChangesFiles,
        schema: request::Check::schema,
        call: calls::check,
    },
    Tool {
        name: "workbuddy_cancel",
        description: "Stop a task and all its processes. Files are kept.",
        effect: Effect::Stops,
        schema: request::Cancel::schema,
        call: calls::cancel,
    },
    Tool {
        name: "workbuddy_inspect",
        description: "Read a task's exact diff, check output or another long part, in pages.",
        effect: Effect::Reads,
        schema: request::Inspect::schema,
        call: calls::inspect,
    },
    Tool {
        name: "workbuddy_deliver",
        description: "apply: merge an approved worktree task into the checkout, uncommitted. \
            discard: remove its worktree. revert: take back a task done in place, with all its \
            rounds. undo: take back the last of these. commit: put approved work on a new branch. \
            pull_request: also push that and open one, if the user asks. All or nothing.",
        effect: Effect::ChangesFiles,
        schema: request::Deliver::schema,
        call: calls::deliver,
    },
];

const PLAN_TOOLS: &[Tool] = &[
    Tool {
        name: "create_workplan",
        description: "Have a large model read the codebase and write a plan with steps and \
            acceptance criteria. Returns at once; wait with get_workplan.",
        effect: Effect::AsksModel,
        schema: request::Create::schema,
        call: calls::create_plan,
    },
    Tool {
        name: "get_workplan",
        description: "Read a plan or a judgement, or wait for it.",
        effect: Effect::Reads,
        schema: request::Get::schema,
        call: calls::get_plan,
    },
    Tool {
        name: "revise_workplan",
        description: "Have the model revise a plan. Earlier revisions are kept.",
        effect: Effect::AsksModel,
        schema: request::Revise::schema,
        call: calls::revise_plan,
    },
    Tool {
        name: "judge_workplan",
        description: "Have the model judge a diff against a plan. It only advises. Returns at \
            once; read subissue_number with get_workplan.",
        effect: Effect::AsksModel,
        schema: request::Judge::schema,
        call: calls::judge,
    },
    Tool {
        name: "curate_context",
        description: "Have the model choose the directories that matter to a task, and write them \
            to .yellhorncontext, which limits all later planning.",
        effect: Effect::ChangesFiles,
        schema: request::Curate::schema,
        call: calls::curate,
    },
];

/// Offered only with both halves, since its steps are reviewed as tasks.
const JOINT_TOOLS: &[Tool] = &[Tool {
    name: "run_workplan",
    description: "Run a plan's steps, and their check commands, in parallel worktrees. Each passed \
        step becomes a commit on a new branch; the checkout is untouched. Call it again to see or \
        resume the run.",
    effect: Effect::ChangesFiles,
    schema: request::RunPlan::schema,
    call: calls::run_plan,
}];

fn offered(set: ToolSet) -> impl Iterator<Item = &'static Tool> {
    let groups: &[&[Tool]] = match set {
        ToolSet::All => &[TASK_TOOLS, PLAN_TOOLS, JOINT_TOOLS],
        ToolSet::Tasks => &[TASK_TOOLS],
        ToolSet::Plans => &[PLAN_TOOLS],
    };
    groups.iter().copied().flatten()
}

pub fn instructions(set: ToolSet) -> &'static str {
    match set {
        ToolSet::Plans => {
            "Plan from the whole codebase with create_workplan, wait with get_workplan, and check \
             the finished work with judge_workplan."
        }
        ToolSet::All | ToolSet::Tasks => DELEGATING,
    }
}

pub fn find(set: ToolSet, name: &str) -> Result<&'static Tool> {
    offered(set).find(|tool| tool.name == name).ok_or_else(|| {
        let nearest = text::nearest(name, offered(set).map(|tool| tool.name)).unwrap_or_default();
        Code::NotFound.error(
            format!("there is no tool `{}`", text::head(name, 100)),
            format!("Did you mean `{nearest}`?"),
        )
    })
}

/// No output schemas: the TypeScript client would hold our errors to them too.
pub fn list(settings: &Settings) -> Vec<rmcp::model::Tool> {
    let describe = |tool: &Tool| {
        let hints = ToolAnnotations::new()
            .open_world(matches!(tool.effect, Effect::ChangesFiles | Effect::AsksModel));
        let hints = match tool.effect {
            Effect::Reads => hints.read_only(true),
            Effect::Records | Effect::AsksModel => hints.read_only(false).destructive(false),
            Effect::Stops => hints.read_only(false).destructive(true).idempotent(true),
            Effect::ChangesFiles => hints.read_only(false).destructive(true),
        };
        let mut schema = (tool.schema)();
        if let Some(choice) = schema["properties"].get_mut("worker") {
            choice["enum"] = worker::names(settings).into();
        }
        rmcp::model::Tool::new(tool.name, tool.description, schema).annotate(hints)
    };
    offered(settings.tools).map(describe).collect()
}

//! Plans, judgements and tasks as MCP resources, and the prompt that teaches the whole loop.

use rmcp::model::*;

use super::{fit, words::HostWords};
use crate::{
    domain::task::Task,
    error::{Code, Result, bad_cursor},
    id::{JobId, PlanId},
    reply::plan::markdown,
    service::{
        Listed, Service,
        request::{self, Request},
    },
};

const PLANS: &str = "workplan://";
const TASKS: &str = "workbuddy://tasks/";
const PAGE: u32 = 50;
const UNREADABLE: &str = "(cannot be read)";

pub fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new(format!("{PLANS}{{id}}"), "A workplan or a judgement")
            .with_mime_type("text/markdown"),
        ResourceTemplate::new(format!("{TASKS}{{id}}"), "A task")
            .with_mime_type("application/json"),
    ]
}

/// Some resources of one kind, and the place to go on from.
#[derive(Default)]
struct Batch {
    resources: Vec<Resource>,
    next: Option<String>,
}

type Lister = fn(&Service, &str) -> Result<Batch>;
const KINDS: [(&str, Lister); 3] = [("plans", plans), ("issues", issues), ("tasks", tasks)];

/// Plans, then labelled issues, then tasks. A cursor names the kind, and a place within it.
pub fn list(service: &Service, cursor: Option<&str>) -> Result<ListResourcesResult> {
    let (kind, mut place) = cursor.unwrap_or("plans:").split_once(':').ok_or_else(bad_cursor)?;
    let first = KINDS.iter().position(|(name, _)| *name == kind).ok_or_else(bad_cursor)?;
    let mut list = ListResourcesResult::default();
    for (kind, read) in &KINDS[first..] {
        let batch = read(service, std::mem::take(&mut place))?;
        list.resources.extend(batch.resources);
        if let Some(next) = batch.next {
            list.next_cursor = Some(format!("{kind}:{next}"));
            break;
        }
    }
    Ok(list)
}

fn plan_resource(id: impl std::fmt::Display, title: &str) -> Resource {
    Resource::new(format!("{PLANS}{id}"), title).with_mime_type("text/markdown")
}

fn plans(service: &Service, after: &str) -> Result<Batch> {
    let mut batch = Batch::default();
    for entry in service.list_plans(after.parse().ok().map(PlanId), PAGE)? {
        let (id, title) = match &entry {
            Listed::Readable(summary) => (summary.plan.id, summary.plan.title.as_str()),
            Listed::Unreadable { id, .. } => (*id, UNREADABLE),
        };
        batch.resources.push(plan_resource(id, title));
        if batch.resources.len() == PAGE as usize {
            batch.next = Some(id.0.to_string());
        }
    }
    Ok(batch)
}

fn issues(service: &Service, query: &str) -> Result<Batch> {
    let Some(page) = service.labelled_issues(query)? else { return Ok(Batch::default()) };
    let resources = page.issues.iter().map(|(number, title)| plan_resource(number, title));
    Ok(Batch { resources: resources.collect(), next: page.next })
}

fn tasks(service: &Service, after: &str) -> Result<Batch> {
    let request = request::Status { cursor: Some(after.into()), ..Default::default() };
    let list = service.list_tasks(request.validated(str::to_owned)?)?;
    let resource = |entry: &Listed<Task, JobId>| {
        let title = entry.readable().map_or(UNREADABLE, |task| &task.title);
        Resource::new(format!("{TASKS}{}", entry.id()), title).with_mime_type("application/json")
    };
    Ok(Batch {
        resources: list.tasks.iter().map(resource).collect(),
        next: list.next_cursor().map(|id| id.to_string()),
    })
}

pub fn read(service: &Service, uri: &str) -> Result<ReadResourceResult> {
    let (text, kind) = if let Some(id) = uri.strip_prefix(PLANS) {
        let request = request::Get { issue_number: id.into(), ..Default::default() };
        let view = service.get_plan(&request.validated(str::to_owned)?, &mut |_| true)?;
        (markdown(&view, &HostWords), "text/markdown")
    } else if let Some(id) = uri.strip_prefix(TASKS) {
        (serde_json::to_string(&fit::task(&service.task(id)?))?, "application/json")
    } else {
        return Err(Code::NotFound
            .error("there is no such resource", format!("Use {PLANS}ID or {TASKS}ID.")));
    };
    Ok(ReadResourceResult::new(vec![ResourceContents::text(text, uri).with_mime_type(kind)]))
}

pub fn prompt() -> Prompt {
    let goal = PromptArgument::new("goal")
        .with_description("What should be built or changed")
        .with_required(true);
    Prompt::new(
        "delegate",
        Some("Plan a change, have a worker make it, then verify and review it"),
        Some(vec![goal]),
    )
}

pub fn walkthrough(goal: &str) -> GetPromptResult {
    let text = format!(
        "Get this done by delegating the coding to a worker:\n\n{goal}\n\n\
        1. Start. Call workbuddy_start with your plan in `prompt`, testable `acceptanceCriteria` \
        and, in a git repository, `isolation` `worktree`. Put the real test command in `checks`, \
        not just a build; omit it if .workbuddy.toml has one, since yours would replace that. \
        Wait with workbuddy_status and `waitSeconds` 25. Each reply's `next` says what to do.\n\
        2. Verify. `succeeded` means only that the worker finished, and `result` is only its \
        claim. Read `proof`, `doubts`, `tests`, `warnings`, and workbuddy_inspect with `view` \
        `diff`. `doubtful` means that the checks exit 0 but, say, a test was skipped: accept that \
        only if the goal called for it. If there were no checks, give some to workbuddy_check.\n\
        3. Rework. Call workbuddy_review with `request_changes` and `findings`, each with `text`, \
        `path` and `line`. Where a command can decide, add a `check` that fails now and exits 0 \
        once the fault is fixed; the server runs it in every later round. Then call \
        workbuddy_continue, which keeps the session and the findings; do not start a new task. \
        Verify the new `taskId`, using workbuddy_inspect with `scope` `since_review`.\n\
        4. Deliver. Once every criterion is met, call workbuddy_review with `approve`, your own \
        `evidence`, and in `resolve` the fixed findings that have no check. Only then deliver a \
        worktree, with workbuddy_deliver and `apply` or `commit`; `pull_request` only if the user \
        asks. Tell the user the `proof`, and any doubt, finding or `override` that remains.\n\n\
        For a large change, if these tools are offered: call create_workplan, read the plan and \
        its shell commands with get_workplan, then call run_workplan. It ends as a branch. Verify \
        and review any step that waits as above; the run commits it once you approve."
    );
    GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)])
}

//! Plans, judgements and tasks as MCP resources, and the prompt that teaches the whole loop.

use rmcp::model::*;
use serde_json::json;

use crate::{
    api::{page, params::Request},
    error::{Code, Result},
    id::PlanId,
    service::{Service, StatusReply},
};

const PLANS: &str = "workplan://";
const TASKS: &str = "workbuddy://tasks/";
const PAGE: u32 = 50;

pub fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new(format!("{PLANS}{{id}}"), "A workplan or a judgement")
            .with_mime_type("text/markdown"),
        ResourceTemplate::new(format!("{TASKS}{{id}}"), "A task")
            .with_mime_type("application/json"),
    ]
}

/// Plans, then labelled issues, then tasks. A cursor names the kind, and a place within it.
pub fn list(service: &Service, cursor: Option<&str>) -> Result<ListResourcesResult> {
    let (kind, mut place) = cursor
        .map_or(Some(("plans", "")), |cursor| cursor.split_once(':'))
        .ok_or_else(page::bad_cursor)?;
    let first = KINDS.iter().position(|(name, _)| *name == kind).ok_or_else(page::bad_cursor)?;
    let mut list = ListResourcesResult::default();
    for (kind, read) in &KINDS[first..] {
        let (resources, next) = read(service, std::mem::take(&mut place))?;
        list.resources.extend(resources);
        if let Some(next) = next {
            list.next_cursor = Some(format!("{kind}:{next}"));
            break;
        }
    }
    Ok(list)
}

type Page = Result<(Vec<Resource>, Option<String>)>;
type Pager = fn(&Service, &str) -> Page;
const KINDS: [(&str, Pager); 3] = [("plans", plans), ("issues", issues), ("tasks", tasks)];

fn plan_resource(id: impl std::fmt::Display, title: &str) -> Resource {
    Resource::new(format!("{PLANS}{id}"), title).with_mime_type("text/markdown")
}

fn plans(service: &Service, after: &str) -> Page {
    let plans = service.plans(after.parse().ok().map(PlanId), PAGE)?;
    let next = plans.get(PAGE as usize - 1).map(|last| last.id.0.to_string());
    Ok((plans.iter().map(|plan| plan_resource(plan.id, &plan.title)).collect(), next))
}

fn issues(service: &Service, query: &str) -> Page {
    let Some(page) = service.labelled_issues(query)? else { return Ok(Default::default()) };
    Ok((
        page.issues.iter().map(|(number, title)| plan_resource(number, title)).collect(),
        page.next,
    ))
}

fn tasks(service: &Service, after: &str) -> Page {
    let listed = service.status(Request::parse(json!({"cursor": after}))?, &mut |_| true)?;
    let StatusReply::List { tasks, more } = listed else { return Ok(Default::default()) };
    let resources =
        tasks.iter().map(|task| Resource::new(format!("{TASKS}{}", task.job.id), &task.title));
    let next = tasks.last().filter(|_| more).map(|last| last.job.id.to_string());
    Ok((resources.map(|resource| resource.with_mime_type("application/json")).collect(), next))
}

pub fn read(service: &Service, uri: &str) -> Result<ReadResourceResult> {
    let (text, kind) = if let Some(id) = uri.strip_prefix(PLANS) {
        (
            service
                .get_plan(&Request::parse(json!({"issue_number": id}))?, &mut |_| true)?
                .markdown(),
            "text/markdown",
        )
    } else if let Some(id) = uri.strip_prefix(TASKS) {
        (service.task_json(&service.find_task(id)?)?.to_string(), "application/json")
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
        "Get this done by delegating the coding:\n\n{goal}\n\n\
        1. Plan. For a small change, write the plan yourself. For a larger one, call create_workplan, wait \
        with get_workplan, and read the plan and its check commands before you use them.\n\
        2. Delegate. Call workbuddy_start with the plan, testable acceptanceCriteria, the test command in \
        checks, and protectedPaths for what must not change. Wait with workbuddy_status. To run a whole \
        workplan onto a branch, call run_workplan instead.\n\
        3. Verify. The worker's `result` is only a claim. Read checksPassed, warnings and the diff \
        (workbuddy_inspect). judge_workplan with task_id gives a second opinion.\n\
        4. Review. Call workbuddy_review. After request_changes, call workbuddy_continue and verify again."
    );
    GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)])
}

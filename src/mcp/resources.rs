//! Plans, judgements and tasks as MCP resources.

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
    let after = match after {
        "" => None,
        number => Some(PlanId(number.parse().map_err(|_| bad_cursor())?)),
    };
    for entry in service.list_plans(after, PAGE)? {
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

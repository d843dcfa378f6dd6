//! What needs a decision, what is running, and what has been.

use std::path::Path;

use maud::{Markup, html};
use serde_json::json;

use crate::{
    board::{
        address::Address,
        html::{
            Page, Section,
            parts::{age, badge, empty, number, project, row},
            plain,
        },
        visit::Visit,
        words::Label,
    },
    domain::{
        delivery::DeliveryAction,
        plan::{Plan, Readiness},
        task::Task,
    },
    error::{Error, Result},
    id::{JobId, PlanId},
    service::{
        Listed,
        request::{self, Request},
        view::{Inbox, Overview, Project, RunView, StepStatus, TaskList, UnderWay},
    },
    text::language::Language,
};

const MOST_PROJECTS: usize = 30;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Part {
    Waiting,
    History,
}

pub fn inbox(visit: &Visit) -> Result<Page> {
    let (lang, chosen, search) = (visit.lang, visit.text("project"), visit.text("search"));
    let arguments = json!({"project": chosen, "search": search, "before": visit.text("before")});
    let overview = visit.service().overview(&request::Overview::parse(arguments)?)?;
    let only: Option<Part> = visit.parsed("only")?;
    let here = Address::of("/").with_any("project", chosen).with_any("search", search);
    let title = lang.pick("Inbox", "收件箱");
    let search_words = lang.pick("Search requests, projects and ids", "搜索请求、项目和编号");
    let body = html! {
        div.with-sidebar {
            nav #projects .sidebar data-live aria-label=(lang.pick("Projects", "项目")) {
                (projects(lang, &overview.projects, chosen, search))
            }
            div {
                header.heading {
                    h1 { (title) }
                    form #search role="search" action="/" {
                        @if let Some(chosen) = chosen {
                            input type="hidden" name="project" value=(chosen);
                        }
                        input type="search" name="search" value=[search] maxlength="160"
                            data-keys="/" placeholder=(search_words) aria-label=(search_words)
                            autocomplete="off";
                    }
                }
                div #lists data-live { (lists(lang, &overview, only, &here)) }
            }
        }
    };
    Ok(Page::new(Section::Inbox, title, body))
}

fn projects(lang: Language, all: &[Project], chosen: Option<&str>, search: Option<&str>) -> Markup {
    let link = |dir: Option<&str>, name: Markup, chains: usize| {
        html! {
            a href=(Address::of("/").with_any("project", dir).with_any("search", search))
                aria-current=[(dir == chosen).then_some("page")] {
                    (name) span.count { (number(chains as u64)) }
                }
        }
    };
    let shown = &all[..all.len().min(MOST_PROJECTS)];
    let everything = html! { span { (lang.pick("All projects", "全部项目")) } };
    html! {
        (link(None, everything, all.iter().map(|it| it.chains).sum()))
        @for it in shown { (link(it.dir.to_str(), name_among(shown, &it.dir), it.chains)) }
        @if all.len() > shown.len() {
            small {
                (lang.pick("Search for the name of an older one.", "更早的项目请按名称搜索。"))
            }
        }
    }
}

/// With the folder above it, if another project has the same name.
fn name_among(all: &[Project], dir: &Path) -> Markup {
    let is_shared =
        all.iter().any(|other| other.dir != dir && other.dir.file_name() == dir.file_name());
    let above = if is_shared { dir.parent().and_then(Path::file_name) } else { None };
    html! {
        span { @if let Some(above) = above { (plain(above.to_string_lossy())) "/" } (project(dir)) }
    }
}

fn lists(lang: Language, overview: &Overview, only: Option<Part>, here: &Address) -> Markup {
    let Overview { waiting, under_way, history, projects } = overview;
    let waiting_count = waiting.runs.len() + waiting.tasks.len();
    let count = match only {
        Some(Part::Waiting) => waiting_count,
        Some(Part::History) => history.tasks.len(),
        None => waiting_count + under_way.count() + history.tasks.len(),
    };
    html! {
        @match only {
            _ if count == 0 && projects.is_empty() => (welcome(lang)),
            _ if count == 0 => (empty(
                lang.pick("Nothing matches", "没有匹配的结果"),
                &html! { a href="/" { (lang.pick("Show the whole inbox", "显示整个收件箱")) } },
            )),
            Some(Part::Waiting) => (waiting_list(lang, waiting, here)),
            Some(Part::History) => (history_list(lang, history, here)),
            None => {
                (waiting_list(lang, waiting, here))
                (running_list(lang, under_way))
                (history_list(lang, history, here))
            },
        }
    }
}

fn welcome(lang: Language) -> Markup {
    let help = html! {
        (lang.pick(
            "Tasks that a host or your terminal starts appear here, with what they changed and \
             what their checks proved.",
            "宿主或终端发起的任务会出现在这里，连同它们的改动和检查所证实的结果。",
        ))
        span.buttons {
            a.button.primary href="/tasks/new" { (lang.pick("Start a task", "新建任务")) }
            a.button href="/plans/new" { (lang.pick("Write a plan", "新建计划")) }
        }
    };
    empty(lang.pick("No tasks yet", "还没有任务"), &help)
}

fn waiting_list(lang: Language, inbox: &Inbox, here: &Address) -> Markup {
    let count = inbox.runs.len() + inbox.tasks.len();
    html! {
        section #waiting {
            h2 {
                (lang.pick("Needs you", "需要你处理"))
                span.count { (count) @if inbox.has_more { "+" } }
            }
            ul.rows {
                @for entry in &inbox.runs {
                    @match entry {
                        Listed::Readable(it) => (run_row(
                            lang,
                            &it.view,
                            reason(lang, it.reason.into()),
                        )),
                        Listed::Unreadable { id, error } => (unreadable_run(lang, *id, error)),
                    }
                }
                @for entry in &inbox.tasks {
                    @match entry {
                        Listed::Readable(it) => (task_row(
                            lang,
                            &it.view.task,
                            why(lang, &it.view.task, it.reason.into()),
                        )),
                        Listed::Unreadable { id, error } => (unreadable_row(lang, *id, error)),
                    }
                }
                @if count == 0 {
                    li.none { (lang.pick("Nothing waits for a decision.", "没有等待决定的事项。")) }
                }
            }
            (older(lang, here, Part::Waiting, inbox.next_cursor()))
        }
    }
}

fn running_list(lang: Language, under_way: &UnderWay) -> Markup {
    let doing = |task: &Task| {
        let words = match (task.delivery_under_way(), task.check_under_way()) {
            (Some(_), _) => html! { (lang.pick("Being delivered", "正在交付")) },
            (_, Some(_)) => html! { (lang.pick("Being checked again", "正在重新检查")) },
            _ => super::task::doing(lang, task),
        };
        html! { span.busy.dotted { (words) } }
    };
    html! {
        @if under_way.count() > 0 {
            section #running {
                h2 { (lang.pick("Running", "进行中")) span.count { (under_way.count()) } }
                ul.rows {
                    @for plan in &under_way.plans { (plan_row(lang, plan)) }
                    @for run in &under_way.runs {
                        (run_row(lang, run, reason(lang, run.status.into())))
                    }
                    (task_rows(lang, &under_way.tasks, doing))
                }
            }
        }
    }
}

fn history_list(lang: Language, history: &TaskList, here: &Address) -> Markup {
    html! {
        @if !history.tasks.is_empty() {
            section #history {
                h2 { (lang.pick("History", "历史")) }
                ul.rows {
                    (task_rows(
                        lang,
                        &history.tasks,
                        |task| html! { span { (fate(task).words(lang)) } },
                    ))
                }
                (older(lang, here, Part::History, history.next_cursor()))
            }
        }
    }
}

/// What came of it. That its worktree was tidied away afterwards is no news.
fn fate(task: &Task) -> Label {
    let deliveries = || task.successful_deliveries().map(|delivery| delivery.action);
    let last =
        deliveries().rfind(|&action| action != DeliveryAction::Discard).or(deliveries().next());
    match (last, task.verdict()) {
        (Some(action), _) => action.into(),
        (None, Some(verdict)) => verdict.into(),
        (None, None) => task.job.status().into(),
    }
}

fn older(lang: Language, here: &Address, part: Part, cursor: Option<JobId>) -> Markup {
    html! {
        @if let Some(cursor) = cursor {
            a.more href=(here.with("only", part).with("before", cursor)) {
                (lang.pick("Older", "更早的")) " →"
            }
        }
    }
}

fn reason(lang: Language, label: Label) -> Markup {
    html! { span.dotted.(label.tone) { (label.words(lang)) } }
}

fn why(lang: Language, task: &Task, label: Label) -> Markup {
    html! {
        (reason(lang, label))
        @for kind in task.doubt_kinds() { span { (Label::from(kind).words(lang)) } }
        @if let Some(failure) = task.job.failure() {
            span { (Label::from(failure.kind).words(lang)) }
        }
    }
}

fn task_rows(
    lang: Language,
    tasks: &[Listed<Task, JobId>],
    state: impl Fn(&Task) -> Markup,
) -> Markup {
    html! {
        @for entry in tasks {
            @match entry {
                Listed::Readable(task) => (task_row(lang, task, state(task))),
                Listed::Unreadable { id, error } => (unreadable_row(lang, *id, error)),
            }
        }
    }
}

fn task_row(lang: Language, task: &Task, state: Markup) -> Markup {
    let round = task.round;
    let details = html! {
        (state)
        @if let Some(origin) = &task.spec.origin { span { (origin.plan) } }
        @if round > 1 { span { (say!(lang, "round {round}", "第 {round} 轮")) } }
    };
    let aside = html! {
        @if task.job.has_ended() { (badge(lang, task.proof())) }
        (project(&task.cwd))
        (age(lang, task.job.ended_at().unwrap_or(task.job.created_at)))
    };
    row(
        &format!("chain-{}", task.chain),
        &Address::task(task.job.id),
        &task.title,
        &details,
        &aside,
    )
}

fn run_row(lang: Language, run: &RunView, state: Markup) -> Markup {
    let done = run.steps.iter().filter(|step| step.status == StepStatus::Succeeded).count();
    let all = run.steps.len();
    let details = html! {
        (state)
        @if !run.is_revised {
            span { (say!(lang, "{done} of {all} steps done", "已完成 {done}/{all} 步")) }
        }
    };
    let aside = html! {
        @if run.assessment.is_some() && !run.is_revised { (badge(lang, run.proof())) }
        (project(&run.cwd))
        span.when { (run.plan) }
    };
    row(&format!("run-{}", run.plan), &Address::plan(run.plan), &run.title, &details, &aside)
}

fn plan_row(lang: Language, plan: &Plan) -> Markup {
    let details = reason(lang, Readiness::Pending.into());
    let aside = html! { (project(&plan.cwd)) span.when { (plan.id) } };
    row(&plan.id.to_string(), &Address::plan(plan.id), &plan.title, &details, &aside)
}

fn unreadable_run(lang: Language, plan: PlanId, error: &Error) -> Markup {
    let (details, aside) = (plain(&error.message), badge(lang, Label::UNREADABLE));
    row(&format!("run-{plan}"), &Address::plan(plan), &plan.to_string(), &details, &aside)
}

fn unreadable_row(lang: Language, id: JobId, error: &Error) -> Markup {
    let details = html! { span { (plain(&error.message)) } };
    row(
        &format!("task-{id}"),
        &Address::task(id),
        &id.to_string(),
        &details,
        &badge(lang, Label::UNREADABLE),
    )
}

//! The forms that start a task and a plan.

use std::env;

use maud::{Markup, html};

use crate::{
    board::{
        address::Address,
        html::{
            Page, Section,
            controls::{field, form, submit},
        },
        visit::Visit,
    },
    domain::placement::LOCAL,
    error::Result,
    text::language::Language,
    worker,
};

pub fn new_task(visit: &Visit) -> Result<Page> {
    let lang = visit.lang;
    let places = [
        (
            "worktree",
            lang.pick("A worktree, which you apply once you approve", "工作树：批准后再应用"),
        ),
        ("none", lang.pick("The directory itself", "就地修改该目录")),
    ];
    let fields = html! {
        (directory(visit)?)
        (field("prompt", lang.pick("Request", "请求"))
            .help(lang.pick(
                "Its first line becomes the title. The worker knows only this.",
                "第一行会成为标题。执行者只知道这里写的内容。",
            ))
            .required().prose(6))
        (field("acceptanceCriteria", lang.pick("Acceptance criteria", "验收标准"))
            .help(lang.pick("One testable statement on each line.", "每行一条可验证的陈述。"))
            .required().lines(3))
        (field("checks", lang.pick("Checks", "检查"))
            .help(lang.pick(
                "One shell command on each line, such as the tests. With none, those of \
                 .workbuddy.toml run.",
                "每行一条 shell 命令，例如测试命令。留空则运行 .workbuddy.toml 中的检查。",
            ))
            .lines(2))
        (field("isolation", lang.pick("Where it works", "工作位置")).choice(places))
        details {
            summary { (lang.pick("Worker and limits", "执行者与限制")) }
            (worker_fields(visit))
            (field("queue", lang.pick("Wait if the directory is busy", "目录被占用时排队等候"))
                .switch())
        }
    };
    let form =
        form(&Address::of("/tasks/new"), &fields, &submit(lang.pick("Start the task", "开始任务")));
    Ok(around(Section::Inbox, lang.pick("New task", "新建任务"), &form))
}

/// For a task or a run. What is left empty is as the settings have it.
pub fn worker_fields(visit: &Visit) -> Markup {
    let lang = visit.lang;
    let usual = ("", lang.pick("The usual one", "默认"));
    let workers = worker::names(&visit.service().settings).into_iter().map(|name| (name, name));
    let runners = &visit.service().settings.runners;
    let places = runners.keys().map(|name| (&**name, &**name));
    let here = (LOCAL, lang.pick("This machine", "本机"));
    html! {
        div.fields {
            (field("worker", lang.pick("Worker", "执行者"))
                .choice([usual].into_iter().chain(workers)))
            (field("model", lang.pick("Model", "模型")).line())
            @if !runners.is_empty() {
                (field("runner", lang.pick("Runner", "运行器"))
                    .choice([usual, here].into_iter().chain(places)))
            }
            (limits(lang))
        }
        (field("protectedPaths", lang.pick("Paths that must not change", "不得改动的路径"))
            .lines(1))
        (field(
            "sandbox",
            lang.pick("Confine its writes to its directory", "只允许写入它自己的目录"),
        ).switch())
    }
}

pub fn limits(lang: Language) -> Markup {
    html! {
        (field("timeoutSeconds", lang.pick("Seconds for the worker", "执行时限（秒）")).number())
        (field("maxTurns", lang.pick("Turns", "回合数")).number())
        (field("maxTokens", lang.pick("Cap in tokens", "token 上限")).number())
        (field("maxCostUsd", lang.pick("Cap in US dollars", "费用上限（美元）")).number())
    }
}

pub fn new_plan(visit: &Visit) -> Result<Page> {
    let lang = visit.lang;
    let modes = [
        ("full", lang.pick("Whole files", "完整文件")),
        ("lsp", lang.pick("Outlines", "大纲")),
        ("file_structure", lang.pick("Only file names", "仅文件名")),
        ("none", lang.pick("No model: I write the plan", "不用模型，我自己写")),
    ];
    let fields = html! {
        (directory(visit)?)
        (field("title", lang.pick("Title", "标题")).required().line())
        (field("detailed_description", lang.pick("What is wanted", "需求描述"))
            .help(lang.pick(
                "A model reads the project, and writes steps with their checks. Nothing runs \
                 until you say so.",
                "模型会阅读项目，写出各个步骤及其检查。在你确认之前，什么都不会运行。",
            ))
            .required().prose(8))
        div.fields {
            (field("codebase_reasoning", lang.pick("What the model sees", "模型看到的内容"))
                .choice(modes))
            (planning_model(lang))
        }
    };
    let form =
        form(&Address::of("/plans/new"), &fields, &submit(lang.pick("Write the plan", "生成计划")));
    Ok(around(Section::Plans, lang.pick("New plan", "新建计划"), &form))
}

pub fn planning_model(lang: Language) -> Markup {
    field("model", lang.pick("Model, if not the usual one", "模型（留空为默认）")).line()
}

/// It offers the board's own directory, and suggests those that have been worked in.
fn directory(visit: &Visit) -> Result<Markup> {
    let (lang, service) = (visit.lang, visit.service());
    let here = env::current_dir().ok().and_then(|dir| service.settings.allowed_dir(&dir).ok());
    let projects = service.projects()?;
    let usual = here.as_ref().or(projects.first().map(|project| &project.dir));
    Ok(html! {
        (field("cwd", lang.pick("Project directory", "项目目录"))
            .value(usual.map(|dir| dir.display())).required().suggesting("projects"))
        datalist #projects {
            @for project in projects.iter().take(100) { option value=(project.dir.display()) {} }
        }
    })
}

fn around(section: Section, title: &str, form: &Markup) -> Page {
    Page::new(section, title, html! { div.narrow { h1 { (title) } (form) } })
}

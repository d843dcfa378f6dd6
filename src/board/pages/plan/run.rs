//! How a plan's run stands.

use maud::{Markup, html};

use super::graph::{Node, graph};
use crate::{
    board::{
        address::Address,
        html::{
            parts::{self, badge, card, notice, outside_link, row},
            plain, printed,
        },
        pages::evidence::{self, Verdict, objection},
        words::{self, Label, Tone},
    },
    domain::{evidence::some_of, plan::Readiness, proof::Proof, workplan::Workplan},
    service::view::{PlanRecord, RunFailure, RunView, StepStatus, StepView},
    text::language::Language,
};

pub fn summary(lang: Language, run: &RunView, buttons: Markup) -> Markup {
    let objections = html! {
        (evidence::failed_checks(lang, run.checks.iter().filter(|check| !check.passed())))
        @if let Some(commit) = &run.moved_to {
            (objection(
                lang.pick("The branch has moved since the checks ran", "检查之后分支又有变动"),
                &html! { code { (format!("{commit:.12}")) } },
            ))
        }
        @for given in &run.overrides {
            @let step = given.step.clone().unwrap_or_default();
            (objection(
                lang.pick("Approved in spite of the evidence", "已强制批准"),
                &printed(&format!("{step}: {}", given.reason)),
            ))
        }
    };
    let comparison = run.assessment.as_ref().map(|assessment| &assessment.comparison);
    let verdict = Verdict {
        label: evidence::label_of(run.proof(), run.status.is_under_way()),
        comparison: if run.moved_to.is_none() { comparison } else { None },
        objections,
        advice: html! {
            (words::advice(lang, &run.next)) " "
            @match run.pull_request_url() {
                Some(url) => (outside_link(url)),
                None => code {
                    (plain(&run.branch))
                    @if let Some(tip) = &run.tip { (format!(" @ {tip:.8}")) }
                },
            }
        },
        buttons,
    };
    html! {
        (verdict.show(lang))
        @match &run.failure {
            Some(RunFailure::Job(failure)) => (parts::failure(lang, failure)),
            Some(other) => (notice(
                Tone::Bad,
                lang.pick("The run has failed", "运行失败"),
                &html! { p.message { (printed(&other.message())) } },
            )),
            None => {},
        }
        @if let Some(error) = &run.pull_request_error { (parts::error(lang, error)) }
    }
}

/// The proof of another revision's run says nothing of this one.
pub fn none_yet(lang: Language, record: &PlanRecord, buttons: Markup) -> Markup {
    let revision = record.view.revision();
    let advice = match (revision.readiness(), &revision.draft.workplan) {
        (Readiness::Pending, _) => lang.pick("Wait for the model.", "请等模型写完。"),
        (_, Some(_)) => lang.pick("Read it before you run it.", "运行之前请先读一遍。"),
        (_, None) => lang.pick(
            "It has no steps to run. Edit it, or have it revised.",
            "它还没有可运行的步骤。请编辑它，或让模型修订。",
        ),
    };
    let advice = html! {
        (advice)
        @if let Some(RunView { plan, revision, .. }) = record.latest_run() {
            " "
            a href=(Address::plan(*plan).with("revision", revision)) {
                (say!(
                    lang,
                    "The last run was of revision {revision}.",
                    "上次运行的是第 {revision} 版。",
                ))
            }
        }
    };
    let label = Label::new(Tone::Neutral, "No run of this revision", "此版本没有运行记录");
    Verdict { label, comparison: None, objections: html! {}, advice, buttons }.show(lang)
}

pub fn steps(lang: Language, run: &RunView) -> Markup {
    fn node(step: &StepView) -> Node<'_> {
        let StepView { id, name, depends_on, status, task, .. } = step;
        Node { id, name, depends_on, state: (*status).into(), task: *task }
    }
    let body = html! {
        (graph(lang, &Vec::from_iter(run.steps.iter().map(node))))
        @if run.steps.iter().any(|step| step.task.is_some()) {
            ul.rows { @for step in &run.steps { (step_row(lang, step)) } }
        }
        p #run-usage .muted { (parts::usage(lang, run.usage)) }
    };
    let comparison = run.assessment.as_ref().map(|assessment| &assessment.comparison);
    html! {
        (card("steps", lang.pick("Steps", "步骤"), &body))
        @if !run.checks.is_empty() { (evidence::details(lang, &run.checks, comparison, &html! {})) }
    }
}

/// For a plan that has not been run as it now is.
pub fn planned_steps(lang: Language, workplan: &Workplan) -> Markup {
    let state = StepStatus::Pending.into();
    let nodes = workplan.steps.iter().map(|step| Node {
        id: &step.id,
        name: step.name(),
        depends_on: &step.depends_on,
        state,
        task: None,
    });
    card("steps", lang.pick("Steps", "步骤"), &graph(lang, &Vec::from_iter(nodes)))
}

fn step_row(lang: Language, step: &StepView) -> Markup {
    let Some(task) = step.task else { return html! {} };
    let state = Label::from(step.status);
    let details = html! {
        span.dotted.(state.tone) { (state.words(lang)) }
        @if step.is_kept { span { (lang.pick("kept from an earlier run", "沿用自之前的运行")) } }
        // It begins with the status, which the row already has.
        @if let Some((_, doing)) = step.activity.as_ref().and_then(|it| it.split_once(", ")) {
            span { (plain(doing)) }
        }
        @for doubt in &step.doubts { span { (Label::from(doubt.kind).words(lang)) } }
        @if !step.conflicts.is_empty() {
            span { (lang.pick("Conflicts in ", "冲突的文件：")) (plain(some_of(&step.conflicts))) }
        }
    };
    let aside =
        html! { @if step.activity.is_none() { (badge(lang, step.proof.unwrap_or(Proof::None))) } };
    row(&format!("step-{task}"), &Address::task(task), &step.name, &details, &aside)
}

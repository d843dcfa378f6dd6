//! What can be done to a plan, and to its run.

use maud::{Markup, html};

use crate::{
    board::{
        address::Address,
        html::controls::{Action, field, hidden},
        pages::new::{planning_model, worker_fields},
        visit::Visit,
    },
    domain::plan::{self, Readiness},
    id::JobId,
    service::view::{NextAction, PlanRecord, RunStatus, RunView},
    text::language::Language,
};

pub fn all(visit: &Visit, record: &PlanRecord) -> Markup {
    let (view, run) = (&record.view, record.latest_run());
    let (lang, plan) = (visit.lang, Address::plan(view.plan.id));
    // It is the text that the reader has before them that is run, or none.
    let standing = plan::current(&view.revisions).filter(|it| it.number == view.revision().number);
    let runnable = standing.filter(|it| it.draft.workplan.is_some()).map(|it| it.number);
    let is_under_way = run.is_some_and(|run| run.status.is_under_way());
    let finished = record
        .run_of_revision()
        .filter(|run| run.status == RunStatus::Succeeded && !run.is_revised);
    html! {
        @if let Some(step) = run.and_then(waiting_step) {
            a #to-step .button.primary href=(Address::task(step)) {
                (lang.pick("Go to the step that waits", "前往等待中的步骤"))
            }
        }
        @if is_under_way {
            (cancel(lang, &plan))
        } @else if let Some(finished) = finished {
            (pull_request(lang, &plan, finished))
            (judge(lang, &plan, finished))
        } @else if let Some(revision) = runnable {
            (start(visit, &plan, revision, run))
            @if run.is_some_and(|run| run.status != RunStatus::Cancelled && !run.is_revised) {
                (cancel(lang, &plan))
            }
        }
        @if view.revisions.last().is_some_and(|last| last.readiness() != Readiness::Pending) {
            a #edit .button href=(plan.join("edit")) { (lang.pick("Edit", "编辑")) }
            (revise(lang, &plan))
        }
    }
}

fn waiting_step(run: &RunView) -> Option<JobId> {
    match &run.next {
        NextAction::ReviewSteps { tasks, .. } | NextAction::FixSteps { tasks, .. } => {
            tasks.first().copied()
        }
        _ => None,
    }
}

fn start(visit: &Visit, plan: &Address, revision: u32, earlier: Option<&RunView>) -> Markup {
    let lang = visit.lang;
    let gates = [
        ("", lang.pick("As before, or else its checks", "沿用之前的设置，默认为检查通过")),
        ("checks", lang.pick("Its checks", "检查通过")),
        ("review", lang.pick("Your review", "经你评审")),
    ];
    let needs_option = earlier.is_some_and(|run| {
        matches!(run.next, NextAction::RaiseCapOfRun(_) | NextAction::AllowOldFailures(_))
    });
    let fields = html! {
        (hidden("revision", revision))
        p { (lang.pick(
            "Each step runs in a worktree, and is committed to the run's branch. Its checks are \
             shell commands, so read them first.",
            "每个步骤在各自的工作树中运行，并提交到本次运行的分支。步骤的检查是 shell 命令，\
             请先读一遍。",
        )) }
        (field("gate", lang.pick("What passes a step", "步骤的通过条件")).choice(gates))
        details open[needs_option] {
            summary { (lang.pick("Worker and limits", "执行者与限制")) }
            (worker_fields(visit))
            (field(
                "allowOldFailures",
                lang.pick("Accept tests that failed before too", "允许原先就失败的测试"),
            ).switch())
        }
    };
    let resumes = earlier.is_some_and(|run| !run.is_revised);
    let waits_for_steps = earlier.and_then(waiting_step).is_some();
    let words = if resumes {
        lang.pick("Resume the run", "恢复运行")
    } else {
        lang.pick("Run the plan", "运行计划")
    };
    // A dialog that is open goes with its revision, and does not come to stand for the next.
    let id = &format!("run-{revision}");
    Action { id, words, address: plan.join("run"), is_primary: !waits_for_steps }
        .after_asking(lang, &fields)
}

fn cancel(lang: Language, plan: &Address) -> Markup {
    let fields = html! {
        (hidden("action", "cancel"))
        p {
            (lang.pick(
                "This stops the run and its steps. Their work is kept.",
                "这会停止运行及其各个步骤，已做的工作仍然保留。",
            ))
        }
    };
    let words = lang.pick("Cancel the run", "取消运行");
    Action { id: "cancel", words, address: plan.join("run"), is_primary: false }
        .after_asking(lang, &fields)
}

fn pull_request(lang: Language, plan: &Address, run: &RunView) -> Markup {
    if !matches!(run.next, NextAction::JudgeOrMerge { .. } | NextAction::CheckMovedBranch(_)) {
        return html! {};
    }
    let fields = html! {
        (hidden("action", "pull_request"))
        p { (lang.pick(
            "This pushes the branch, with any unpushed commits of yours that it lies on, and \
             opens a pull request.",
            "这会推送该分支（连同它所基于的、你尚未推送的提交）并发起拉取请求。",
        )) }
    };
    let words = lang.pick("Open a pull request", "发起拉取请求");
    Action { id: "pull-request", words, address: plan.join("run"), is_primary: true }
        .after_asking(lang, &fields)
}

fn judge(lang: Language, plan: &Address, run: &RunView) -> Markup {
    let (Some(base), Some(tip)) = (&run.base, &run.tip) else { return html! {} };
    let head = format!("{:.12}", run.moved_to.as_ref().unwrap_or(tip));
    let fields = html! {
        (hidden("base_ref", format!("{:.12}", base.as_str())))
        (hidden("head_ref", head))
        p {
            (lang.pick(
                "A model compares the branch with the plan.",
                "由模型对照计划审阅这个分支。",
            ))
        }
        (planning_model(lang))
    };
    let words = lang.pick("Judge the branch", "评判分支");
    Action { id: "judge", words, address: plan.join("judge"), is_primary: false }
        .after_asking(lang, &fields)
}

fn revise(lang: Language, plan: &Address) -> Markup {
    let instructions =
        field("revision_instructions", lang.pick("What should change", "需要怎样修改"));
    let fields = html! { (instructions.required().prose(4)) (planning_model(lang)) };
    let words = lang.pick("Have it revised", "让模型修订");
    Action { id: "revise", words, address: plan.join("revise"), is_primary: false }
        .after_asking(lang, &fields)
}

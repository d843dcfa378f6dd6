//! Hints and next actions for a person, in commands and flags.

use super::NAME;
use crate::{
    domain::proof::names,
    error::Hint,
    id::JobId,
    reply::Wording,
    service::{
        request::Scope,
        view::{NextAction, Stopped},
    },
};

pub struct TerminalWords;

impl Wording for TerminalWords {
    fn hint(&self, hint: &Hint) -> String {
        match hint {
            Hint::Text(text) => text.clone(),
            Hint::ListTasks => "See `list`, and check that WB_STATE_DIR has not changed.".into(),
            Hint::WaitForTask(task) => {
                format!(
                    "Wait for it with `logs -f {0}`, or stop it with `cancel {0}`.",
                    short(*task)
                )
            }
            Hint::WaitOrQueue => {
                "Wait for it or cancel it. A new task can also wait its turn, with --queue.".into()
            }
            Hint::InitOrWorkInPlace => "Run `git init` there, or omit --worktree.".into(),
            Hint::GiveFeedback => {
                "Say with --finding or --feedback what the worker has to change.".into()
            }
            Hint::GiveChecks => "Give one with --check.".into(),
            Hint::RequestChangesFirst(task) => format!("Run `{}` first.", request_changes(*task)),
            Hint::RequestChangesOrOverride => {
                "Request changes, or approve with --override REASON.".into()
            }
            Hint::AskForWorktree => "Add --worktree, or omit it.".into(),
            Hint::RestoreOrOverride => "Put it back, or approve with --override REASON.".into(),
            Hint::ContinueOrOverride(task) => {
                format!(
                    "Let the worker finish with `continue {}`, or add --override REASON.",
                    short(*task)
                )
            }
            Hint::CheckOrOverride(task) => {
                format!("Run `check {}`, or approve with --override REASON.", short(*task))
            }
            Hint::CheckOrDrop(task) => {
                format!("Run `check {}`. If it is wrong, continue with --drop-check.", short(*task))
            }
            Hint::AllowRound { task, rounds } => {
                format!(
                    "Allow another with `{}`, or start a new task.",
                    allow_round(*task, *rounds)
                )
            }
            Hint::ApproveFirst(task) => format!("Run `{}` first.", approve(*task)),
            Hint::RaiseMaxTurns => {
                "The work so far is kept. Continue with a higher --max-turns.".into()
            }
            Hint::SendAsFeedback(task) => format!(
                "Once it has ended, run `{}` and continue; after a failure, `continue {} TEXT`.",
                request_changes(*task),
                short(*task)
            ),
            Hint::RaiseCap => "The work so far is kept. Continue with a higher --max-tokens or \
                --max-cost-usd; they count from the start."
                .into(),
            Hint::WaitForQuota => "The account is rate-limited or out of credit. Wait or top up, \
                continue with --wait-for-quota SECONDS, or continue with another model."
                .into(),
            Hint::RaiseStallLimit => "Check the worker's network and model, then continue.".into(),
            Hint::UseFreshSession => {
                "Continue with --fresh-session: the files are kept, and a new session gets the \
                 whole brief."
                    .into()
            }
            Hint::ReadWorkerOutput => {
                "Read the output with `logs --raw`, then continue the task.".into()
            }
            Hint::ListPlans => "See `plan list`.".into(),
            Hint::WaitForPlan(plan) => format!("See how it stands with `plan show {plan}`."),
            Hint::WaitOrRevisePlan(plan) => {
                format!(
                    "See `plan show {plan}`. `plan edit` or `plan revise` turns plain text into \
                     steps."
                )
            }
            Hint::JudgeTaskInstead => "Give --task to judge a task's diff instead.".into(),
            Hint::CommitOrOverride => {
                "Nothing was changed. If it needs edits of yours, commit them and try again. Else \
                 request changes, or approve it again with --override REASON."
                    .into()
            }
            Hint::ReadDiffAgain => hint.to_string(),
            Hint::FinishRun(plan) => {
                format!(
                    "See `plan status {plan}`. Once it has succeeded, run `plan run {plan} --pr`."
                )
            }
            Hint::ReviseStep(plan) => format!(
                "Change that step, or add one, with `plan edit {plan}`, then `plan run {plan}`. \
                 The other steps are kept."
            ),
            Hint::StartRun(plan) => format!("Start one with `plan run {plan}`."),
        }
    }

    fn next(&self, action: &NextAction) -> String {
        let commands: Vec<String> =
            commands(action).iter().map(|line| format!("`{line}`")).collect();
        if commands.is_empty() {
            return format!("{}.", advice(action));
        }
        format!("{}: {}.", advice(action), commands.join(", then "))
    }
}

/// What to do, without a full stop.
pub fn advice(action: &NextAction) -> String {
    let advice = match action {
        NextAction::WaitForTask(_) | NextAction::WaitForRun(_) => "Wait for it to end",
        NextAction::FollowTask(_) => "This round is over; see the next",
        NextAction::Review { doubts, .. } if !doubts.is_empty() => {
            &format!("Approve only if the request called for what is doubted ({})", names(doubts))
        }
        NextAction::DecideOnOldFailures(_) => {
            "The only failing tests also failed before. Request changes if they were to be fixed, \
             or else approve with --override"
        }
        NextAction::AnswerQuestion(_) => "The worker asks a question; answer it as feedback",
        NextAction::WaitForHolder { holder, .. } => &format!(
            "It starts once task {} has its worker's quota back, or is cancelled",
            short(*holder)
        ),
        NextAction::WaitForQuota(_) => "The worker waits on its provider's limit, and then goes on",
        NextAction::ContinueWithHigherCap(_) => {
            "The files are kept; add a higher --max-tokens or --max-cost-usd"
        }
        NextAction::RaiseCapOfRun(_) => {
            "The run has reached its cap. Add a higher --max-tokens or --max-cost-usd; the work is \
             kept"
        }
        NextAction::WaitForCheck(_) => "Wait for the checks to end",
        NextAction::Review { .. } => "Read the diff, verify each criterion, and review it",
        NextAction::RequestChanges(_) => "The evidence is against the work; request changes",
        NextAction::InstallProgram(_) => {
            "Install the program that the warning names, then check again"
        }
        NextAction::SendFeedback(_) => "Send your feedback to the worker",
        NextAction::FixAndContinue(_) => "Follow the failure's hint, and continue",
        NextAction::ContinueWithMoreTime(_) => "The files are kept; continue with more time",
        NextAction::ContinueIfWanted(Stopped::Worker(_)) => {
            "The files are kept; continue if the work should go on"
        }
        NextAction::ContinueIfWanted(Stopped::Checks(_)) => {
            "The worker had finished, and only its checks were stopped"
        }
        NextAction::Apply(_) => {
            "Put the work into the checkout; `commit` or `pull-request` puts it on a branch instead"
        }
        NextAction::WaitForDelivery(_) => "Wait for the delivery to end",
        NextAction::Discard(_) => "The work is in the checkout, uncommitted; remove the worktree",
        NextAction::SaveAndDiscard(_) => {
            "Copy what you want of the files that were left out, then remove the worktree"
        }
        NextAction::FollowRun(_) => "The run commits this step",
        NextAction::StepCommitted(_) => "This step is on its run's branch",
        NextAction::RunStepAgain(_) => "Have this step done anew",
        NextAction::RestartStep { .. } => {
            "This work cannot reach the branch; have the step done anew"
        }
        NextAction::DiscardOldStep(_) => "No run needs this step any more; remove its worktree",
        NextAction::OpenPullRequest { branch, .. } => {
            &format!("The work is on {branch}; merge it, or open a pull request")
        }
        NextAction::ReportPullRequest(_) => "The work has its pull request",
        NextAction::ReportApproved => "The work is approved",
        NextAction::AllowRound { .. } => "No review rounds are left, unless you allow another",
        NextAction::CheckFindings(_) => "The check of a finding has not run on these files",
        NextAction::ReportUnresolved => "No review rounds are left",
        NextAction::StartAnew => "This chain is closed",
        NextAction::Upgrade => "A later version has acted on this task; upgrade to go on with it",
        NextAction::ReviewSteps { .. } => "Review the steps that need it",
        NextAction::FixSteps { plan, .. } => {
            &format!("See to the steps that did not pass, or fix the plan with `plan edit {plan}`")
        }
        NextAction::FixBranch(plan) => &format!(
            "The finished branch fails. Add a step with `plan edit {plan}`, commit a fix to the \
             branch, give another --check, or --cancel to have the checks repeated; then resume"
        ),
        NextAction::AllowOldFailures(_) => {
            "Only tests fail that failed before the run. Allow that, unless the plan was to fix \
             them"
        }
        NextAction::ResumeRun(_) => "Resume the run; passed steps are kept",
        NextAction::RunRevision(_) => "The plan has been revised since; unchanged steps are kept",
        NextAction::JudgeOrMerge { has_uncommitted_work: true, .. } => {
            "The branch begins with your uncommitted work, so commit that before you merge. A pull \
             request leaves it out"
        }
        NextAction::JudgeOrMerge { plan, .. } => {
            &format!("Merge the branch, or open a pull request with `plan run {plan} --pr`")
        }
        NextAction::CheckMovedBranch(_) => {
            "The branch has moved since these checks. A pull request checks it again first"
        }
        NextAction::ReportBranchGone => "The branch has been merged or deleted",
        NextAction::ReadJudgement(_) => "Read it",
    };
    advice.into()
}

/// Whether the commands alone would leave out why, or what has to be done first.
pub fn needs_advice(action: &NextAction) -> bool {
    use NextAction::*;
    match action {
        Review { doubts, .. } => !doubts.is_empty(),
        WaitForTask(_)
        | WaitForDelivery(_)
        | WaitForCheck(_)
        | WaitForRun(_)
        | FollowTask(_)
        | RequestChanges(_)
        | SendFeedback(_)
        | FixAndContinue(_)
        | ContinueWithMoreTime(_)
        | ContinueIfWanted(Stopped::Worker(_))
        | FollowRun(_)
        | ReviewSteps { .. }
        | ResumeRun(_)
        | ReadJudgement(_) => false,
        _ => true,
    }
}

/// The command lines that do it, in order.
pub fn commands(action: &NextAction) -> Vec<String> {
    let ours = |arguments: String| format!("{NAME} {arguments}");
    let lines = match action {
        NextAction::WaitForTask(task)
        | NextAction::WaitForQuota(task)
        | NextAction::WaitForHolder { task, .. } => {
            vec![format!("logs -f {}", short(*task))]
        }
        NextAction::FollowTask(task) | NextAction::WaitForDelivery(task) => {
            vec![format!("show {}", short(*task))]
        }
        NextAction::Review { task, scope, .. } => {
            let scope = match scope {
                Scope::Round => "",
                Scope::Total => " --total",
                Scope::Delivery => " --delivery",
                Scope::SinceReview => " --since-review",
            };
            vec![format!("diff {}{scope}", short(*task)), approve(*task)]
        }
        NextAction::AllowRound { task, rounds } => vec![allow_round(*task, *rounds)],
        NextAction::InstallProgram(task)
        | NextAction::WaitForCheck(task)
        | NextAction::ContinueIfWanted(Stopped::Checks(task))
        | NextAction::CheckFindings(task) => {
            vec![format!("check {}", short(*task))]
        }
        NextAction::RequestChanges(task)
        | NextAction::AnswerQuestion(task)
        | NextAction::DecideOnOldFailures(task) => {
            vec![request_changes(*task)]
        }
        NextAction::SendFeedback(task)
        | NextAction::FixAndContinue(task)
        | NextAction::ContinueWithHigherCap(task)
        | NextAction::ContinueIfWanted(Stopped::Worker(task)) => {
            vec![format!("continue {}", short(*task))]
        }
        NextAction::ContinueWithMoreTime(task) => {
            vec![format!("continue {} --timeout SECONDS", short(*task))]
        }
        NextAction::Apply(task) => vec![format!("deliver {} apply", short(*task))],
        NextAction::OpenPullRequest { task, .. } => {
            vec![format!("deliver {} pull-request", short(*task))]
        }
        NextAction::RestartStep { plan, task } => {
            vec![format!("deliver {} discard", short(*task)), format!("plan run {plan}")]
        }
        NextAction::StepCommitted(plan) => vec![format!("plan status {plan}")],
        NextAction::AllowOldFailures(plan) => vec![format!("plan run {plan} --allow-old-failures")],
        NextAction::Discard(task)
        | NextAction::SaveAndDiscard(task)
        | NextAction::DiscardOldStep(task) => {
            vec![format!("deliver {} discard", short(*task))]
        }
        NextAction::FollowRun(plan)
        | NextAction::WaitForRun(plan)
        | NextAction::FixBranch(plan)
        | NextAction::RaiseCapOfRun(plan)
        | NextAction::RunStepAgain(plan)
        | NextAction::RunRevision(plan)
        | NextAction::ResumeRun(plan) => {
            vec![format!("plan run {plan}")]
        }
        NextAction::ReviewSteps { plan, tasks } | NextAction::FixSteps { plan, tasks } => {
            let shows = tasks.iter().map(|task| format!("show {}", short(*task)));
            shows.chain([format!("plan run {plan}")]).collect()
        }
        NextAction::JudgeOrMerge { plan, branch, has_uncommitted_work, is_judged } => {
            let judge = (!is_judged).then(|| ours(format!("plan judge {plan} --head {branch}")));
            let finish = if *has_uncommitted_work {
                ours(format!("plan run {plan} --pr"))
            } else {
                format!("git merge {branch}")
            };
            return judge.into_iter().chain([finish]).collect();
        }
        NextAction::CheckMovedBranch(plan) => vec![format!("plan run {plan} --pr")],
        NextAction::ReadJudgement(number) => vec![format!("plan show {number}")],
        NextAction::ReportApproved
        | NextAction::ReportPullRequest(_)
        | NextAction::ReportBranchGone
        | NextAction::ReportUnresolved
        | NextAction::StartAnew
        | NextAction::Upgrade => Vec::new(),
    };
    lines.into_iter().map(ours).collect()
}

fn approve(task: JobId) -> String {
    format!("review {} approve -e \"what you checked\"", short(task))
}

fn allow_round(task: JobId, rounds: u32) -> String {
    format!("continue {} --max-review-rounds {rounds}", short(task))
}

fn request_changes(task: JobId) -> String {
    format!("review {} request-changes -e EVIDENCE -f FEEDBACK", short(task))
}

/// As much of an id as a person needs to type.
pub fn short(id: JobId) -> String {
    id.prefix(8)
}

/// What a person knows a field of a request as.
pub fn argument(field: &str) -> String {
    let name = match field {
        "task_id" | "issue_number" => "ID",
        "prompt" => "PROMPT",
        "message" => "MESSAGE",
        "title" => "TITLE",
        "detailed_description" => "DESCRIPTION",
        "revision_instructions" => "INSTRUCTIONS",
        "path" => "PATH",
        "acceptance_criteria" => "--criteria",
        "checks" => "--check",
        "drop_checks" => "--drop-check",
        "findings" => "--finding",
        "protected_paths" => "--protect",
        "timeout_seconds" => "--timeout",
        "base_ref" => "--base",
        "head_ref" => "--head",
        "pr_url" => "--pr",
        other => return format!("--{}", other.replace('_', "-")),
    };
    name.into()
}

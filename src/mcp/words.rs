//! Hints and next actions for a host, in tools and arguments.

use crate::{
    domain::proof::names,
    error::Hint,
    reply::Wording,
    service::{
        request::Scope,
        view::{NextAction, Stopped},
    },
};

pub struct HostWords;

impl Wording for HostWords {
    fn hint(&self, hint: &Hint) -> String {
        let sentence = match hint {
            Hint::Text(text) => text,
            Hint::ListTasks => {
                "List the tasks with workbuddy_status, and check that WB_STATE_DIR has not changed."
            }
            Hint::WaitForTask(_) => {
                "Wait for it with workbuddy_status, or stop it with workbuddy_cancel."
            }
            Hint::WaitOrQueue => {
                "Wait for it or cancel it. A new task can also wait its turn, with `queue: true`."
            }
            Hint::InitOrWorkInPlace => "Run `git init` there, or omit `isolation`.",
            Hint::GiveFeedback => "Say in `findings` or `feedback` what the worker has to change.",
            Hint::GiveChecks => "Give some in `checks`.",
            Hint::RequestChangesFirst(_) => {
                "Call workbuddy_review with verdict `request_changes` and feedback first."
            }
            Hint::RequestChangesOrOverride => {
                "Request changes, or approve with a reason in `override`."
            }
            Hint::AskForWorktree => "Add `isolation: \"worktree\"`, or omit it.",
            Hint::RestoreOrOverride => "Put it back, or approve with a reason in `override`.",
            Hint::ContinueOrOverride(_) => {
                "Let the worker finish with workbuddy_continue, or give a reason in `override`."
            }
            Hint::CheckOrOverride(_) => {
                "Call workbuddy_check, or approve with a reason in `override`."
            }
            Hint::CheckOrDrop(_) => {
                "Run it with workbuddy_check. If it is wrong, continue with it in `dropChecks`."
            }
            Hint::AllowRound { rounds, .. } => &format!(
                "Tell the user what is still wrong, or allow another with `maxReviewRounds` \
                 {rounds}."
            ),
            Hint::ApproveFirst(_) => "Approve it with workbuddy_review first.",
            Hint::RaiseMaxTurns => "The work so far is kept. Continue with a higher `maxTurns`.",
            Hint::SendAsFeedback(_) => {
                "Once the task has ended, give it as `feedback` with workbuddy_review and \
                 continue; after a failure, as `prompt` with workbuddy_continue."
            }
            Hint::RaiseCap => {
                "The work so far is kept. If the user agrees, continue with a higher `maxTokens` \
                 or `maxCostUsd`; they count from the start."
            }
            Hint::WaitForQuota => {
                "The account is rate-limited or out of credit. Wait or top up, continue with \
                 `waitForQuota`, or continue with another model."
            }
            Hint::RaiseStallLimit => {
                "Check the worker's network and model, then continue. \
                 A slow model needs a higher `stallSeconds`."
            }
            Hint::UseFreshSession => {
                "Continue with `freshSession`: the files are kept, and a new session gets the \
                 whole brief."
            }
            Hint::ReadWorkerOutput => {
                "Read the output with workbuddy_inspect (view `log`), then continue the task."
            }
            Hint::ListPlans => "Use the `issue_number` that create_workplan returned.",
            Hint::WaitForPlan(_) => "Wait for it with get_workplan and wait_seconds 25.",
            Hint::WaitOrRevisePlan(_) => {
                "Wait for it with get_workplan, or have revise_workplan turn its text into steps."
            }
            Hint::JudgeTaskInstead => "Give `task_id` to judge a task's diff instead.",
            Hint::CommitOrOverride => {
                "Nothing was changed. If it needs the user's edits, have them committed and try \
                 again. Else request changes, or approve it again with a reason in `override`."
            }
            Hint::ReadDiffAgain => &hint.to_string(),
            Hint::FinishRun(_) => {
                "See the run through with run_workplan. Once it has succeeded, its action \
                 `pull_request` opens one."
            }
            Hint::ReviseStep(_) => {
                "Change that step, or add one, with revise_workplan, then call run_workplan. The \
                 other steps are kept."
            }
            Hint::StartRun(_) => "Start one with the action `run`.",
        };
        sentence.into()
    }

    fn next(&self, action: &NextAction) -> String {
        let sentence = match action {
            NextAction::WaitForTask(_) => {
                "Call workbuddy_status with waitSeconds 25 until the task ends."
            }
            NextAction::WaitForQuota(_) => {
                "The worker waits on its provider's limit, and goes on by itself. If that will be \
                 long, tell the user instead of polling; workbuddy_cancel stops it."
            }
            NextAction::WaitForHolder { .. } => {
                "It starts once task `heldBy` has its worker's quota back. Wait, or cancel one of \
                 the two and use another worker."
            }
            NextAction::FollowTask(next) => &format!("This round is over; follow task {next}."),
            NextAction::Review { doubts, scope, .. } if !doubts.is_empty() => &format!(
                "There are doubts: {}. Read `doubts`, and the diff with workbuddy_inspect{}; \
                 approve with workbuddy_review only if the request called for each.",
                names(doubts),
                if *scope == Scope::Delivery { ", scope `delivery`" } else { "" },
            ),
            NextAction::AnswerQuestion(_) => {
                "The worker changed nothing, and asks a question in `result`; answer it in \
                 `feedback` with workbuddy_review and request_changes, then continue."
            }
            NextAction::DecideOnOldFailures(_) => {
                "Only `tests.stillFailing` fail, as they did before. If the task was to fix them, \
                 request changes with workbuddy_review; if not, read the diff and approve with \
                 `override`."
            }
            NextAction::WaitForCheck(_) => {
                "Call workbuddy_status with waitSeconds 25 until `checking` is gone."
            }
            NextAction::Review { scope: Scope::Delivery, .. } => {
                "More than the worker's diff would be delivered. Read it with workbuddy_inspect, \
                 scope `delivery`, verify each criterion yourself, then call workbuddy_review."
            }
            NextAction::Review { scope: Scope::SinceReview, .. } => {
                "Read what changed with workbuddy_inspect, scope `since_review`, verify it \
                 yourself, then call workbuddy_review, with the findings that are fixed in \
                 `resolve`."
            }
            NextAction::Review { .. } => {
                "Read the diff with workbuddy_inspect, verify each criterion yourself, then call \
                 workbuddy_review."
            }
            NextAction::RequestChanges(_) => {
                "The work is not acceptable by `checks` or `protectedChanges`; request changes \
                 with workbuddy_review."
            }
            NextAction::InstallProgram(_) => {
                "The checks could not run, which says nothing of the work; tell the user what \
                 `warnings` names, and once it is installed, call workbuddy_check."
            }
            NextAction::SendFeedback(_) => {
                "Call workbuddy_continue to send your feedback to the worker."
            }
            NextAction::FixAndContinue(_) => {
                "Follow `failure.hint`; workbuddy_continue then spends no review round."
            }
            NextAction::ContinueWithMoreTime(_) => {
                "The files are kept; call workbuddy_continue with a higher timeoutSeconds."
            }
            NextAction::ContinueWithHigherCap(_) => {
                "The files are kept; if the user agrees, call workbuddy_continue with a higher \
                 maxTokens or maxCostUsd."
            }
            NextAction::ContinueIfWanted(Stopped::Checks(_)) => {
                "The worker had finished, and only its checks were stopped; call workbuddy_check \
                 if the work is still wanted."
            }
            NextAction::ContinueIfWanted(Stopped::Worker(_)) => {
                "The files are kept; call workbuddy_continue if the work should go on."
            }
            NextAction::Apply(_) => {
                "Put the work into the checkout with workbuddy_deliver, action `apply`, or on a \
                 branch with `commit`."
            }
            NextAction::WaitForDelivery(_) => {
                "Call workbuddy_status with waitSeconds 25 until `delivering` is gone."
            }
            NextAction::Discard(_) => {
                "The work is in the checkout, uncommitted; discard the worktree with \
                 workbuddy_deliver."
            }
            NextAction::SaveAndDiscard(_) => {
                "The approved work is in the checkout, but `delivered.leftOut` is only in the \
                 worktree; tell the user before you discard that."
            }
            NextAction::FollowRun(_) => "The run commits this step; follow it with run_workplan.",
            NextAction::StepCommitted(_) => {
                "This step is on its run's branch; follow the run with run_workplan."
            }
            NextAction::RunStepAgain(_) => "Call run_workplan to have this step done anew.",
            NextAction::RestartStep { .. } => {
                "This work cannot reach the branch; discard it with workbuddy_deliver, then call \
                 run_workplan to have the step done anew."
            }
            NextAction::DiscardOldStep(_) => {
                "No run needs this step any more; discard its worktree with workbuddy_deliver."
            }
            NextAction::OpenPullRequest { .. } => {
                "The work is on `branch`, with no pull request; if the user wants one, \
                 call workbuddy_deliver with action `pull_request`."
            }
            NextAction::ReportPullRequest(_) => "The pull request is at `pr_url`; tell the user.",
            NextAction::ReportApproved => "The work is approved; report it to the user.",
            NextAction::AllowRound { rounds, .. } => &format!(
                "No review rounds are left; tell the user what is still wrong, or allow another \
                 with workbuddy_continue and maxReviewRounds {rounds}."
            ),
            NextAction::ReportUnresolved => {
                "No review rounds are left; tell the user what is still wrong."
            }
            NextAction::CheckFindings(_) => {
                "The check of a finding has not run on these files; call workbuddy_check."
            }
            NextAction::StartAnew => "This chain is closed; start a new task for more work.",
            NextAction::Upgrade => {
                "A later version has acted on this task; have the user restart this server."
            }
            NextAction::WaitForRun(_) => {
                "Call run_workplan with action `status` and wait_seconds 25."
            }
            NextAction::ReviewSteps { .. } => {
                "Review the steps that need it with workbuddy_review, then call run_workplan again."
            }
            NextAction::FixSteps { .. } => {
                "Follow each failed step's `next`, or fix the plan with revise_workplan; then call \
                 run_workplan again."
            }
            NextAction::FixBranch(_) => {
                "The finished branch fails. Add a step with revise_workplan, commit a fix to the \
                 branch, give other `checks`, or cancel to have them repeated; then run it again."
            }
            NextAction::AllowOldFailures(_) => {
                "Only tests fail that failed before the run. Unless the plan was to fix them, call \
                 run_workplan with allow_old_failures."
            }
            NextAction::RunRevision(_) => {
                "The plan has been revised since; call run_workplan to run that. Unchanged steps \
                 are kept."
            }
            NextAction::RaiseCapOfRun(_) => {
                "The run has reached its cap. If the user agrees, call run_workplan with a higher \
                 max_tokens or max_cost_usd; the work is kept."
            }
            NextAction::ResumeRun(_) => "Call run_workplan again to resume; passed steps are kept.",
            NextAction::JudgeOrMerge { has_uncommitted_work: true, .. } => {
                "Judge the branch with judge_workplan and head_ref. Its first commit is the user's \
                 uncommitted work, which they must commit before a merge; the action \
                 `pull_request` leaves that out."
            }
            NextAction::JudgeOrMerge { .. } => {
                "Judge the branch with judge_workplan and head_ref, then merge it, or if the user \
                 wants one, use the action `pull_request`."
            }
            NextAction::CheckMovedBranch(_) => {
                "The branch has moved since `head_commit` was checked; tell the user. The action \
                 `pull_request` checks it again before it pushes."
            }
            NextAction::ReportBranchGone => "The branch has been merged or deleted.",
            NextAction::ReadJudgement(number) => {
                &format!("Read it with get_workplan, issue_number {number}.")
            }
        };
        sentence.into()
    }
}

//! The remedy that comes with an error or a failure.

use std::fmt;

use crate::id::{JobId, PlanId};

/// A remedy that names a tool or a command is a variant, which each face words for its own caller.
/// `Display` words it for nobody in particular: for logs, and for comments on GitHub.
#[derive(Clone, Debug, PartialEq)]
pub enum Hint {
    /// The same for every caller.
    Text(String),

    ListTasks,
    WaitForTask(JobId),
    WaitOrQueue,
    InitOrWorkInPlace,
    AskForWorktree,
    GiveFeedback,
    GiveChecks,
    RequestChangesFirst(JobId),
    RequestChangesOrOverride,
    RestoreOrOverride,
    ContinueOrOverride(JobId),
    CheckOrOverride(JobId),
    CheckOrDrop(JobId),
    AllowRound {
        task: JobId,
        rounds: u32,
    },
    ApproveFirst(JobId),
    CommitOrOverride,
    ReadDiffAgain,

    SendAsFeedback(JobId),
    RaiseMaxTurns,
    RaiseCap,
    WaitForQuota,
    RaiseStallLimit,
    UseFreshSession,
    ReadWorkerOutput,

    ListPlans,
    WaitForPlan(PlanId),
    WaitOrRevisePlan(PlanId),
    JudgeTaskInstead,
    StartRun(PlanId),
    FinishRun(PlanId),
    ReviseStep(PlanId),
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Text(text) => text,
            Self::ListTasks => "List the tasks, and check that WB_STATE_DIR has not changed.",
            Self::WaitForTask(_) => "Wait for it, or cancel it.",
            Self::WaitOrQueue => "Wait for it or cancel it. A new task can also wait its turn.",
            Self::InitOrWorkInPlace => "Run `git init` there, or work without a worktree.",
            Self::AskForWorktree => "Ask for a worktree, or omit it.",
            Self::GiveFeedback => "Say what the worker has to change.",
            Self::GiveChecks => "Give a command to check it by.",
            Self::RequestChangesFirst(_) => "Request changes first.",
            Self::RequestChangesOrOverride => "Request changes, or approve with a reason.",
            Self::RestoreOrOverride => "Put it back, or approve with a reason.",
            Self::ContinueOrOverride(_) => "Let the worker finish, or approve with a reason.",
            Self::CheckOrOverride(_) => "Run the checks again, or approve with a reason.",
            Self::CheckOrDrop(_) => "Run the checks again, or drop that one when you continue.",
            Self::AllowRound { .. } => {
                "Allow another round, or start a new task with a better plan."
            }
            Self::ApproveFirst(_) => "Approve it first.",
            Self::RaiseMaxTurns => "The work so far is kept. Continue with more turns.",
            Self::SendAsFeedback(_) => "Once it has ended, request changes and continue it.",
            Self::RaiseCap => "The work so far is kept. Continue with a higher cap.",
            Self::WaitForQuota => "Wait or top up and then continue, or use another model.",
            Self::RaiseStallLimit => "Check the worker's network and model, then continue.",
            Self::UseFreshSession => "Continue in a new session. The files are kept.",
            Self::ReadWorkerOutput => "Read the worker's output, then continue the task.",
            Self::ListPlans => "List the plans.",
            Self::WaitForPlan(_) => "Wait for the model, then ask again.",
            Self::WaitOrRevisePlan(_) => "Wait for the model, or have it turn the text into steps.",
            Self::JudgeTaskInstead => "Judge a task's diff instead.",
            Self::CommitOrOverride => "Commit the edits that it needs, or approve with a reason.",
            Self::ReadDiffAgain => "Nothing was recorded. Read the diff again.",
            Self::FinishRun(_) => "See the run through first.",
            Self::ReviseStep(_) => "Change that step in the plan, and run the plan again.",
            Self::StartRun(_) => "Run the plan first.",
        })
    }
}

impl From<String> for Hint {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

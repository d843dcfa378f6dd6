//! What to do next, in a sentence beside the buttons that do it.

use crate::{
    service::view::{NextAction, Stopped},
    text::language::Language,
};

pub fn advice(lang: Language, action: &NextAction) -> &'static str {
    use NextAction::*;
    let (english, chinese) = match action {
        WaitForTask(_) => {
            ("The worker has the task. The checks follow.", "任务已交给执行者，随后会运行检查。")
        }
        WaitForQuota(_) => (
            "The worker waits on its provider's limit, and then goes on.",
            "执行者正在等待服务商的限额恢复，之后会继续。",
        ),
        WaitForHolder { .. } => (
            "It starts once another task has this worker's quota back.",
            "另一个任务正在等待同一执行者的额度，之后它才会开始。",
        ),
        WaitForDelivery(_) => ("The delivery is under way.", "正在交付。"),
        WaitForCheck(_) => ("The checks are running again.", "正在重新检查。"),
        FollowTask(_) => (
            "This round is over, and the work has gone on in a later one.",
            "这一轮已经结束，工作在之后的一轮中继续。",
        ),
        Review { doubts, .. } if !doubts.is_empty() => (
            "Approve only if the request called for what is doubted.",
            "只有当疑点正是请求所要求的改动时，才应批准。",
        ),
        Review { .. } => {
            ("Read the changes, and verify each criterion.", "请阅读改动，并逐条核对验收标准。")
        }
        AnswerQuestion(_) => (
            "The worker asks a question. Answer it in your review.",
            "执行者提出了问题，请在评审中回答。",
        ),
        DecideOnOldFailures(_) => (
            "Request changes if those tests were to be fixed, or approve with a reason.",
            "如果这些测试本应修好，请要求修改；否则可附上理由批准。",
        ),
        RequestChanges(_) => {
            ("The evidence is against the work, so request changes.", "验证未通过，请要求修改。")
        }
        InstallProgram(_) => (
            "Install the program that the warning names, then check again.",
            "请安装警告中提到的程序，然后重新检查。",
        ),
        CheckFindings(_) => (
            "The check of a finding has not run on these files.",
            "有问题项的检查尚未在这些文件上运行。",
        ),
        SendFeedback(_) => {
            ("Continue, to send your review to the worker.", "请点“继续”，把评审意见发给执行者。")
        }
        FixAndContinue(_) => {
            ("Remove the cause of the failure, then continue.", "请先排除失败的原因，然后继续。")
        }
        ContinueWithMoreTime(_) => {
            ("The files are kept. Continue with more time.", "文件仍然保留。请延长时限后继续。")
        }
        ContinueWithHigherCap(_) => {
            ("The files are kept. Continue with a higher cap.", "文件仍然保留。请提高上限后继续。")
        }
        ContinueIfWanted(Stopped::Checks(_)) => (
            "The worker had finished, and only its checks were stopped. Check again.",
            "执行者已完成，只是检查被中止了。请重新检查。",
        ),
        ContinueIfWanted(Stopped::Worker(_)) => (
            "The files are kept. Continue if the work should go on.",
            "文件仍然保留。如需接着做，请继续。",
        ),
        Apply(_) => (
            "Put the work into your checkout, or onto a branch.",
            "可以把成果应用到你的本地仓库，或提交到分支。",
        ),
        Discard(_) => (
            "The work is in your checkout, uncommitted. The worktree can go.",
            "成果已在你的本地仓库中，尚未提交。工作树可以移除了。",
        ),
        SaveAndDiscard(_) => (
            "Copy what you want of the files that were left out, then remove the worktree.",
            "请先复制未交付的文件中你需要的部分，再移除工作树。",
        ),
        FollowRun(_) => ("Its run commits this step.", "这一步将由所属的运行来提交。"),
        StepCommitted(_) => ("This step is on its run's branch.", "这一步已在所属运行的分支上。"),
        RunStepAgain(_) => {
            ("Run the plan again to have this step done anew.", "请重新运行计划，重做这一步。")
        }
        RestartStep { .. } => (
            "This work cannot reach the branch. Remove its worktree, and run the plan again.",
            "这份成果无法进入分支。请移除它的工作树，再重新运行计划。",
        ),
        DiscardOldStep(_) => (
            "No run needs this step any more. Its worktree can go.",
            "已没有运行需要这一步，它的工作树可以移除了。",
        ),
        OpenPullRequest { .. } => (
            "The work is on a branch. Merge that, or open a pull request.",
            "成果已在分支上。可以合并，或发起拉取请求。",
        ),
        ReportPullRequest(_) => ("The work has its pull request.", "已发起拉取请求。"),
        ReportApproved => {
            ("The work is approved, and is in your checkout.", "成果已获批准，就在你的本地仓库中。")
        }
        AllowRound { .. } => {
            ("No rounds are left, unless you allow another.", "评审轮次已用完，除非你再增加一轮。")
        }
        ReportUnresolved => (
            "No rounds are left. Start a new task with a better plan.",
            "评审轮次已用完。请改进计划后新建任务。",
        ),
        StartAnew => ("This task is closed.", "这个任务已关闭。"),
        Upgrade => (
            "A later version has acted on this task. Upgrade to go on with it.",
            "更新的版本处理过这个任务，请升级后再继续。",
        ),
        WaitForRun(_) => ("The run is under way.", "正在运行。"),
        ReviewSteps { .. } => ("Review the steps that need it.", "请评审等待中的步骤。"),
        FixSteps { .. } => (
            "See to the steps that did not pass, or edit the plan.",
            "请处理未通过的步骤，或编辑计划。",
        ),
        FixBranch(_) => (
            "The finished branch fails. Add a step or commit a fix, then resume.",
            "完成的分支未通过检查。请增加步骤或提交修复，然后恢复运行。",
        ),
        AllowOldFailures(_) => (
            "Only tests fail that failed before the run. Resume, and allow that if it is right.",
            "失败的只有运行前就失败的测试。如果可以接受，请在恢复运行时允许它们。",
        ),
        ResumeRun(_) => (
            "Resume the run. The steps that have passed are kept.",
            "请恢复运行，已通过的步骤会保留。",
        ),
        RaiseCapOfRun(_) => (
            "The run has reached its cap. Resume it with a higher one.",
            "运行已达用量上限，请提高上限后恢复。",
        ),
        RunRevision(_) => (
            "The plan has changed since. A new run keeps the steps that have not.",
            "计划此后有修改。重新运行会保留未改动的步骤。",
        ),
        JudgeOrMerge { has_uncommitted_work: true, .. } => (
            "The branch begins with your uncommitted work, so commit that before you merge.",
            "分支以你未提交的改动为起点，合并前请先提交它们。",
        ),
        JudgeOrMerge { .. } => {
            ("Merge the branch, or open a pull request.", "可以合并分支，或发起拉取请求。")
        }
        CheckMovedBranch(_) => (
            "The branch has moved since these checks. A pull request checks it again first.",
            "检查之后分支又有变动。发起拉取请求时会先重新检查。",
        ),
        ReportBranchGone => ("The branch has been merged or deleted.", "分支已被合并或删除。"),
        ReadJudgement(_) => ("The judgement is being written.", "正在撰写评判。"),
    };
    lang.pick(english, chinese)
}

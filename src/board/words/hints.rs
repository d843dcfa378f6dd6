//! Remedies, in terms of the board's own buttons and fields.

use crate::{error::Hint, text::language::Language};

pub fn hint(lang: Language, hint: &Hint) -> &str {
    use Hint::*;
    let (english, chinese) = match hint {
        Text(text) => return text,
        ListTasks => ("Look for it in the inbox.", "请到收件箱里查找。"),
        WaitForTask(_) => ("Wait for it, or cancel it.", "请等它结束，或者取消它。"),
        WaitOrQueue => (
            "Wait for it, or use a worktree. A new task can also wait its turn.",
            "请等它结束，或改用工作树。新任务也可以排队等候。",
        ),
        InitOrWorkInPlace => (
            "Run `git init` there, or have it work in place.",
            "请在该目录运行 `git init`，或改为就地修改。",
        ),
        AskForWorktree => ("Have it work in a worktree.", "请改用工作树。"),
        GiveFeedback => {
            ("Comment on a line, or write a summary.", "请对某一行发表评论，或写一段总结。")
        }
        GiveChecks => ("Give a command to check it by.", "请给出用于检查的命令。"),
        RequestChangesFirst(_) => ("Request changes first.", "请先要求修改。"),
        RequestChangesOrOverride => (
            "Request changes, or give a reason to approve it anyway.",
            "请要求修改，或填写强制批准的理由。",
        ),
        RestoreOrOverride => (
            "Put it back, or give a reason to approve it anyway.",
            "请恢复原样，或填写强制批准的理由。",
        ),
        ContinueOrOverride(_) => (
            "Let the worker finish, or give a reason to approve it anyway.",
            "请让执行者继续完成，或填写强制批准的理由。",
        ),
        CheckOrOverride(_) => (
            "Check again, or give a reason to approve it anyway.",
            "请重新检查，或填写强制批准的理由。",
        ),
        CheckOrDrop(_) => (
            "Check again. If that check is wrong, drop it when you continue.",
            "请重新检查。如果那条检查有误，可在继续时去掉它。",
        ),
        AllowRound { .. } => (
            "Allow another round when you continue, or start a new task.",
            "请在继续时增加一轮，或新建任务。",
        ),
        ApproveFirst(_) => ("Approve it first.", "请先批准。"),
        CommitOrOverride => (
            "Commit the edits of yours that it needs, or approve it again with a reason.",
            "请先提交它所依赖的你的改动，或附上理由重新批准。",
        ),
        ReadDiffAgain => (
            "Nothing was recorded. Reload the page and read them; your drafts are kept.",
            "没有记录任何内容。请刷新页面查看，草稿仍然保留。",
        ),
        SendAsFeedback(_) => {
            ("Once it has ended, say it in your review.", "等它结束后，请写在评审意见里。")
        }
        RaiseMaxTurns => (
            "The work is kept. Continue with more turns.",
            "已做的工作仍然保留。请增加回合数后继续。",
        ),
        RaiseCap => (
            "The work is kept. Continue with a higher cap.",
            "已做的工作仍然保留。请提高上限后继续。",
        ),
        WaitForQuota => (
            "Wait or top up, and continue; or use another model.",
            "请等待或充值后继续，或换一个模型。",
        ),
        RaiseStallLimit => (
            "Check the worker's network and model, then continue.",
            "请检查执行者的网络和模型，然后继续。",
        ),
        UseFreshSession => {
            ("Continue in a new session. The files are kept.", "请在新会话中继续，文件仍然保留。")
        }
        ReadWorkerOutput => (
            "Read the worker's log under Output, then continue.",
            "请在“输出”中查看执行者日志，然后继续。",
        ),
        ListPlans => ("Look for it among the plans.", "请到计划列表里查找。"),
        WaitForPlan(_) => ("Wait for the model to finish.", "请等模型写完。"),
        WaitOrRevisePlan(_) => (
            "Edit the plan, or have the model revise it, so that it has steps.",
            "请编辑计划或让模型修订，使它包含步骤。",
        ),
        JudgeTaskInstead => {
            ("Only the branch of a run can be judged here.", "这里只能评判运行所产生的分支。")
        }
        StartRun(_) => ("Run the plan first.", "请先运行计划。"),
        FinishRun(_) => ("See the plan's run through first.", "请先完成该计划的运行。"),
        ReviseStep(_) => (
            "Edit that step in the plan, and run it again. The other steps are kept.",
            "请在计划中修改该步骤后重新运行，其他步骤会保留。",
        ),
    };
    lang.pick(english, chinese)
}

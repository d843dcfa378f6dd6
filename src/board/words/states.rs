//! How tasks, runs and plans stand.

use super::{Label, Tone, labels};
use crate::{
    domain::{
        attention::Reason, delivery::DeliveryAction, finding::FindingStatus, job::Status,
        plan::Readiness, proof::Proof, review::Verdict, workplan::JudgeVerdict,
    },
    service::view::{RunStatus, StepStatus},
};

// That a worker has finished says nothing for its work, so it gets no colour.
labels! {
    Status {
        Queued => (Busy, "Queued", "排队中"),
        Running => (Busy, "Running", "运行中"),
        Succeeded => (Neutral, "Finished", "执行完毕"),
        Failed => (Bad, "Failed", "失败"),
        TimedOut => (Bad, "Timed out", "超时"),
        Cancelled => (Neutral, "Cancelled", "已取消"),
        Interrupted => (Wary, "Interrupted", "已中断"),
    }
}

labels! {
    RunStatus {
        Queued => (Busy, "Queued", "排队中"),
        Running => (Busy, "Running", "运行中"),
        NeedsReview => (Wary, "Needs review", "待评审"),
        Succeeded => (Good, "Succeeded", "已完成"),
        Failed => (Bad, "Failed", "失败"),
        TimedOut => (Bad, "Timed out", "超时"),
        Cancelled => (Neutral, "Cancelled", "已取消"),
        Interrupted => (Wary, "Interrupted", "已中断"),
    }
}

labels! {
    StepStatus {
        Pending => (Neutral, "Not begun", "未开始"),
        Blocked => (Neutral, "Blocked", "受阻"),
        Queued => (Busy, "Queued", "排队中"),
        Running => (Busy, "Running", "运行中"),
        NeedsReview => (Wary, "Needs review", "待评审"),
        Succeeded => (Good, "On the branch", "已提交到分支"),
        Failed => (Bad, "Failed", "失败"),
        TimedOut => (Bad, "Timed out", "超时"),
        Cancelled => (Neutral, "Cancelled", "已取消"),
        Interrupted => (Wary, "Interrupted", "已中断"),
    }
}

labels! {
    Proof {
        Passed => (Good, "Checks passed", "检查通过"),
        Doubtful => (Wary, "Doubtful", "存疑"),
        NoWorse => (Wary, "Only old failures", "仅有旧的失败"),
        Failed => (Bad, "Checks failed", "检查未通过"),
        None => (Neutral, "Not proved", "未经证实"),
    }
}

labels! {
    Reason {
        Question => (Wary, "The worker asks a question", "执行者提出了问题"),
        NoChanges => (Wary, "No file was changed", "没有改动任何文件"),
        ChecksFailed => (Bad, "The evidence is against it", "验证未通过"),
        OldFailures => (Wary, "Tests fail that failed before", "原先失败的测试仍然失败"),
        Doubtful => (Wary, "The checks pass, with doubts", "检查通过，但有疑点"),
        Unchecked => (Wary, "No check vouches for it", "未经任何检查验证"),
        NeedsReview => (Good, "Ready for your review", "等待你评审"),
        Failed => (Bad, "It failed", "运行失败"),
        TimedOut => (Bad, "It ran out of time", "运行超时"),
        Stopped => (Wary, "It was stopped", "运行被中止"),
        ChangesRequested => (Wary, "Your review has not been sent", "评审意见尚未发给执行者"),
        OutOfRounds => (Wary, "No rounds are left", "评审轮次已用完"),
        Undelivered => (Good, "Ready to deliver", "等待交付"),
        DeliveryFailed => (Bad, "Its delivery failed", "交付失败"),
        Revised => (Wary, "The plan has changed since", "计划此后有修改"),
        JudgedAgainst => (Bad, "The judge did not approve it", "评判未予通过"),
    }
}

labels! {
    Verdict {
        Approve => (Good, "Approved", "已批准"),
        RequestChanges => (Wary, "Changes requested", "已要求修改"),
        Unknown => unknown,
    }
}

labels! {
    FindingStatus {
        Open => (Wary, "Open", "待解决"),
        Fixed => (Good, "Fixed", "已修复"),
        Reopened => (Bad, "Reopened", "重新打开"),
        Accepted => (Neutral, "Accepted", "已接受"),
        Unknown => unknown,
    }
}

labels! {
    DeliveryAction {
        Apply => (Good, "Applied", "已应用"),
        Discard => (Neutral, "Worktree removed", "工作树已移除"),
        Revert => (Neutral, "Reverted", "已还原"),
        Undo => (Neutral, "Undone", "已撤销"),
        Commit => (Good, "Committed", "已提交"),
        PullRequest => (Good, "Pull request", "拉取请求"),
        Unknown => unknown,
    }
}

labels! {
    Readiness {
        Pending => (Busy, "Being written", "撰写中"),
        Ready => (Neutral, "Written", "已写好"),
        Failed => (Bad, "Failed", "失败"),
    }
}

labels! {
    JudgeVerdict {
        Approved => (Good, "Approved", "通过"),
        NeedsWork => (Bad, "Needs work", "需要修改"),
        Incomplete => (Wary, "Incomplete", "实现不完整"),
        Unknown => unknown,
    }
}

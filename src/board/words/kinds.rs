//! Headings for doubts, lists of tests, warnings and errors. Their details come in English.

use super::{Label, Tone, labels};
use crate::{
    domain::{
        job::FailureKind,
        proof::{DoubtKind, TestList},
        task::WarningKind,
    },
    error::Code,
};

labels! {
    DoubtKind {
        TestsRemoved => (Wary, "Tests were removed", "有测试被删除"),
        TestsSkipped => (Wary, "Tests were skipped", "有测试被跳过"),
        PassOnlyAsEdited => (Wary, "Tests pass only as edited", "测试改过之后才通过"),
        ExamplesEdited => (Wary, "Tested examples were edited", "被测试的示例有改动"),
        FailuresIgnored => (Wary, "Failures were ignored", "失败被忽略"),
        NoTests => (Wary, "No test ran", "没有运行任何测试"),
        StoppedEarly => (Wary, "The tests stopped early", "测试提前结束"),
        UnreadableReport => (Wary, "A report cannot be read", "测试报告无法读取"),
        Flaky => (Wary, "Tests are flaky", "测试结果不稳定"),
        RunnerAltered => (Wary, "The test runner was altered", "测试的运行方式被改动"),
        DependenciesEdited => (Wary, "Dependencies were edited", "依赖被改动"),
        IgnoredFiles => (Wary, "It may need ignored files", "可能依赖被忽略的文件"),
        OutsideCode => (Wary, "It may use code from elsewhere", "可能用到了别处的代码"),
        NotCompared => (Wary, "The tests were not compared", "测试未能前后对比"),
        Unknown => unknown,
    }
}

labels! {
    TestList {
        Broken => (Bad, "Broken: passing before, failing now", "原先通过，现在失败"),
        Failing => (Bad, "Failing, and new or not compared", "失败，且是新增的或无法对比"),
        StillFailing => (Wary, "Failing as before", "原先失败，现在仍然失败"),
        PassOnlyAsEdited => (
            Wary,
            "Failing with the original tests put back",
            "换回原来的测试就失败",
        ),
        Removed => (Wary, "Removed", "已被删除"),
        NewlySkipped => (Wary, "No longer run", "不再运行"),
        Flaky => (Wary, "Flaky: both failing and passing", "时而失败，时而通过"),
        Fixed => (Good, "Fixed: passing now, failing on the old code", "现在通过，在旧代码上失败"),
        Added => (Neutral, "New", "新增"),
        AddedPassingBefore => (
            Neutral,
            "New, and passing on the old code too",
            "新增，且在旧代码上也通过",
        ),
        Unknown => unknown,
    }
}

labels! {
    WarningKind {
        ToolDenied => (Wary, "A tool was denied", "有工具被拒绝使用"),
        LogTruncated => (Wary, "A log was cut", "日志被截断"),
        LeftoverProcesses => (Wary, "Processes were left running", "有进程未退出"),
        NoChanges => (Wary, "Nothing changed", "没有改动"),
        TestsChanged => (Wary, "Tests were changed", "测试有改动"),
        WroteOutsideCwd => (Wary, "It wrote elsewhere", "写到了目录之外"),
        SnapshotIncomplete => (Wary, "A snapshot is incomplete", "快照不完整"),
        ModelRetired => (Wary, "The model is retired", "模型已停用"),
        Unstructured => (Wary, "The answer is plain text", "回答是纯文本"),
        GithubUnavailable => (Wary, "GitHub is out of step", "GitHub 未同步"),
        LinkLeftOut => (Wary, "A link was left out", "有链接未被纳入"),
        UnmarkedConflict => (Wary, "A conflict has no markers", "有冲突未加标记"),
        IgnoredFiles => (Wary, "Ignored files changed", "被忽略的文件有改动"),
        RepositoryChanged => (Wary, "A repository changed", "仓库有改动"),
        SetupChangedFiles => (Wary, "The setup changed files", "准备命令改动了文件"),
        ChecksChangedFiles => (Wary, "The checks changed files", "检查改动了文件"),
        CheckNotRunnable => (Wary, "A check cannot run", "有检查无法运行"),
        PipeHidesFailure => (Wary, "A pipe may hide a failure", "管道可能掩盖失败"),
        NotCopied => (Wary, "Files were not copied", "有文件未被复制"),
        DependenciesChanged => (Wary, "Dependencies changed", "依赖有改动"),
        ImportsRedirected => (Wary, "Imports were redirected", "导入已被重定向"),
        UsesCheckout => (Wary, "It uses your checkout", "用到了你的本地仓库"),
        StaleBuild => (Wary, "A build may be stale", "构建产物可能过时"),
        StaleDependencies => (Wary, "Dependencies may be stale", "依赖可能过时"),
        PrivateFiles => (Wary, "Private files are involved", "涉及私有文件"),
        HeadMoved => (Wary, "HEAD has moved", "HEAD 已移动"),
        CheckedOtherFiles => (Wary, "The checks saw other files", "检查的文件与差异不符"),
        WorkerLimits => (Wary, "This worker has limits", "此执行者有限制"),
        MessageNotDelivered => (Wary, "A message did not arrive", "有消息未送达"),
        NoLeads => (Wary, "The model gave no leads", "模型未给出线索"),
        ContextReduced => (Wary, "Less code was sent", "发送的代码有所缩减"),
        NotPublished => (Wary, "It is not published", "尚未发布"),
        NotJudged => (Wary, "Some files are not judged", "部分文件未经评判"),
        RunnerLost => (Bad, "The runner was lost", "与运行器的连接已中断"),
        RunnerConflict => (Wary, "Edited here and on the runner", "本机与运行器上的改动冲突"),
        LeftOnRunner => (Wary, "Files are left on the runner", "有文件留在运行器上"),
        RunnerReplaced => (Wary, "It began anew on the runner", "已在运行器上重新开始"),
        Unknown => unknown,
    }
}

labels! {
    FailureKind {
        Auth => (Bad, "Not signed in", "未登录"),
        Quota => (Bad, "Out of quota", "额度已用完"),
        Model => (Bad, "The model is not available", "模型不可用"),
        MaxTurns => (Bad, "Out of turns", "回合数已用完"),
        Stalled => (Bad, "The worker fell silent", "执行者长时间无响应"),
        SessionLost => (Bad, "The session is lost", "会话已丢失"),
        Spawn => (Bad, "It could not start", "无法启动"),
        Crashed => (Bad, "It crashed", "运行崩溃"),
        NoResult => (Bad, "It gave no result", "没有得到结果"),
        WorkerError => (Bad, "The worker failed", "执行者出错"),
        CutOff => (Bad, "The answer was cut off", "回答被截断"),
        Refused => (Bad, "The model refused", "模型拒绝回答"),
        Conflict => (Bad, "There is a conflict", "存在冲突"),
        ChecksFailed => (Bad, "The checks failed", "检查未通过"),
        Budget => (Bad, "It reached its cap", "已达用量上限"),
        Runner => (Bad, "The runner failed", "运行器出错"),
        Unknown => unknown,
    }
}

labels! {
    Code {
        InvalidArgument => (Bad, "That cannot be used", "输入有误"),
        NotFound => (Bad, "Not found", "未找到"),
        OutsideAllowedRoots => (Bad, "That directory is not allowed", "该目录不在允许范围内"),
        DirectoryBusy => (Bad, "That directory is busy", "该目录正被占用"),
        InvalidState => (Bad, "That cannot be done now", "现在不能这样做"),
        ReviewLimit => (Bad, "No rounds are left", "评审轮次已用完"),
        ChecksFailed => (Bad, "The evidence is against it", "验证未通过"),
        Conflict => (Bad, "There is a conflict", "存在冲突"),
        WorkerNotFound => (Bad, "The worker was not found", "未找到执行者"),
        Unavailable => (Bad, "That did not work", "操作未成功"),
        Internal => (Bad, "Something went wrong", "程序内部出错"),
    }
}

//! The prompt `delegate`, which teaches a host the whole loop.

use rmcp::model::{GetPromptResult, Prompt, PromptArgument, PromptMessage, Role};

pub fn listing() -> Prompt {
    let goal = PromptArgument::new("goal")
        .with_description("What should be built or changed")
        .with_required(true);
    Prompt::new(
        "delegate",
        Some("Plan a change, have a worker make it, then verify and review it"),
        Some(vec![goal]),
    )
}

pub fn walkthrough(goal: &str) -> GetPromptResult {
    let text = format!(
        "Get this done by delegating the coding to a worker:\n\n{goal}\n\n\
        1. Start. Call workbuddy_start with your plan in `prompt`, testable `acceptanceCriteria` \
        and, in a git repository, `isolation` `worktree`. Put the real test command in `checks`, \
        not just a build; omit it if .workbuddy.toml has one, since yours would replace that. \
        Wait with workbuddy_status and `waitSeconds` 25. Each reply's `next` says what to do.\n\
        2. Verify. `succeeded` means only that the worker finished, and `result` is only its \
        claim. Read `proof`, `doubts`, `tests`, `warnings`, and workbuddy_inspect with `view` \
        `diff`. `doubtful` means that the checks exit 0 but, say, a test was skipped: accept that \
        only if the goal called for it. If there were no checks, give some to workbuddy_check.\n\
        3. Rework. Call workbuddy_review with `request_changes` and `findings`, each with `text`, \
        `path` and `line`. Where a command can decide, add a `check` that fails now and exits 0 \
        once the fault is fixed; the server runs it in every later round. Then call \
        workbuddy_continue, which keeps the session and the findings; do not start a new task. \
        Verify the new `taskId`, using workbuddy_inspect with `scope` `since_review`.\n\
        4. Deliver. Once every criterion is met, call workbuddy_review with `approve`, your own \
        `evidence`, and in `resolve` the fixed findings that have no check. Only then deliver a \
        worktree, with workbuddy_deliver and `apply` or `commit`; `pull_request` only if the user \
        asks. Tell the user the `proof`, and any doubt, finding or `override` that remains.\n\n\
        For a large change, if these tools are offered: call create_workplan, read the plan and \
        its shell commands with get_workplan, then call run_workplan. It ends as a branch. Verify \
        and review any step that waits as above; the run commits it once you approve."
    );
    GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)])
}

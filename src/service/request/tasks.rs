//! The arguments of the task tools. The comments on the fields are what a host reads.

use std::path::PathBuf;

use strum::VariantNames;

use super::params::{
    Form::{self, *},
    request,
};
use crate::domain::{
    budget::Budget,
    delivery::DeliveryAction,
    job, named_enum,
    review::{MOST_ROUNDS, Verdict},
    task::{Effort, MOST_CHECKS, WorkerOptions},
};

pub const PROSE: Form = Text(1 << 20);
pub(super) const PATH: Form = Text(4096);
pub(super) const ID: Form = Text(200);
pub(super) const WAIT: Form = Number(0, 240);
pub(super) const SECONDS: Form = Number(1, 86_400);
pub(super) const TURNS: Form = Number(1, 1000);
pub(super) const FIX_ATTEMPTS: Form = Number(0, 5);
pub(super) const COMMAND: Form = Text(8192);
pub(super) const ROUNDS: Form = Number(1, MOST_ROUNDS);
pub(super) const TOKENS: Form = Number(1, 4_000_000_000);
pub(super) const QUOTA_WAIT: Form = Number(0, 7 * 86_400);
const FINDING_IDS: Form = List(500, 20);
pub(super) const CHECKS: Form = List(MOST_CHECKS, 8192);
pub(super) const PATTERNS: Form = List(100, 1024);
pub const LINES: Form = List(100, 8192);

/// Declares a request that runs workers, with the options that all such requests share.
macro_rules! worker_request {
    ($(#[$meta:meta])* $name:ident in $case:ident { $($fields:tt)* }) => {
        request! {
            $(#[$meta])*
            $name in $case {
                $($fields)*
                worker: Option<String> = Worker,
                /// Run on this machine or cluster from the user's config. Omit unless they name
                /// one.
                runner: Option<String> = ID,
                /// Confine writes to the directory, with the operating system.
                sandbox: Option<bool> = Switch,
                /// Worker model id. Omit unless the user names one.
                model: Option<String> = Word,
                effort: Option<Effort> = OneOf(Effort::VARIANTS),
                /// Per worker run. Default 600
                timeout_seconds: Option<u32> = SECONDS,
                /// Default 20
                max_turns: Option<u32> = TURNS,
                /// The first included. Default 3
                max_review_rounds: Option<u32> = ROUNDS,
                /// Fail after this much silence. Default off
                stall_seconds: Option<u32> = SECONDS,
                /// Cap on all rounds or steps together
                max_tokens: Option<u32> = TOKENS,
                /// Likewise.
                max_cost_usd: Option<f64> = Amount,
                /// Seconds to wait on a spent quota. Default 0
                wait_for_quota: Option<u32> = QUOTA_WAIT,
                /// Per check. Default 600
                check_timeout_seconds: Option<u32> = SECONDS,
                /// gitignore-style patterns that the worker must not change.
                protected_paths: Option<Vec<String>> = PATTERNS,
                /// Automatic returns to the worker with failed checks. Default 2
                max_fix_attempts: Option<u32> = FIX_ATTEMPTS,
                /// Also run the tests on the old code, to compare. Default true
                baseline: Option<bool> = Switch,
                /// Accept tests that failed before the task too.
                allow_old_failures: Option<bool> = Switch,
                /// Shell command run once in a new worktree, which already has the installed
                /// dependencies.
                setup: Option<String> = COMMAND,
            }
        }

        impl $name {
            pub fn worker_options(&self) -> WorkerOptions {
                WorkerOptions {
                    worker: self.worker.clone(),
                    sandbox: self.sandbox,
                    model: self.model.clone(),
                    effort: self.effort,
                    timeout_seconds: self.timeout_seconds,
                    max_turns: self.max_turns,
                    max_review_rounds: self.max_review_rounds,
                    stall_seconds: self.stall_seconds,
                    budget: Budget { max_tokens: self.max_tokens, max_cost_usd: self.max_cost_usd },
                    wait_for_quota: self.wait_for_quota,
                    check_timeout_seconds: self.check_timeout_seconds,
                    protected_paths: self.protected_paths.clone(),
                    max_fix_attempts: self.max_fix_attempts,
                    baseline: self.baseline,
                    allow_old_failures: self.allow_old_failures,
                }
            }
        }
    };
}
pub(super) use worker_request;

named_enum! {
    pub enum Isolation { None, Worktree }
}

worker_request! {
    #[derive(Default)]
    Start in Camel {
        /// The plan; the worker sees nothing of your conversation. Required without planId.
        prompt: Option<String> = PROSE,
        /// Absolute directory to work in, under an allowed root.
        cwd: PathBuf = PATH; required,
        /// 1-100 testable statements, repeated in every round. Required without planId.
        acceptance_criteria: Option<Vec<String>> = LINES,
        /// Shell commands that this server runs afterwards; each must exit 0. Give the test
        /// command, unless .workbuddy.toml has it.
        checks: Option<Vec<String>> = CHECKS,
        /// Take prompt, criteria and checks from this workplan.
        plan_id: Option<String> = Text(500),
        /// One step of that plan.
        step: Option<String> = ID,
        /// worktree: work in a copy, then use workbuddy_deliver.
        isolation: Option<Isolation> = OneOf(Isolation::VARIANTS),
        /// Keep running after this server exits.
        detach: Option<bool> = Switch,
        /// Makes a retry of this call return the same task.
        request_id: Option<String> = ID,
        /// Wait for a busy directory instead of failing.
        queue: Option<bool> = Switch,
    }
}

request! {
    #[derive(Default)]
    Status in Camel {
        /// An id, or a unique prefix of one.
        task_id: Option<String> = ID,
        /// Several tasks: returns when any has ended.
        task_ids: Option<Vec<String>> = List(32, 200),
        /// Wait this long for the end; 25 suits most hosts
        wait_seconds: Option<u32> = WAIT,
        /// List only what waits for a decision, and why.
        attention: Option<bool> = Switch,
        /// Filters the list.
        status: Option<job::Status> = OneOf(job::Status::VARIANTS),
        /// Filters the list.
        cwd: Option<PathBuf> = PATH,
        /// The last page's nextCursor.
        cursor: Option<String> = ID,
    }
}

request! {
    #[derive(Default)]
    Finding in Camel {
        text: String = Text(8192); required,
        path: Option<PathBuf> = PATH,
        line: Option<u32> = Number(1, 100_000_000),
        check: Option<String> = COMMAND,
    }
}

request! {
    Review in Camel {
        task_id: String = ID; required,
        verdict: Verdict = OneOf(Verdict::VARIANTS); required,
        /// What you checked yourself, and what you saw.
        evidence: Vec<String> = LINES; required,
        /// What must change. To request changes, give this or findings.
        feedback: Option<String> = Text(64 << 10),
        /// Faults, tracked through all rounds. check: a command that exits 0 once it is fixed.
        findings: Option<Vec<Finding>> = Objects(100, Finding::PARAMS),
        /// Ids of findings that are fixed, such as F1.
        resolve: Option<Vec<String>> = FINDING_IDS,
        reopen: Option<Vec<String>> = FINDING_IDS,
        /// A reason to approve despite failed checks or protected changes.
        r#override: Option<String> = Text(8192),
    }
}

request! {
    #[derive(Default)]
    Continue in Camel {
        task_id: String = ID; required,
        /// Added to the recorded feedback and criteria.
        prompt: Option<String> = PROSE,
        model: Option<String> = Word,
        effort: Option<Effort> = OneOf(Effort::VARIANTS),
        /// Per worker run
        timeout_seconds: Option<u32> = SECONDS,
        /// Per worker run
        max_turns: Option<u32> = TURNS,
        detach: Option<bool> = Switch,
        queue: Option<bool> = Switch,
        request_id: Option<String> = ID,
        /// Another worker starts a new session.
        worker: Option<String> = Worker,
        /// Start a new session with the whole brief.
        fresh_session: Option<bool> = Switch,
        allow_old_failures: Option<bool> = Switch,
        /// Added to the chain's.
        checks: Option<Vec<String>> = CHECKS,
        drop_checks: Option<Vec<String>> = CHECKS,
        max_review_rounds: Option<u32> = ROUNDS,
        /// Earlier rounds count too
        max_tokens: Option<u32> = TOKENS,
        max_cost_usd: Option<f64> = Amount,
        /// Seconds
        wait_for_quota: Option<u32> = QUOTA_WAIT,
    }
}

impl Continue {
    pub fn worker_options(&self) -> WorkerOptions {
        let Self { effort, timeout_seconds, max_turns, allow_old_failures, .. } = *self;
        WorkerOptions {
            worker: self.worker.clone(),
            model: self.model.clone(),
            effort,
            timeout_seconds,
            max_turns,
            max_review_rounds: self.max_review_rounds,
            budget: Budget { max_tokens: self.max_tokens, max_cost_usd: self.max_cost_usd },
            wait_for_quota: self.wait_for_quota,
            allow_old_failures,
            ..WorkerOptions::default()
        }
    }
}

request! {
    Steer in Camel {
        task_id: String = ID; required,
        message: String = Text(64 << 10); required,
    }
}

request! {
    Check in Camel {
        task_id: String = ID; required,
        /// Added to the task's checks, for later rounds too.
        checks: Option<Vec<String>> = CHECKS,
        /// Default 24
        wait_seconds: Option<u32> = WAIT,
    }
}

request! {
    Deliver in Camel {
        task_id: String = ID; required,
        action: DeliveryAction = OneOf(DeliveryAction::VARIANTS); required,
    }
}

request! {
    Cancel in Camel {
        task_id: String = ID; required,
    }
}

named_enum! {
    pub enum View { Result, Trace, Log, Prompt, Diff, Checks, Tests, Task }
}

named_enum! {
    pub enum Scope { Round, Total, Delivery, SinceReview }
}

request! {
    #[derive(Default)]
    Inspect in Camel {
        task_id: String = ID; required,
        /// Default result. `task` is the uncut record, with all reviews.
        view: Option<View> = OneOf(View::VARIANTS),
        /// For diff: this round (default), all rounds, all that apply would write, or since the
        /// last review.
        scope: Option<Scope> = OneOf(Scope::VARIANTS),
        /// For diff: one file or folder, relative to cwd.
        path: Option<PathBuf> = PATH,
        /// The last page's nextCursor.
        cursor: Option<String> = ID,
    }
}

//! The arguments of the planning tools. The comments on the fields are what a host reads.

use std::path::PathBuf;

use strum::VariantNames;

use super::{
    params::{
        Form::{self, *},
        request,
    },
    tasks::{
        CHECKS, COMMAND, FIX_ATTEMPTS, ID, PATH, PATTERNS, PROSE, QUOTA_WAIT, ROUNDS, SECONDS,
        TOKENS, TURNS, WAIT, worker_request,
    },
    workplan::Plan,
};
use crate::domain::{
    budget::Budget,
    named_enum,
    plan::{MOST_CONTEXT_TOKENS, Mode},
    run::{Gate, RunOptions},
    task::{Effort, WorkerOptions},
};

const MODE: Form = OneOf(Mode::VARIANTS);
const REVISION: Form = Number(1, 10_000);
const REFERENCE: Form = Text(500);

/// Declares a request that calls a model, with the arguments that all such requests share.
macro_rules! model_request {
    ($name:ident { $($fields:tt)* }) => {
        request! {
            #[derive(Default)]
            $name in Snake {
                $($fields)*
                /// How much code the model sees; lsp is outlines.
                codebase_reasoning: Option<Mode> = MODE,
                /// Cap on code sent.
                context_tokens: Option<u32> = Number(1, MOST_CONTEXT_TOKENS),
                /// Default: the server's project.
                cwd: Option<PathBuf> = PATH,
                /// An id, provider/id or `worker`.
                model: Option<String> = Word,
                /// Keep the full prompt.
                debug: Option<bool> = Switch,
                disable_search_grounding: Option<bool> = Switch,
            }
        }

        impl $name {
            pub fn options(&self) -> ModelOptions<'_> {
                ModelOptions {
                    mode: self.codebase_reasoning,
                    budget: self.context_tokens.map(|tokens| tokens as usize),
                    model: self.model.as_deref(),
                    debug: self.debug == Some(true),
                    no_search: self.disable_search_grounding == Some(true),
                }
            }
        }
    };
}

pub struct ModelOptions<'a> {
    pub mode: Option<Mode>,
    pub budget: Option<usize>,
    pub model: Option<&'a str>,
    pub debug: bool,
    pub no_search: bool,
}

model_request! {
    Create {
        title: String = Text(750); required,
        /// What is wanted. URLs are kept as references. Required without plan.
        detailed_description: Option<String> = PROSE,
        /// Used instead of a model: {summary, details, acceptance_criteria, steps: [{id, title,
        /// instructions, files, acceptance_criteria, checks, depends_on}]}
        plan: Option<Plan> = Object(Plan::PARAMS),
        /// Also as a GitHub issue.
        publish: Option<bool> = Destination,
    }
}

model_request! {
    Revise {
        issue_number: String = REFERENCE; required,
        /// Required without plan.
        revision_instructions: Option<String> = PROSE,
        /// Whole, as for create_workplan.
        plan: Option<Plan> = Object(Plan::PARAMS),
        /// Also as a GitHub issue.
        publish: Option<bool> = Destination,
    }
}

model_request! {
    Judge {
        /// The plan.
        issue_number: String = REFERENCE; required,
        /// Default main.
        base_ref: Option<String> = Word,
        /// Default: HEAD plus uncommitted work.
        head_ref: Option<String> = Word,
        /// Judge this task's diff and checks instead.
        task_id: Option<String> = ID,
        /// An earlier judgement to reuse.
        subissue_to_update: Option<String> = REFERENCE,
        /// Judge this pull request instead.
        pr_url: Option<String> = REFERENCE,
        /// Also as a GitHub issue.
        publish: Option<bool> = Destination,
    }
}

model_request! {
    Curate {
        user_task: String = PROSE; required,
        /// Default .yellhornignore
        ignore_file_path: Option<PathBuf> = PATH,
        /// Default .yellhorncontext
        output_path: Option<PathBuf> = PATH,
        /// Directory depth; 0 is no limit
        depth_limit: Option<u32> = Number(0, 100),
        /// Default 25
        wait_seconds: Option<u32> = WAIT,
    }
}

named_enum! {
    pub enum Format { Markdown, Json }
}

request! {
    #[derive(Default)]
    Get in Snake {
        /// A plan's or a judgement's id, such as wp-3.
        issue_number: String = REFERENCE; required,
        /// Wait this long for the model
        wait_seconds: Option<u32> = WAIT,
        /// Default the latest
        revision: Option<u32> = REVISION,
        /// json gives status, criteria, steps, verdict and usage.
        format: Option<Format> = OneOf(Format::VARIANTS),
        cursor: Option<String> = ID,
        cwd: Option<PathBuf> = PATH,
        /// No effect.
        disable_search_grounding: Option<bool> = Switch,
    }
}

named_enum! {
    pub enum RunAction { Run, Status, Cancel, PullRequest }
}

worker_request! {
    #[derive(Default)]
    RunPlan in Snake {
        issue_number: String = REFERENCE; required,
        /// What passes a step. Default checks; a step with none always needs review.
        gate: Option<Gate> = OneOf(Gate::VARIANTS),
        /// Default 4, or a runner's slots
        max_parallel: Option<u32> = Number(1, 32),
        /// For the finished branch. Default: .workbuddy.toml's
        checks: Option<Vec<String>> = CHECKS,
        /// Refuse to run any other
        revision: Option<u32> = REVISION,
        /// Default run; status never resumes; pull_request pushes the branch.
        action: Option<RunAction> = OneOf(RunAction::VARIANTS),
        /// Wait this long for the run
        wait_seconds: Option<u32> = WAIT,
        cwd: Option<PathBuf> = PATH,
    }
}

impl RunPlan {
    pub fn run_options(&self) -> RunOptions {
        RunOptions {
            worker: self.worker_options(),
            runner: self.runner.clone(),
            gate: self.gate,
            max_parallel: self.max_parallel,
            setup: self.setup.clone(),
            checks: self.checks.clone(),
        }
    }
}

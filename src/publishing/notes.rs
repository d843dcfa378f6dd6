//! The comments that tell an issue's readers how a revision went.

use crate::{
    domain::plan::{Call, Goal, Plan, Revision},
    text::{self, markdown::fenced},
};

pub fn started(plan: &Plan, revision: &Revision) -> String {
    let request = match revision.spec.as_ref().map(|spec| &spec.goal) {
        Some(Goal::Revise { instructions }) => instructions,
        _ => &plan.description,
    };
    let number = revision.number;
    let model = model(revision);
    format!("Generating revision {number} with `{model}`. The request:\n\n{request}")
}

pub fn prompt(prompts: &str) -> String {
    let block = if prompts.len() < 50_000 {
        fenced(prompts)
    } else {
        // The instructions are at the start and the request at the end.
        let start = text::head(prompts, 30_000);
        let end = text::tail(prompts, 20_000);
        fenced(&format!("{start}\n\n[cut to fit a comment]\n\n{end}"))
    };
    format!(
        "<details><summary>The prompt, with secrets withheld</summary>\n\n{block}\n\n</details>"
    )
}

pub fn ended(revision: &Revision) -> String {
    let number = revision.number;
    let outcome = match revision.failure() {
        Some(failure) => format!("Revision {number} failed: {}. {}", failure.message, failure.hint),
        None => format!("Revision {number} is ready."),
    };
    format!("{outcome}\n\n{}", usage_table(revision))
}

fn usage_table(revision: &Revision) -> String {
    let model = model(revision);
    let seconds = seconds_taken(revision).unwrap_or_default();
    let total = Call::total(&revision.draft.calls);
    let tokens_in = format!("{} ({})", total.input_tokens, total.cached_tokens);
    let tokens_out = format!("{} ({})", total.output_tokens, total.reasoning_tokens);
    let cost = match total.cost_usd {
        Some(cost) => format!("${cost:.4}"),
        None => "unknown".into(),
    };
    format!(
        "| Model | Time | Tokens in (cached) | Tokens out (reasoning) | Cost |\n\
         |---|---|---|---|---|\n\
         | `{model}` | {seconds} s | {tokens_in} | {tokens_out} | {cost} |"
    )
}

fn model(revision: &Revision) -> &str {
    revision.spec.as_ref().map_or("", |spec| &spec.model)
}

fn seconds_taken(revision: &Revision) -> Option<i64> {
    let job = revision.job.as_ref()?;
    Some(job.ended_at()?.duration_since(job.created_at).as_secs())
}

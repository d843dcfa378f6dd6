//! The targets of `fuzz/run`. Each reads any bytes, and panics if a promise is broken.
//!
//! A target lies beside its parser, in a `fuzz.rs`. Its seeds, and the inputs that once broke it,
//! are in `fuzz/corpus`, and `cargo test` replays them.

#[cfg(test)]
mod tests;

use crate::{
    domain::{
        plan_text,
        workplan::{Judgement, Workplan},
    },
    evidence::reports,
    llm,
    planning::extract,
    runner::link,
    worker,
};

type Target = fn(&[u8]);

/// Each with its name.
pub const TARGETS: [(&str, Target); 6] = [
    ("workers", worker::fuzz::streams),
    ("acp", worker::fuzz::acp),
    ("reports", reports::fuzz::reports),
    ("link", link::fuzz::link),
    ("models", models),
    ("plans", plan_text::fuzz::edited),
];

/// A model's reply, all the way to the plan that its user is shown.
fn models(input: &[u8]) {
    let answer = llm::fuzz::answer(input);
    if let Ok(judgement) = extract::object(&answer, Judgement::validated) {
        let json = serde_json::to_string(&judgement).unwrap();
        let again = extract::object(&json, Judgement::validated).unwrap();
        assert_eq!(again.verdict, judgement.verdict);
    }
    if let Ok(plan) = extract::object(&answer, Workplan::validated) {
        let json = serde_json::to_string_pretty(&plan).unwrap();
        let in_prose = format!("Here is {{the plan}}:\n```json\n{json}\n```\nDone.");
        assert_eq!(extract::object(&in_prose, Workplan::validated).as_ref(), Ok(&plan));
        plan_text::fuzz::written(&plan);
    }
}

//! Checks and what they prove, of a task or of a run.

use super::status;
use crate::{
    cli::term::{BAD, DIM, GOOD, PLAIN, WARY, field},
    domain::{
        evidence::CheckResult,
        proof::{Assessment, Comparison, Proof, TestList},
    },
    text,
};

pub fn assessment(Assessment { proof, comparison }: &Assessment) {
    if let Some(counts) = comparison.counts {
        field("tests", PLAIN, &counts.to_string());
    }
    for &list in comparison.lists.keys() {
        test_list(comparison, list);
    }
    for note in &comparison.notes {
        field("note", PLAIN, note);
    }
    for doubt in &comparison.doubts {
        field("doubt", WARY, &doubt.message);
    }
    if *proof != Proof::None {
        let (style, name) = status(proof);
        field("proof", style, &name);
    }
}

fn test_list(comparison: &Comparison, list: TestList) {
    const SHOWN: usize = 5;
    let style = match list {
        TestList::Broken | TestList::Failing => BAD,
        TestList::Fixed => GOOD,
        TestList::Added | TestList::AddedPassingBefore => PLAIN,
        _ => WARY,
    };
    let mut names: Vec<String> = comparison.names(list).take(SHOWN).cloned().collect();
    if comparison.len_of(list) > SHOWN {
        names.push(format!("and {} more", comparison.len_of(list) - SHOWN));
    }
    field("", style, &format!("{}: {}", list.words(), names.join(", ")));
}

pub fn check(result: &CheckResult) {
    let style = if result.passed() { GOOD } else { BAD };
    field("check", style, &format!("{} ({})", result.command, result.ending()));
    if !result.passed() && !result.output_tail.trim().is_empty() {
        field("", DIM, &text::tail(&result.output_tail, 800));
    }
}

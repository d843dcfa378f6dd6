//! The fuzzer's target for a plan's text: what we print reads back as the same plan.

use super::{PlanText, read};
use crate::{domain::workplan::Workplan, id::StepId, text::language::Language};

/// The input is a text as someone has edited it.
pub fn edited(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let Ok(plan) = read(&text, None) else { return };
    let steps = &plan.workplan.steps;
    for (at, step) in steps.iter().enumerate() {
        let is_earlier = |id: &StepId| steps[..at].iter().any(|earlier| earlier.id == *id);
        assert!(step.depends_on.iter().all(is_earlier), "{steps:?}");
    }
    assert_reads_back(&plan);
}

/// For any plan that we have accepted from a model.
pub fn written(workplan: &Workplan) {
    let workplan = workplan.tidied();
    assert_reads_back(&PlanText { title: "Title".into(), workplan, references: Vec::new() });
}

fn assert_reads_back(plan: &PlanText) {
    let english = plan.write(Language::ENGLISH);
    assert_eq!(read(&english, None).as_ref(), Ok(plan), "{english}");
    // As GitHub hands it back.
    let chinese = plan.write(Language::CHINESE).replace('\n', "\r\n");
    assert_eq!(read(&chinese, Some(&plan.workplan)).as_ref(), Ok(plan), "{chinese}");
}

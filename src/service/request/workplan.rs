//! A plan that a caller has written. Unlike a model's, it is refused for a name that we do not
//! know: a misspelt `checks` would otherwise leave a step unchecked.

use super::{
    params::{Form::*, request},
    tasks::{CHECKS, LINES, PROSE},
};
use crate::{
    domain::{
        plan_text::PlanText,
        workplan::{self, MOST_STEPS, Workplan},
    },
    id::StepId,
};

request! {
    Step in Snake {
        id: String = Text(60); required,
        title: Option<String> = Text(750),
        instructions: String = PROSE; required,
        files: Option<Vec<String>> = List(1000, 4096),
        acceptance_criteria: Option<Vec<String>> = LINES,
        checks: Option<Vec<String>> = CHECKS,
        depends_on: Option<Vec<String>> = List(MOST_STEPS, 60),
    }
}

request! {
    Plan in Snake {
        title: Option<String> = Text(750),
        summary: String = PROSE; required,
        details: Option<String> = PROSE,
        acceptance_criteria: Vec<String> = LINES; required,
        steps: Vec<Step> = Objects(MOST_STEPS, Step::PARAMS); required,
    }
}

impl Plan {
    pub fn into_workplan(self) -> Workplan {
        let step = |step: Step| workplan::Step {
            id: StepId::new(step.id.trim()),
            title: step.title.unwrap_or_default(),
            instructions: step.instructions,
            files: step.files.unwrap_or_default(),
            acceptance_criteria: step.acceptance_criteria.unwrap_or_default(),
            checks: step.checks.unwrap_or_default(),
            depends_on: step.depends_on.iter().flatten().map(|id| StepId::new(id.trim())).collect(),
        };
        Workplan {
            summary: self.summary,
            details: self.details.unwrap_or_default(),
            acceptance_criteria: self.acceptance_criteria,
            steps: self.steps.into_iter().map(step).collect(),
        }
    }
}

impl From<Plan> for PlanText {
    fn from(given: Plan) -> Self {
        let title = given.title.clone().unwrap_or_default();
        Self { title, workplan: given.into_workplan(), references: Vec::new() }
    }
}

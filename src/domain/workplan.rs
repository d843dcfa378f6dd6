//! What a planning model has to answer with, and what makes an answer sound.

use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::stored_enum;
use crate::{
    error::{Code, Result},
    id::StepId,
    text::{self, markdown::Markdown},
};

pub const MOST_STEPS: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workplan {
    pub summary: String,
    pub details: String,
    pub acceptance_criteria: Vec<String>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub id: StepId,
    pub title: String,
    pub instructions: String,
    pub files: Vec<String>,
    pub acceptance_criteria: Vec<String>,
    pub checks: Vec<String>,
    pub depends_on: Vec<StepId>,
}

impl Step {
    pub fn name(&self) -> &str {
        if self.title.is_empty() { self.id.as_str() } else { &self.title }
    }

    /// Spacing that its text cannot keep makes no difference, nor does the order of `depends_on`.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|step| {
            let mut step = step.tidied();
            step.depends_on.sort();
            step
        });
        ours == theirs
    }

    /// As it reads back from the plan's text.
    fn tidied(&self) -> Self {
        let files: Vec<String> = self.files.iter().map(|file| file.replace('`', "")).collect();
        Self {
            id: self.id.clone(),
            title: text::one_line(&self.title, usize::MAX),
            instructions: prose(&self.instructions),
            files: lines(&files),
            acceptance_criteria: lines(&self.acceptance_criteria),
            checks: self
                .checks
                .iter()
                .map(|check| prose(check))
                .filter(|it| !it.is_empty())
                .collect(),
            depends_on: self.depends_on.clone(),
        }
    }

    /// The id as it stands in the step's commit.
    pub fn key(&self) -> String {
        self.id
            .as_str()
            .replace(|character: char| character.is_whitespace() || character.is_control(), "_")
    }
}

fn prose(text: &str) -> String {
    text.lines()
        .map(|line| line.trim_end_matches('\r'))
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .into()
}

fn lines(items: &[String]) -> Vec<String> {
    let lines = items.iter().map(|item| text::one_line(item, usize::MAX));
    lines.filter(|line| !line.is_empty()).collect()
}

/// The part of a task that comes from a plan.
#[derive(Default)]
pub struct Assignment {
    pub prompt: String,
    pub criteria: Vec<String>,
    pub checks: Vec<String>,
}

impl Workplan {
    pub fn step(&self, id: &StepId) -> Result<&Step> {
        self.steps.iter().find(|step| step.id == *id).ok_or_else(|| {
            let ids: Vec<&str> = self.steps.iter().map(|step| step.id.as_str()).collect();
            Code::NotFound
                .error(format!("the plan has no step `{id}`"), format!("Its steps are {ids:?}."))
        })
    }

    /// As it reads back from its text.
    pub fn tidied(&self) -> Self {
        Self {
            summary: prose(&self.summary),
            details: prose(&self.details),
            acceptance_criteria: lines(&self.acceptance_criteria),
            steps: self.steps.iter().map(Step::tidied).collect(),
        }
    }

    /// The checks of all steps, each once.
    pub fn checks(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        self.steps
            .iter()
            .flat_map(|step| &step.checks)
            .filter(|check| seen.insert(*check))
            .cloned()
            .collect()
    }

    pub fn assignment(&self, title: &str, step: &Step) -> Assignment {
        let name = step.name();
        let prompt = Markdown::new(&format!(
            "{name}\n\nThis is one step of the plan \"{title}\". Do this step only."
        ))
        .section("The plan", &format!("{}\n\n{}", self.summary, self.details))
        .section("Your step", &step.instructions)
        .list("Files that it is expected to touch", &step.files)
        .finish();
        let criteria = if step.acceptance_criteria.is_empty() {
            vec![format!("This step is done: {name}")]
        } else {
            step.acceptance_criteria.clone()
        };
        Assignment { prompt, criteria, checks: step.checks.clone() }
    }

    /// Sorts the steps so that each follows those it depends on, or says what is wrong.
    pub fn validated(mut self) -> Result<Self, String> {
        if self.summary.trim().is_empty() || lines(&self.acceptance_criteria).is_empty() {
            return Err("`summary` and `acceptance_criteria` must not be empty".into());
        }
        if !(1..=MOST_STEPS).contains(&self.steps.len()) {
            return Err(format!("`steps` must have from 1 to {MOST_STEPS} entries"));
        }
        for Step { id, instructions, depends_on, .. } in &self.steps {
            let count = |id: &StepId| self.steps.iter().filter(|step| step.id == *id).count();
            let name = id.as_str();
            if name.trim().is_empty() || name.len() > 60 || count(id) > 1 {
                return Err(format!("the step id {name:?} must be short, unique and not empty"));
            }
            // The plan's text has it between backticks, in a heading.
            if name.contains(['`', '\n']) {
                return Err(format!("the step id {name:?} must be one line, with no backtick"));
            }
            if instructions.trim().is_empty() {
                return Err(format!("step {name:?} has no `instructions`"));
            }
            if let Some(unknown) = depends_on.iter().find(|other| count(other) == 0) {
                return Err(format!(
                    "step {name:?} depends on {:?}, which is no step",
                    unknown.as_str()
                ));
            }
        }
        let mut waiting = std::mem::take(&mut self.steps);
        while !waiting.is_empty() {
            let placed = |id: &StepId| self.steps.iter().any(|step| step.id == *id);
            let Some(next) = waiting.iter().position(|step| step.depends_on.iter().all(placed))
            else {
                let ids: Vec<&str> = waiting.iter().map(|step| step.id.as_str()).collect();
                return Err(format!(
                    "`depends_on` makes a cycle among the steps {}",
                    ids.join(", ")
                ));
            };
            self.steps.push(waiting.remove(next));
        }
        Ok(self)
    }
}

stored_enum! {
    pub enum JudgeVerdict { Approved, NeedsWork, Incomplete }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: JudgeVerdict,
    pub summary: String,
    #[serde(default)]
    pub criteria: Vec<CriterionResult>,
    #[serde(default)]
    pub recommendations: Vec<String>,
}

impl Judgement {
    pub fn validated(self) -> Result<Self, String> {
        if self.verdict == JudgeVerdict::Unknown {
            return Err(format!("`verdict` must be one of {:?}", JudgeVerdict::VARIANTS));
        }
        Ok(self)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CriterionResult {
    pub criterion: String,
    /// Absent if the diff does not show either way.
    pub met: Option<bool>,
    #[serde(default)]
    pub evidence: String,
}

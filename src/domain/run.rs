//! The record of a plan run: what it was asked to do, and what has happened in it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    evidence::CheckResult,
    proof::{Assessment, Comparison, Proof},
    proposal::Home,
    recheck::failed_checks,
    stored_enum,
    task::{Spec, WorkerOptions},
    workplan::{Step, Workplan},
};
use crate::id::{CommitId, JobId, PlanId, RunId, StepId};

stored_enum! {
    /// What passes a step.
    pub enum Gate { Checks, Review }
}

/// What one job of a run is asked for. A job that resumes the run starts from a copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    #[serde(rename = "key")]
    pub id: RunId,
    pub plan: PlanId,
    pub revision: u32,
    pub title: String,
    pub workplan: Workplan,
    pub cwd: PathBuf,
    pub branch: String,
    pub gate: Gate,
    pub max_parallel: u32,
    /// What the steps' tasks have in common. Its checks are for the finished branch alone.
    pub template: Spec,
    pub setup: Option<String>,
    /// Someone asked for this job, so it also retries the steps that were stopped.
    #[serde(rename = "revive")]
    pub retry_stopped: bool,
    /// The options that came with that request, which the retried steps get too.
    #[serde(default)]
    pub retry_options: WorkerOptions,
    /// All that callers have asked for, oldest first. The run of a revised plan starts from it.
    #[serde(default)]
    pub options: Vec<RunOptions>,
}

/// The options that one call has given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    pub worker: WorkerOptions,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    pub gate: Option<Gate>,
    pub max_parallel: Option<u32>,
    pub setup: Option<String>,
    pub checks: Option<Vec<String>>,
}

impl Run {
    /// The plan's steps, and last the one that repairs the branch, if that has been started.
    pub fn steps(&self, history: &RunHistory) -> Vec<Step> {
        let repair = Some(self.repair_step()).filter(|step| history.first_task(&step.id).is_some());
        self.workplan.steps.iter().cloned().chain(repair).collect()
    }

    pub fn repair_step(&self) -> Step {
        let ids: Vec<StepId> = self.workplan.steps.iter().map(|step| step.id.clone()).collect();
        let mut id = String::from("repair");
        while ids.contains(&StepId::new(&id)) {
            id += "-branch";
        }
        Step {
            id: StepId::new(id),
            title: "Fix the checks of the finished branch".into(),
            instructions:
                "Every step of the plan is done and merged, and the checks below fail on \
                the result. Find the cause and fix it, keeping what each step was to achieve."
                    .into(),
            acceptance_criteria: self.workplan.acceptance_criteria.clone(),
            depends_on: ids,
            ..Step::default()
        }
    }

    pub fn has_options_of(&self, other: &Self) -> bool {
        self.template == other.template
            && self.gate == other.gate
            && self.max_parallel == other.max_parallel
            && self.setup == other.setup
    }
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a run has few entries")]
pub enum RunEntry {
    Began(Home),
    /// The steps go on top of this commit.
    Based(CommitId),
    /// Something happened to one of a step's tasks.
    Step {
        step: StepId,
        task: JobId,
        event: StepEvent,
    },
    Checked(FinalChecks),
}

#[derive(Clone, Debug, PartialEq)]
pub enum StepEvent {
    /// It is the first task of the step's chain. A step that was discarded starts another.
    Started,
    /// The same for a chain from the run of an earlier revision, with its commit in that run.
    Kept(Option<CommitId>),
    /// Its work conflicts with the branch in these files.
    Conflicted(Vec<String>),
    /// Its work changes these submodules, or files in them, which no commit on the branch can hold.
    InSubmodule(Vec<String>),
    /// Its conflict went back to the worker.
    Returned,
    /// Its work was made a commit, whose id 0.1.0 did not keep. This is recorded before the branch
    /// moves, and the user may move it back, so it counts only while the branch has that commit.
    Committed(Option<CommitId>),
}

impl StepEvent {
    pub fn begins_chain(&self) -> bool {
        matches!(self, Self::Started | Self::Kept(_))
    }

    /// In this run, or as kept from the one before.
    fn is_commit(&self) -> bool {
        matches!(self, Self::Committed(_) | Self::Kept(Some(_)))
    }
}

/// All the checks, run on the merged steps.
#[derive(Clone, Debug, PartialEq)]
pub struct FinalChecks {
    pub job: JobId,
    pub commit: CommitId,
    pub results: Vec<CheckResult>,
    /// With the run's base. 0.1.0 made none.
    pub comparison: Option<Comparison>,
    /// Files that they rewrote, and that could not be committed: protected ones, or else all of
    /// them, if the checks then failed.
    pub refused: Vec<String>,
}

impl FinalChecks {
    pub fn passed(&self) -> bool {
        self.failed_checks().is_empty() && self.refused.is_empty()
    }

    pub fn failed_checks(&self) -> Vec<&CheckResult> {
        failed_checks(&self.results, self.comparison.as_ref())
    }

    pub fn assessment(&self) -> Assessment {
        let comparison = self.comparison.clone().unwrap_or_default();
        let by_checks = Proof::of(&self.results, Some(&comparison));
        Assessment {
            proof: if self.refused.is_empty() { by_checks } else { Proof::Failed },
            comparison,
        }
    }
}

/// Oldest first.
#[derive(Clone, Debug, Default)]
pub struct RunHistory(pub Vec<RunEntry>);

impl RunHistory {
    pub fn base(&self) -> Option<&CommitId> {
        self.0.iter().find_map(|entry| match entry {
            RunEntry::Based(commit) => Some(commit),
            _ => None,
        })
    }

    /// 0.1.0 did not note it.
    pub fn home(&self) -> Option<&Home> {
        self.0.iter().find_map(|entry| match entry {
            RunEntry::Began(home) => Some(home),
            _ => None,
        })
    }

    /// The latest ones.
    pub fn final_checks(&self) -> Option<&FinalChecks> {
        self.0.iter().rev().find_map(|entry| match entry {
            RunEntry::Checked(checks) => Some(checks),
            _ => None,
        })
    }

    /// What happened to a step's present chain, each with the task that it happened to.
    pub fn of_step(&self, id: &StepId) -> impl DoubleEndedIterator<Item = (JobId, &StepEvent)> {
        let start = self.last_position(id, StepEvent::begins_chain);
        self.0[start.unwrap_or(0)..].iter().filter_map(move |entry| match entry {
            RunEntry::Step { step, task, event } if step == id => Some((*task, event)),
            _ => None,
        })
    }

    /// The first task of the step's chain.
    pub fn first_task(&self, step: &StepId) -> Option<JobId> {
        self.of_step(step).find_map(|(task, event)| event.begins_chain().then_some(task))
    }

    pub fn is_kept(&self, step: &StepId) -> bool {
        self.of_step(step).any(|(_, event)| matches!(event, StepEvent::Kept(_)))
    }

    /// The latest that we made of the step.
    pub fn commit_of(&self, step: &StepId) -> Option<&CommitId> {
        self.of_step(step).rev().find_map(|(_, event)| match event {
            StepEvent::Committed(commit) | StepEvent::Kept(commit) => commit.as_ref(),
            _ => None,
        })
    }

    /// Where in the history the step was last committed.
    pub fn last_commit_position(&self, id: &StepId) -> Option<usize> {
        self.last_position(id, StepEvent::is_commit)
    }

    fn last_position(&self, id: &StepId, is_wanted: fn(&StepEvent) -> bool) -> Option<usize> {
        self.0.iter().rposition(|entry| match entry {
            RunEntry::Step { step, event, .. } => step == id && is_wanted(event),
            _ => false,
        })
    }

    /// The step whose conflict was the last to go back to its worker.
    pub fn last_returned(&self) -> Option<&StepId> {
        let step = self.0.iter().rev().find_map(|entry| match entry {
            RunEntry::Step { step, event: StepEvent::Returned, .. } => Some(step),
            _ => None,
        });
        step.filter(|step| self.was_returned(step))
    }

    pub fn was_returned(&self, step: &StepId) -> bool {
        self.of_step(step).any(|(_, event)| *event == StepEvent::Returned)
    }

    /// The files in which this task's work conflicts, unless that has gone back to the worker.
    pub fn open_conflict(&self, step: &StepId, task: JobId) -> Option<&[String]> {
        let mut conflict = None;
        for (_, event) in self.of_step(step).filter(|(of, _)| *of == task) {
            match event {
                StepEvent::Conflicted(files) => conflict = Some(&files[..]),
                StepEvent::Returned => return None,
                _ => {}
            }
        }
        conflict
    }

    /// The files of a submodule that keep this task's work off the branch.
    pub fn in_submodule(&self, step: &StepId, task: JobId) -> Option<&[String]> {
        self.of_step(step).find_map(|(of, event)| match event {
            StepEvent::InSubmodule(files) if of == task => Some(&files[..]),
            _ => None,
        })
    }

    /// The commit at which every step was in and all checks passed. What becomes of the branch
    /// afterwards is the user's affair.
    pub fn finished_at(&self, run: &Run) -> Option<&CommitId> {
        let checks = self.final_checks()?;
        let is_committed = |step: &Step| self.of_step(&step.id).any(|(_, event)| event.is_commit());
        let has_run = |check: &String| checks.results.iter().any(|result| result.command == *check);
        let is_finished = checks.passed()
            && run.workplan.steps.iter().all(is_committed)
            && run.template.checks.iter().all(has_run);
        is_finished.then_some(&checks.commit)
    }
}

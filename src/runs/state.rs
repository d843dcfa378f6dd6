//! Where a run and each of its steps stand, worked out from the facts. No I/O.

use crate::{
    domain::{
        evidence::Candidate,
        job::{Job, Status},
        review::Verdict,
        run::{FinalChecks, Gate, Run, RunHistory, StepEvent},
        task::Task,
        workplan::Step,
    },
    id::{CommitId, JobId, StepId},
};

pub struct RunState {
    /// The run's newest job.
    pub job: Job,
    pub run: Run,
    pub history: RunHistory,
    /// Absent until the branch is made, and if someone deletes it.
    pub tip: Option<CommitId>,
    /// In the plan's order, so each follows those that it depends on.
    pub steps: Vec<StepState>,
    /// The stopped tasks that this job was asked to take up again.
    pub to_retry: Vec<JobId>,
}

pub struct BranchState {
    pub tip: Option<CommitId>,
    /// The steps whose commits it has.
    pub steps: Vec<StepId>,
}

pub struct StepState {
    pub id: StepId,
    /// The newest task of the step's chain.
    pub task: Option<Task>,
    pub stage: Stage,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// For the steps that it depends on.
    Waiting,
    /// One of those cannot go on by itself.
    Blocked,
    Ready,
    Queued,
    Running,
    NeedsReview,
    /// This work is due to be committed.
    Passed(Candidate),
    /// The work has passed, but conflicts with the branch, and is due to go back to the worker.
    Conflicted {
        work: Candidate,
        files: Vec<String>,
    },
    Committed,
    Failed,
    TimedOut,
    Cancelled,
    Interrupted,
}

impl Stage {
    pub fn has_live_task(&self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    fn blocks_others(&self) -> bool {
        matches!(
            self,
            Self::Blocked | Self::Failed | Self::TimedOut | Self::Cancelled | Self::Interrupted
        )
    }
}

impl RunState {
    /// `tasks` has an entry for each of the plan's steps.
    pub fn new(
        job: Job,
        run: Run,
        history: RunHistory,
        tasks: Vec<Option<Task>>,
        branch: BranchState,
    ) -> Self {
        let mut steps: Vec<StepState> = Vec::new();
        for (step, task) in run.workplan.steps.iter().zip(tasks) {
            let stage = match &task {
                _ if branch.steps.contains(&step.id) => Stage::Committed,
                Some(task) => {
                    with_conflict(stage_of_task(step, task, run.gate), &history, &step.id, task)
                }
                None => stage_before_start(step, &steps),
            };
            steps.push(StepState { id: step.id.clone(), task, stage });
        }
        Self { job, run, history, tip: branch.tip, steps, to_retry: Vec::new() }
    }

    pub fn is_finished(&self) -> bool {
        self.history.finished_at(&self.run.workplan).is_some()
    }

    /// The final checks, if they ran on the branch as it now is.
    pub fn final_checks(&self) -> Option<&FinalChecks> {
        self.history.final_checks().filter(|checks| Some(&checks.commit) == self.tip.as_ref())
    }

    /// The tasks that were cancelled or interrupted, and can still be continued.
    pub fn stopped_tasks(&self) -> Vec<JobId> {
        let stopped = self
            .steps
            .iter()
            .filter(|step| matches!(step.stage, Stage::Cancelled | Stage::Interrupted));
        let tasks = stopped.filter_map(|step| step.task.as_ref());
        tasks.filter(|task| !task.is_closed()).map(|task| task.job.id).collect()
    }
}

fn stage_before_start(step: &Step, earlier: &[StepState]) -> Stage {
    let dependencies = || earlier.iter().filter(|other| step.depends_on.contains(&other.id));
    if dependencies().any(|other| other.stage.blocks_others()) {
        Stage::Blocked
    } else if dependencies().all(|other| other.stage == Stage::Committed) {
        Stage::Ready
    } else {
        Stage::Waiting
    }
}

fn stage_of_task(step: &Step, task: &Task, gate: Gate) -> Stage {
    match task.verdict() {
        Some(Verdict::Approve) => return task.approved_work().map_or(Stage::Failed, Stage::Passed),
        Some(_) if task.has_rounds_left() => return Stage::NeedsReview,
        Some(_) => return Stage::Failed,
        None => {}
    }
    match task.job.status() {
        Status::Queued => Stage::Queued,
        Status::Running => Stage::Running,
        Status::Succeeded => stage_of_unreviewed_work(step, task, gate),
        Status::Failed => Stage::Failed,
        Status::TimedOut => Stage::TimedOut,
        Status::Cancelled => Stage::Cancelled,
        Status::Interrupted => Stage::Interrupted,
    }
}

fn stage_of_unreviewed_work(step: &Step, task: &Task, gate: Gate) -> Stage {
    let evidence = &task.report.evidence;
    if task.objection().is_some() {
        return Stage::Failed;
    }
    if gate != Gate::Checks || step.checks.is_empty() || !evidence.unrecorded.is_empty() {
        return Stage::NeedsReview;
    }
    match evidence.current_trees() {
        Some(trees) => {
            Stage::Passed(Candidate { base: trees.base.clone(), tree: trees.total.clone() })
        }
        None => Stage::Failed,
    }
}

/// A conflict goes back to the worker once. After that it is the host's, and each round that the
/// host then asks for earns one more return.
fn with_conflict(stage: Stage, history: &RunHistory, step: &StepId, task: &Task) -> Stage {
    let Some(files) = history.open_conflict(step, task.job.id) else { return stage };
    let Stage::Passed(work) = stage else { return Stage::Failed };
    let was_returned = history.of_step(step).any(|(_, event)| *event == StepEvent::Returned);
    let host_asked =
        task.parent.is_some_and(|parent| history.open_conflict(step, parent).is_some());
    if task.is_closed() || (was_returned && !host_asked) {
        return Stage::Failed;
    }
    Stage::Conflicted { work, files: files.to_vec() }
}

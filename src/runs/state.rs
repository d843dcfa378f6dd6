//! Where a run and each of its steps stand, worked out from the facts. No I/O.

use jiff::Timestamp;

use crate::{
    domain::{
        evidence::Candidate,
        job::{Job, Status},
        review::Verdict,
        run::{FinalChecks, Gate, Run, RunHistory, StepEvent},
        task::{Task, WarningKind},
        workplan::Step,
    },
    id::{CommitId, JobId, StepId},
};

/// With one of these, passing checks are not enough to commit a step.
const CALL_FOR_REVIEW: [WarningKind; 4] = [
    WarningKind::UsesCheckout,
    WarningKind::StaleBuild,
    WarningKind::StaleDependencies,
    WarningKind::PrivateFiles,
];

pub struct RunState {
    /// The run's newest job.
    pub job: Job,
    pub run: Run,
    pub history: RunHistory,
    /// Absent until the branch is made, and if someone deletes it.
    pub tip: Option<CommitId>,
    /// In the plan's order, so each follows those that it depends on.
    pub steps: Vec<StepState>,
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
    AwaitsDependencies,
    /// One of its dependencies cannot go on by itself.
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

/// All that can change about a task, and that its stage rests on.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    pub task: JobId,
    has_ended: bool,
    reviewed_at: Option<Timestamp>,
    continued_as: Option<JobId>,
    is_closed: bool,
    last_check_job: Option<Job>,
}

impl Standing {
    pub fn of(task: &Task) -> Self {
        Self {
            task: task.job.id,
            has_ended: task.job.has_ended(),
            reviewed_at: task.review.as_ref().map(|review| review.reviewed_at),
            continued_as: task.continued_as,
            is_closed: task.is_closed(),
            last_check_job: task.last_check_job.clone(),
        }
    }
}

impl StepState {
    /// Its task, if that was cancelled or interrupted and can still be continued.
    pub fn stopped_task(&self) -> Option<&Task> {
        match (&self.stage, &self.task) {
            (Stage::Cancelled | Stage::Interrupted, Some(task)) if !task.is_closed() => Some(task),
            _ => None,
        }
    }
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
                Some(task) if history.in_submodule(&step.id, task.job.id).is_some() => {
                    Stage::Failed
                }
                Some(task) => {
                    with_conflict(stage_of_task(step, task, run.gate), &history, &step.id, task)
                }
                None => stage_before_start(step, &steps),
            };
            steps.push(StepState { id: step.id.clone(), task, stage });
        }
        Self { job, run, history, tip: branch.tip, steps }
    }

    pub fn is_finished(&self) -> bool {
        self.history.finished_at(&self.run.workplan).is_some()
    }

    /// The final checks, if they ran on the branch as it now is.
    pub fn final_checks(&self) -> Option<&FinalChecks> {
        self.history.final_checks().filter(|checks| Some(&checks.commit) == self.tip.as_ref())
    }
}

fn stage_before_start(step: &Step, earlier: &[StepState]) -> Stage {
    let dependencies = || earlier.iter().filter(|other| step.depends_on.contains(&other.id));
    if dependencies().any(|other| other.stage.blocks_others()) {
        Stage::Blocked
    } else if dependencies().all(|other| other.stage == Stage::Committed) {
        Stage::Ready
    } else {
        Stage::AwaitsDependencies
    }
}

fn stage_of_task(step: &Step, task: &Task, gate: Gate) -> Stage {
    if task.check_under_way().is_some() {
        return Stage::Running;
    }
    match task.verdict() {
        Some(Verdict::Approve) if task.has_failed_since_approval() => return Stage::Failed,
        Some(Verdict::Approve) => return stage_of_approved_work(task),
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

fn stage_of_approved_work(task: &Task) -> Stage {
    match task.approved_work() {
        Some(work) => Stage::Passed(work),
        // The approval's own snapshot fell short, and another can do better.
        None if task.can_be_approved_whole() && !task.is_closed() => Stage::NeedsReview,
        None => Stage::Failed,
    }
}

fn stage_of_unreviewed_work(step: &Step, task: &Task, gate: Gate) -> Stage {
    let evidence = &task.report.evidence;
    if task.objection().is_some() {
        return Stage::Failed;
    }
    let needs_a_person = !evidence.unrecorded.is_empty()
        || !evidence.unmarked_conflicts.is_empty()
        || !task.doubts().is_empty()
        || CALL_FOR_REVIEW.into_iter().any(|kind| task.report.has_warning(kind));
    if gate != Gate::Checks || step.checks.is_empty() || needs_a_person {
        return Stage::NeedsReview;
    }
    task.checked_work().map_or(Stage::Failed, Stage::Passed)
}

/// A conflict goes back to the worker once. After that it is the host's, and each round that the
/// host then asks for earns one more return.
fn with_conflict(stage: Stage, history: &RunHistory, step: &StepId, task: &Task) -> Stage {
    let Some(files) = history.open_conflict(step, task.job.id) else { return stage };
    let Stage::Passed(work) = stage else { return Stage::Failed };
    let was_returned = history.of_step(step).any(|(_, event)| *event == StepEvent::Returned);
    // Had the run continued the parent, it would have recorded that conflict as returned.
    let is_round_of_host =
        task.parent.is_some_and(|parent| history.open_conflict(step, parent).is_some());
    if task.is_closed() || (was_returned && !is_round_of_host) {
        return Stage::Failed;
    }
    Stage::Conflicted { work, files: files.to_vec() }
}

//! Where a run and each of its steps stand, worked out from the facts. No I/O.

use jiff::Timestamp;

use super::conflicts::is_of_conflict;
use crate::{
    domain::{
        evidence::Candidate,
        finding::Finding,
        job::{FailureKind, Job, Status},
        overrides::Override,
        proposal::Proposal,
        review::Verdict,
        run::{FinalChecks, Gate, Run, RunHistory},
        task::{Spec, Task, WarningKind},
        workplan::Step,
    },
    id::{CommitId, JobId, StepId},
};

/// With one of these, passing checks are not enough to commit a step.
const CALL_FOR_REVIEW: [WarningKind; 5] = [
    WarningKind::RunnerConflict,
    WarningKind::UsesCheckout,
    WarningKind::StaleBuild,
    WarningKind::StaleDependencies,
    WarningKind::PrivateFiles,
];

/// A step that has failed with one of these is retried like one that was stopped.
const NOT_ITS_FAULT: [FailureKind; 3] =
    [FailureKind::Budget, FailureKind::Quota, FailureKind::Runner];

pub struct RunState {
    /// The run's newest job.
    pub job: Job,
    pub run: Run,
    pub history: RunHistory,
    /// Absent until the branch is made, and if someone deletes it.
    pub tip: Option<CommitId>,
    /// In the plan's order, so each follows those that it depends on. A repair comes last.
    pub steps: Vec<StepState>,
    pub proposal: Option<Proposal>,
    /// The latest job that was asked to open its pull request.
    pub pull_request_job: Option<Job>,
}

pub struct BranchState {
    pub tip: Option<CommitId>,
    /// The steps whose commits it has.
    pub steps: Vec<StepId>,
}

pub struct StepState {
    pub plan: Step,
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
    /// Its worktree was discarded, so it has to start again.
    Discarded,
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
    /// Its task has failed so, and the host has not decided otherwise since.
    pub fn is_stopped_by(&self, kind: FailureKind) -> bool {
        self.task.as_ref().is_some_and(|task| {
            task.has_failed_with(kind) && task.verdict().is_none() && !task.is_closed()
        })
    }

    /// When it was stopped through no fault of its own, if a request can take it up again.
    pub fn stopped_at(&self) -> Option<Timestamp> {
        let task = self.task.as_ref()?;
        match self.stage {
            Stage::Cancelled | Stage::Interrupted if !task.is_closed() => task.job.ended_at(),
            Stage::Failed if NOT_ITS_FAULT.into_iter().any(|kind| self.is_stopped_by(kind)) => {
                task.job.ended_at()
            }
            Stage::Discarded => task.delivered().next_back()?.job.ended_at(),
            _ => None,
        }
    }
}

impl Stage {
    pub fn has_live_task(&self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    pub fn waits_for_host(&self) -> bool {
        *self == Self::NeedsReview || (self.blocks_others() && *self != Self::Blocked)
    }

    fn blocks_others(&self) -> bool {
        matches!(
            self,
            Self::Blocked
                | Self::Failed
                | Self::TimedOut
                | Self::Cancelled
                | Self::Interrupted
                | Self::Discarded
        )
    }
}

impl RunState {
    /// `tasks` has an entry for each of the run's steps.
    pub fn new(
        job: Job,
        run: Run,
        history: RunHistory,
        tasks: Vec<Option<Task>>,
        branch: BranchState,
    ) -> Self {
        let mut steps: Vec<StepState> = Vec::new();
        for (step, task) in run.steps(&history).into_iter().zip(tasks) {
            let stage = match &task {
                _ if branch.steps.contains(&step.id) => Stage::Committed,
                Some(task) if task.is_discarded() => Stage::Discarded,
                Some(task) if history.in_submodule(&step.id, task.job.id).is_some() => {
                    Stage::Failed
                }
                Some(task) => {
                    let stage = stage_of_task(task, run.gate);
                    with_conflict(stage, &history, &step.id, task, branch.tip.as_ref())
                }
                None => stage_before_start(&step, &steps),
            };
            steps.push(StepState { plan: step, task, stage });
        }
        Self { job, run, history, tip: branch.tip, steps, proposal: None, pull_request_job: None }
    }

    pub fn is_finished(&self) -> bool {
        self.history.finished_at(&self.run).is_some()
    }

    pub fn planned_steps(&self) -> &[StepState] {
        &self.steps[..self.run.workplan.steps.len()]
    }

    pub fn repair(&self) -> Option<&StepState> {
        self.steps.get(self.run.workplan.steps.len())
    }

    pub fn step(&self, id: &StepId) -> Option<&StepState> {
        self.steps.iter().find(|step| step.plan.id == *id)
    }

    /// Whether all that the step depends on is on the branch.
    pub fn has_dependencies_of(&self, step: &StepState) -> bool {
        let is_committed = |id| self.step(id).is_some_and(|other| other.stage == Stage::Committed);
        step.plan.depends_on.iter().all(is_committed)
    }

    /// The newest task of each step that has one.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.steps.iter().flat_map(|step| &step.task)
    }

    /// Those of the steps that are on the branch.
    pub fn committed_tasks(&self) -> impl Iterator<Item = &Task> {
        self.steps.iter().filter(|step| step.stage == Stage::Committed).flat_map(|step| &step.task)
    }

    pub fn overrides(&self) -> Vec<Override> {
        self.committed_tasks().flat_map(Task::overrides).collect()
    }

    /// The branch's first commit then holds that work.
    pub fn began_with_uncommitted_work(&self) -> bool {
        self.history.home().is_some_and(|home| Some(&home.head) != self.history.base())
    }

    /// For the finished branch: the steps' checks as the host has left them, then the run's own.
    pub fn final_spec(&self) -> Spec {
        let mut spec = Spec { checks: Vec::new(), ..self.run.template.clone() };
        for task in self.planned_steps().iter().flat_map(|step| &step.task) {
            // One for a conflict has done its job once it has passed, which an override can skip.
            let is_done = |check: &String| {
                is_of_conflict(check)
                    && task.checks().iter().any(|it| it.command == *check && it.passed())
            };
            spec.add_checks(task.spec.checks.iter().filter(|check| !is_done(check)).cloned());
        }
        if let Some(repair) = self.repair().filter(|step| step.stage == Stage::Committed) {
            let dropped = repair.task.iter().flat_map(|task| &task.spec.dropped_checks);
            let dropped: Vec<&String> = dropped.collect();
            spec.checks.retain(|check| !dropped.contains(&check));
            spec.add_checks(repair.task.iter().flat_map(|task| task.spec.finding_checks.clone()));
        }
        spec.add_checks(self.run.template.checks.clone());
        spec.finding_checks =
            self.tasks().flat_map(|task| task.spec.finding_checks.clone()).collect();
        Spec { overrides: self.overrides(), ..spec }
    }

    /// The final checks, if they ran on the branch as it now is.
    pub fn final_checks(&self) -> Option<&FinalChecks> {
        self.history.final_checks().filter(|checks| Some(&checks.commit) == self.tip.as_ref())
    }
}

fn stage_before_start(step: &Step, earlier: &[StepState]) -> Stage {
    let dependencies = || earlier.iter().filter(|other| step.depends_on.contains(&other.plan.id));
    if dependencies().any(|other| other.stage.blocks_others()) {
        Stage::Blocked
    } else if dependencies().all(|other| other.stage == Stage::Committed) {
        Stage::Ready
    } else {
        Stage::AwaitsDependencies
    }
}

fn stage_of_task(task: &Task, gate: Gate) -> Stage {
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
        Status::Succeeded => stage_of_unreviewed_work(task, gate),
        Status::Failed => Stage::Failed,
        Status::TimedOut => Stage::TimedOut,
        Status::Cancelled => Stage::Cancelled,
        Status::Interrupted => Stage::Interrupted,
    }
}

fn stage_of_approved_work(task: &Task) -> Stage {
    match task.approved_work() {
        Some(_) if task.is_approval_outdated() => Stage::NeedsReview,
        Some(work) => Stage::Passed(work),
        // The approval's own snapshot fell short, and another can do better.
        None if task.can_be_approved_whole() && !task.is_closed() => Stage::NeedsReview,
        None => Stage::Failed,
    }
}

fn stage_of_unreviewed_work(task: &Task, gate: Gate) -> Stage {
    let evidence = &task.report.evidence;
    if task.objection().is_some() {
        return Stage::Failed;
    }
    let needs_a_person = !evidence.unrecorded.is_empty()
        || !evidence.unmarked_conflicts.is_empty()
        || !task.doubts().is_empty()
        || task.findings.iter().any(Finding::is_open)
        || task.has_asked_question()
        || CALL_FOR_REVIEW.into_iter().any(|kind| task.report.has_warning(kind));
    if gate != Gate::Checks || !is_shown_to_work(task) || needs_a_person {
        return Stage::NeedsReview;
    }
    task.checked_work().map_or(Stage::Failed, Stage::Passed)
}

/// It is not if it has no checks, or only ones that were overridden and pass no test.
fn is_shown_to_work(task: &Task) -> bool {
    let tests = task.comparison().and_then(|found| found.counts).unwrap_or_default();
    let is_overridden = |command: &String| {
        task.comparison().is_some_and(|found| found.overridden.contains(command))
    };
    let mut own = task.checks().iter().filter(|check| !is_of_conflict(&check.command));
    let was_approved_so = task.spec.overrides.iter().any(|given| given.chain == task.chain);
    own.any(|check| !is_overridden(&check.command) || tests.passed > 0 || was_approved_so)
}

/// A conflict goes back to the worker once for each tip of the branch. After that it is the host's,
/// and each round that the host then asks for earns one more return.
fn with_conflict(
    stage: Stage,
    history: &RunHistory,
    step: &StepId,
    task: &Task,
    tip: Option<&CommitId>,
) -> Stage {
    let Some(files) = history.open_conflict(step, task.job.id) else { return stage };
    let Stage::Passed(work) = stage else { return Stage::Failed };
    // It starts again. Otherwise its worker would be shown, as its own side, lines of the old
    // branch that this one must not have.
    if history.is_kept(step) {
        return Stage::Ready;
    }
    let was_returned = history.was_returned(step) && task.starting_commit() == tip;
    // Had the run continued the parent, it would have recorded that conflict as returned.
    let is_round_of_host =
        task.parent.is_some_and(|parent| history.open_conflict(step, parent).is_some());
    if task.is_closed() || (was_returned && !is_round_of_host) {
        return Stage::Failed;
    }
    Stage::Conflicted { work, files: files.to_vec() }
}

use jiff::Timestamp;

use super::*;
use crate::{
    domain::{
        delivery::{Carry, Delivery, DeliveryAction, Worktree},
        evidence::{Changes, CheckResult, Snapshot, Trees},
        finding::{Finding, FindingId, FindingStatus, Remark},
        history::{Attempt, AttemptEnd},
        job::{FailureKind, Job, Kind, Outcome},
        proof::Comparison,
        review::{Review, Verdict},
        run::{FinalChecks, Gate, Run, RunEntry, RunHistory, StepEvent},
        task::{Spec, Task, WorkerOptions},
        workplan::{Step, Workplan},
    },
    id::{PlanId, RunId, TreeId},
    runs::state::BranchState,
};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// The facts about a run of the steps `a`, `b` and `c`, where `c` depends on the other two.
struct Facts {
    job: Job,
    run: Run,
    history: Vec<RunEntry>,
    tasks: Vec<Option<Task>>,
    branch: BranchState,
}

fn check(passed: bool) -> CheckResult {
    let exit_code = Some(if passed { 0 } else { 1 });
    let (command, output_tail) = ("check".into(), String::new());
    CheckResult { command, exit_code, timed_out: false, seconds: 0.0, output_tail }
}

fn queued_task() -> Task {
    let job = Job::queued(JobId::random(), Kind::Task, None, NOW);
    let chain = job.id;
    Task::unrecorded(job, "/p".into(), chain, Spec::default())
}

fn end(task: &mut Task, outcome: Outcome) {
    task.job = task.job.start(NOW).unwrap().end(outcome, NOW).unwrap();
}

fn succeed(task: &mut Task, passed: bool) {
    end(task, Outcome::Succeeded);
    let snapshot = Snapshot::of_tree(TreeId::new("tree"));
    task.report.evidence.trees = Some(Trees::starting_at(snapshot));
    task.report.evidence.changes = Some(Changes { files: Vec::new(), file_count: 0 });
    let end = Some(AttemptEnd { answer: Some("done".into()), ..AttemptEnd::default() });
    task.history.attempts.push(Attempt { end, checks: vec![check(passed)], ..Attempt::default() });
}

fn review(task: &mut Task, verdict: Verdict) {
    task.review = Some(Review {
        verdict,
        evidence: Vec::new(),
        feedback: None,
        override_reason: None,
        snapshot: Some(TreeId::new("reviewed")),
        manifest: None,
        candidate: Some(Candidate {
            base: Snapshot::of_tree(TreeId::new("tree")),
            work: Snapshot::of_tree(TreeId::new("reviewed")),
        }),
        edited_since_run: Vec::new(),
        reviewed_at: NOW,
    });
}

impl Facts {
    fn new() -> Self {
        let step = |id: &str, after: &[&str]| Step {
            id: StepId::new(id),
            checks: vec!["check".into()],
            depends_on: after.iter().copied().map(StepId::new).collect(),
            ..Step::default()
        };
        let steps = vec![step("a", &[]), step("b", &[]), step("c", &["a", "b"])];
        let run = Run {
            id: RunId::random(),
            plan: PlanId(1),
            revision: 1,
            title: String::new(),
            workplan: Workplan { steps, ..Workplan::default() },
            cwd: "/p".into(),
            branch: "branch".into(),
            gate: Gate::Checks,
            max_parallel: 4,
            template: Spec::default(),
            setup: None,
            retry_stopped: false,
            retry_options: WorkerOptions::default(),
            options: Vec::new(),
        };
        Self {
            job: Job::queued(JobId::random(), Kind::Run, None, NOW),
            run,
            history: vec![RunEntry::Based(CommitId::new("base"))],
            tasks: vec![None; 3],
            branch: BranchState { tip: Some(CommitId::new("tip")), steps: Vec::new() },
        }
    }

    /// Takes in one thing that happened: to the run, or with a prefix such as `a.` to a step.
    fn then(&mut self, happening: &str) {
        match happening.split_once('.') {
            Some((step, what)) => self.happen_to_step(step, what),
            None => self.happen_to_run(happening),
        }
    }

    fn happen_to_run(&mut self, what: &str) {
        match what {
            "new" => self.history.clear(),
            "no-branch" => self.branch = BranchState { tip: None, steps: Vec::new() },
            "branch-moved" => self.branch.tip = Some(CommitId::new("moved")),
            "branch-reset" => self.branch.steps.clear(),
            "one-at-a-time" => self.run.max_parallel = 1,
            "review-gate" => self.run.gate = Gate::Review,
            "unknown-gate" => self.run.gate = Gate::Unknown,
            "next-job" => self.job.id = JobId::random(),
            "retry" => self.run.retry_stopped = true,
            "all-committed" => {
                for step in ["a", "b", "c"] {
                    self.happen_to_step(step, "passes");
                    self.happen_to_step(step, "committed");
                }
            }
            "another-check" => self.run.template.checks.push("another".into()),
            "is-setup" => self.run.setup = Some("check".into()),
            "checks-pass" | "checks-fail" | "checks-fail-for-0-1" => {
                self.history.push(RunEntry::Checked(FinalChecks {
                    comparison: (what != "checks-fail-for-0-1").then(Comparison::default),
                    job: self.job.id,
                    commit: self.branch.tip.clone().unwrap(),
                    results: vec![check(what == "checks-pass")],
                    refused: Vec::new(),
                }))
            }
            other => panic!("{other}?"),
        }
    }

    fn happen_to_step(&mut self, step: &str, what: &str) {
        let index = ["a", "b", "c", "repair"].iter().position(|id| *id == step).unwrap();
        if index == self.tasks.len() {
            self.tasks.push(None);
            let (step, event) = (StepId::new(step), StepEvent::Started);
            self.history.push(RunEntry::Step { step, task: JobId::random(), event });
        }
        let task = self.tasks[index].get_or_insert_with(queued_task);
        let id = task.job.id;
        let mut record = |event| {
            self.history.push(RunEntry::Step { step: StepId::new(step), task: id, event });
        };
        match what {
            "queued" => {}
            "passes" => succeed(task, true),
            "fails-checks" => succeed(task, false),
            "fails" => end(task, Outcome::Failed(FailureKind::Model.failure("", ""))),
            "out-of-quota" => end(task, Outcome::Failed(FailureKind::Quota.failure("", ""))),
            "capped" => end(task, Outcome::Failed(FailureKind::Budget.failure("", ""))),
            "times-out" => end(task, Outcome::TimedOut),
            "stopped" => end(task, Outcome::Stopped),
            "stopped-later" => task.job = task.job.end(Outcome::Stopped, Timestamp::MAX).unwrap(),
            "has-no-checks" => task.history.attempts[0].checks.clear(),
            "has-finding" => {
                let (id, remark) = (FindingId(1), Remark::default());
                task.findings.push(Finding { id, remark, status: FindingStatus::Open });
            }
            "too-large" => task.report.evidence.unrecorded.push("big".into()),
            "no-snapshot" => task.report.evidence.changes = None,
            "approved" => review(task, Verdict::Approve),
            "rejected" => review(task, Verdict::RequestChanges),
            "discarded" => {
                let job = Job::queued(JobId::random(), Kind::Delivery, None, NOW);
                let job = job.start(NOW).unwrap().end(Outcome::Succeeded, NOW).unwrap();
                task.deliveries.push(Delivery { job, action: DeliveryAction::Discard });
            }
            "unmarked-conflict" => task.report.note_unmarked_conflicts(vec!["file".into()]),
            "in-submodule" => record(StepEvent::InSubmodule(vec!["lib/file".into()])),
            "continued" => {
                *task = Task { parent: Some(id), spec: task.spec.clone(), ..queued_task() }
            }
            "conflicts" => record(StepEvent::Conflicted(vec!["file".into()])),
            "returned" => {
                record(StepEvent::Returned);
                *task = Task { parent: Some(id), ..queued_task() };
                task.spec.worktree = Some(Worktree {
                    repository: "/p".into(),
                    root: "/w".into(),
                    branch: None,
                    commit: self.branch.tip.clone(),
                    carry: Carry::default(),
                    setup: None,
                });
            }
            "committed" => {
                record(StepEvent::Committed(Some(CommitId::new(step))));
                self.branch.steps.push(StepId::new(step));
            }
            other => panic!("{other}?"),
        }
    }

    /// The action, with steps in place of their tasks.
    fn decision(self) -> String {
        let history = RunHistory(self.history);
        let state = RunState::new(self.job, self.run, history, self.tasks, self.branch);
        let step_of = |id: &JobId| {
            let is_its =
                |step: &&StepState| step.task.as_ref().is_some_and(|task| task.job.id == *id);
            state.steps.iter().find(is_its).unwrap().plan.id.to_string()
        };
        match decide(&state) {
            Action::CreateBranch => "create".into(),
            Action::Start { step, at } => format!("start {step} at {at}"),
            Action::Retry { task } => format!("retry {}", step_of(&task)),
            Action::Commit(work) => format!("commit {} {}", work.step, work.candidate.work.tree),
            Action::ReturnConflict { work, files } => format!("return {} {}", work.step, files[0]),
            Action::CheckBranch { at } => format!("check {at}"),
            Action::Repair { at } => format!("repair {at}"),
            Action::Wait(tasks) => {
                format!("wait {}", tasks.iter().map(step_of).collect::<String>())
            }
            Action::End => "end".into(),
        }
    }
}

#[track_caller]
fn assert_decisions(table: &[(&str, &str)]) {
    for (story, expected) in table {
        let mut facts = Facts::new();
        for happening in story.split_whitespace() {
            facts.then(happening);
        }
        assert_eq!(facts.decision(), *expected, "after: {story}");
    }
}

#[test]
fn steps_start_once_their_dependencies_are_on_the_branch() {
    assert_decisions(&[
        ("new no-branch", "create"),
        ("no-branch", "create"),
        ("", "start a at tip"),
        ("a.queued", "start b at tip"),
        ("a.queued one-at-a-time", "wait a"),
        ("a.queued b.queued", "wait ab"),
        ("a.passes", "commit a tree"),
        ("a.passes a.committed b.queued", "wait b"),
        ("a.passes a.committed b.passes b.committed branch-moved", "start c at moved"),
    ]);
}

#[test]
fn only_work_that_has_passed_is_committed() {
    assert_decisions(&[
        ("a.fails-checks b.queued", "wait b"),
        ("a.fails-checks a.approved", "commit a reviewed"),
        ("a.fails b.times-out", "end"),
        ("a.passes a.no-snapshot b.fails", "end"),
        ("a.passes a.too-large b.fails", "end"),
        ("a.passes a.in-submodule a.approved b.fails", "end"),
        ("a.passes a.has-no-checks b.fails", "end"),
        ("a.passes a.has-finding b.fails", "end"),
        ("a.passes a.approved a.discarded b.fails", "end"),
        ("a.fails b.fails c.passes", "end"),
        ("a.passes a.rejected b.fails", "end"),
        ("a.passes a.rejected a.continued b.fails", "wait a"),
        ("review-gate a.passes b.passes", "end"),
        ("unknown-gate a.passes b.passes", "end"),
        ("review-gate a.passes b.passes b.approved", "commit b reviewed"),
    ]);
}

#[test]
fn a_stopped_step_is_retried_only_on_request() {
    assert_decisions(&[
        ("a.stopped b.fails", "end"),
        ("a.stopped b.fails retry", "retry a"),
        ("retry a.stopped-later b.fails", "end"),
        ("a.stopped b.queued retry one-at-a-time", "wait b"),
        ("a.stopped a.discarded b.fails", "end"),
        ("a.stopped a.discarded b.fails retry", "start a at tip"),
        ("a.times-out b.fails retry", "end"),
        ("a.capped b.out-of-quota", "end"),
        ("a.capped b.fails retry", "retry a"),
        ("a.fails b.out-of-quota retry", "retry b"),
        ("a.capped a.rejected b.fails retry", "end"),
    ]);
}

#[test]
fn a_conflict_goes_back_once_for_each_tip_and_again_for_each_round_of_the_host() {
    let once = "b.fails a.passes a.conflicts";
    let twice = &format!("{once} a.returned a.passes a.conflicts");
    let after_host = &format!("{twice} a.continued a.passes a.conflicts");
    assert_decisions(&[
        (once, "return a file"),
        (&format!("{once} a.discarded"), "end"),
        (&format!("{once} a.too-large a.approved"), "return a file"),
        (&format!("{once} a.returned"), "wait a"),
        (&format!("{once} a.returned a.passes"), "commit a tree"),
        (&format!("{once} a.returned a.passes a.unmarked-conflict"), "end"),
        (
            &format!("{once} a.returned a.passes a.unmarked-conflict a.approved"),
            "commit a reviewed",
        ),
        (twice, "end"),
        (&format!("{twice} a.approved"), "end"),
        (&format!("{twice} branch-moved"), "return a file"),
        (after_host, "return a file"),
        (&format!("{after_host} a.returned a.passes a.conflicts"), "end"),
    ]);
}

#[test]
fn the_finished_branch_is_checked_once_by_each_job() {
    assert_decisions(&[
        ("all-committed", "check tip"),
        ("all-committed checks-fail repair.fails", "end"),
        ("all-committed checks-pass another-check next-job", "check tip"),
        ("all-committed checks-fail next-job", "check tip"),
        ("all-committed checks-fail branch-moved", "check moved"),
        ("all-committed checks-fail branch-reset", "commit a tree"),
        ("all-committed checks-pass next-job no-branch", "end"),
        // Passed checks do not stand for a step that never ran.
        ("a.passes a.committed checks-pass", "start b at tip"),
    ]);
}

#[test]
fn the_branch_holds_still_while_a_conflict_is_resolved() {
    let returned = "b.passes b.conflicts b.returned a.passes";
    assert_decisions(&[
        (returned, "wait b"),
        (&format!("{returned} b.passes"), "commit b tree"),
        (&format!("{returned} b.passes b.unmarked-conflict"), "end"),
        (&format!("{returned} b.fails"), "commit a tree"),
        (&format!("{returned} a.conflicts"), "wait b"),
    ]);
}

#[test]
fn a_branch_that_fails_gets_one_repair() {
    let failed = "all-committed checks-fail";
    let repaired = &format!("{failed} repair.passes repair.committed branch-moved");
    assert_decisions(&[
        (failed, "repair tip"),
        (&format!("{failed} repair.queued"), "wait repair"),
        (&format!("{failed} repair.passes"), "commit repair tree"),
        (repaired, "check moved"),
        (&format!("{repaired} checks-fail"), "end"),
        (&format!("{failed} repair.fails branch-moved"), "check moved"),
        (&format!("{failed} repair.fails repair.discarded"), "end"),
        (&format!("{failed} repair.fails repair.discarded retry"), "repair tip"),
        (&format!("{failed} is-setup"), "end"),
        ("all-committed checks-fail-for-0-1", "end"),
    ]);
}

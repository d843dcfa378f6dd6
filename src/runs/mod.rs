//! Carries out a plan run. Its steps are ordinary detached tasks, which outlive this job.

use std::time::Duration;

use crate::{
    context::secrets,
    domain::{
        delivery::Worktree,
        evidence::some_of,
        job::Outcome,
        run::{Run, StepState, StepStatus},
        task::{Origin, Spec, Task},
        workplan::Step,
    },
    error::{Code, IoContext, Result},
    evidence::checks::Shell,
    id::{CommitId, JobId, TreeId},
    jobs::{Supervisor, launch::Launch, recovery},
    os::Backoff,
    store::{RequestKey, Store},
    tasks::{new, new::Continuation},
    text,
    workspace::{Merge, Repository, Snapshots, journal, worktree},
};

/// Fails while conflict markers are left, so the usual repair deals with them.
const NO_MARKERS: &str = "! git grep --untracked -nE '^(<{7} current|>{7} yours)'";

/// The branch's tip, and where each step stands.
pub fn survey<'a>(store: &Store, run: &'a Run) -> Result<(Option<CommitId>, Vec<StepState<'a>>)> {
    // The tasks are read first: a step's worktree may go, but only after its commit is there.
    let tasks = store.read(|db| db.step_tasks(run))?;
    if let Some(commit) = run.finished_at() {
        let all: Vec<String> = run.workplan.steps.iter().map(Step::key).collect();
        return Ok((Some(commit.clone()), run.survey(tasks, &all)));
    }
    let repository = Repository::around(&run.cwd, "Move the project back.")?;
    let tip = repository.branch_tip(&run.branch)?;
    let committed = run
        .base
        .as_ref()
        .zip(tip.as_ref())
        .map(|(base, tip)| repository.committed_steps(base, tip));
    Ok((tip, run.survey(tasks, &committed.transpose()?.unwrap_or_default())))
}

pub fn run(supervisor: &Supervisor) -> Result<Outcome> {
    let Supervisor { id, store, files, .. } = supervisor;
    let mut run = store.read(|db| db.run(*id))?;
    let cwd = run.cwd.clone();
    let repository = Repository::around(&cwd, "Move the project back.")?;
    let base = run
        .base
        .clone()
        .map_or_else(|| repository.commit_as_it_is(&files.dir, secrets::is_secret_file), Ok)?;
    run.base = Some(base.clone());
    store.write(|db| db.save_run(*id, &run))?;
    let tip = match repository.branch_tip(&run.branch)? {
        Some(tip) => tip,
        None => repository.set_branch(&run.branch, &base).map(|()| base)?,
    };

    let root = store.dir.run_worktree(run.key);
    let bench = Worktree {
        repository: repository.root().into(),
        root,
        branch: None,
        commit: Some(tip),
        carry: None,
        setup: None,
    };
    let mut runner = Runner {
        supervisor,
        snapshots: Snapshots::open(store.dir.root())?,
        repository,
        bench,
        run,
    };
    let outcome = runner.reset_bench().and_then(|()| runner.drive());
    worktree::remove(&runner.bench).and(outcome)
}

struct Runner<'a> {
    supervisor: &'a Supervisor,
    snapshots: Snapshots,
    repository: Repository<'a>,
    /// A worktree at the branch's tip, where steps are merged and the last checks run.
    bench: Worktree,
    run: Run,
}

impl Runner<'_> {
    fn reset_bench(&self) -> Result<()> {
        worktree::create(&self.bench, &self.snapshots)
    }

    /// Goes on until the plan is done, or nothing more can happen without the host.
    fn drive(&mut self) -> Result<Outcome> {
        let Supervisor { store, stop, .. } = self.supervisor;
        let mut revive = self.run.revive;
        while !stop.is_requested() {
            let run = self.run.clone();
            let (tip, states) = survey(store, &run)?;
            if tip.is_some() && tip != self.bench.commit {
                // Someone has committed to the branch.
                self.bench.commit = tip;
                self.reset_bench()?;
            }
            let is_stopped = |state: &&StepState| {
                matches!(state.status, StepStatus::Cancelled | StepStatus::Interrupted)
            };
            if std::mem::take(&mut revive) {
                for task in states.iter().filter(is_stopped).filter_map(|state| state.task.as_ref())
                {
                    self.send_back(task, task.spec.clone(), None, None)?;
                }
            } else if let Some((state, task, trees)) = states
                .iter()
                .find_map(|state| Some((state, state.task.as_ref()?, state.passed.as_ref()?)))
            {
                self.land(state.step, task, trees)?;
            } else if states.iter().all(|state| state.status == StepStatus::Succeeded) {
                return self.verify();
            } else {
                let busy = states.iter().filter(|state| state.is_under_way()).count();
                let room = (run.max_parallel as usize).saturating_sub(busy);
                let ready: Vec<_> =
                    states.iter().filter(|state| state.may_start).take(room).collect();
                if ready.is_empty() && busy == 0 {
                    return Ok(Outcome::Succeeded);
                }
                ready.iter().try_for_each(|state| self.start(state.step))?;
                if ready.is_empty() {
                    self.await_change(&states)?;
                }
            }
        }
        Ok(Outcome::Stopped)
    }

    /// Waits for a step's task to move, or for the host to review or continue one.
    fn await_change(&self, states: &[StepState]) -> Result<()> {
        let Supervisor { store, stop, .. } = self.supervisor;
        let mark =
            |task: Option<&Task>| task.map(|task| (task.job.id, task.job.status(), task.verdict()));
        let ids: Vec<JobId> =
            states.iter().filter_map(|state| Some(state.task.as_ref()?.job.id)).collect();
        let backoff = Backoff::up_to(Duration::from_millis(250));
        while !stop.is_requested() {
            recovery::recover(store, &ids)?;
            let now = store.read(|db| db.step_tasks(&self.run))?;
            if now
                .iter()
                .zip(states)
                .any(|(now, was)| mark(now.as_ref()) != mark(was.task.as_ref()))
            {
                break;
            }
            backoff.pause();
        }
        Ok(())
    }

    fn start(&self, step: &Step) -> Result<()> {
        let (Supervisor { store, settings, .. }, run) = (self.supervisor, &self.run);
        let receipt = RequestKey { request_id: run.receipt(step), fingerprint: String::new() };
        let assignment = run.workplan.assignment(&run.title, step);
        Launch::prepare(store)?.task(settings, Some(&receipt), true, |_, launch| {
            let spec = Spec {
                criteria: assignment.criteria,
                checks: assignment.checks,
                origin: Some(Origin { plan: run.plan, step: Some(step.id.clone()) }),
                worktree: Some(new::worktree(
                    launch,
                    self.repository.root(),
                    self.bench.commit.clone(),
                    run.setup.clone(),
                )),
                ..run.template.clone()
            };
            new::first(launch, run.cwd.clone(), spec, assignment.prompt)
        })?;
        Ok(())
    }

    /// Continues a step's chain without spending a review round.
    fn send_back(
        &self,
        task: &Task,
        spec: Spec,
        request: Option<String>,
        receipt: Option<&RequestKey>,
    ) -> Result<()> {
        let Supervisor { store, settings, .. } = self.supervisor;
        let sent = Launch::prepare(store)?.task(settings, receipt, true, |db, launch| {
            let parent = db.task(task.job.id)?;
            parent.require_open()?;
            new::next(
                db,
                launch,
                parent,
                Continuation { spec, round: task.round, request, fresh_session: false },
            )
        });
        // The host may have got there first, which is as good.
        sent.map(drop)
            .or_else(|error| if error.code == Code::InvalidState { Ok(()) } else { Err(error) })
    }

    /// Makes a passed step one commit on the branch.
    fn land(&mut self, step: &Step, task: &Task, trees: &(TreeId, TreeId)) -> Result<()> {
        let dir = self.bench.dir_for(&self.run.cwd);
        let mut merge = Merge::new(&self.snapshots, &dir);
        merge.add(&trees.0, &trees.1)?;
        let (edits, conflicts) = merge.finish();
        if !conflicts.is_empty() {
            return self.resolve(step, task, trees, conflicts);
        }
        journal::write_all(&dir, &edits).cannot("write to", &dir)?;
        let paths: Vec<_> =
            edits.iter().map(|edit| self.repository.prefix().join(&edit.path)).collect();
        let subject = text::one_line(step.name(), 200);
        let message =
            format!("{subject}\n\nFrom plan {}, made by task {}.", self.run.plan, task.job.id);
        let commit = Repository::around(&self.bench.root, "Run it again.")?.commit_step(
            &paths,
            &message,
            &step.key(),
        )?;
        self.repository.set_branch(&self.run.branch, &commit)?;
        self.bench.commit = Some(commit);
        // What no snapshot could hold is nowhere but in the worktree.
        task.spec
            .worktree
            .iter()
            .filter(|_| task.report.evidence.unrecorded.is_empty())
            .try_for_each(worktree::remove)
    }

    /// The worker gets the merge once, in a worktree made anew at the tip. After that the host does.
    fn resolve(
        &mut self,
        step: &Step,
        task: &Task,
        trees: &(TreeId, TreeId),
        conflicts: Vec<String>,
    ) -> Result<()> {
        let Supervisor { id, store, .. } = self.supervisor;
        let receipt = RequestKey {
            request_id: format!("conflict/{}", self.run.receipt(step)),
            fingerprint: String::new(),
        };
        let earlier = store.read(|db| db.task_for(&receipt))?;
        // A round that the host asked for has earned the step another go.
        let given_up =
            self.run.conflicts.iter().any(|(conflicted, _)| Some(*conflicted) == task.parent);
        if earlier.is_some() && !given_up {
            self.run.conflicts.push((task.job.id, conflicts));
            return store.write(|db| db.save_run(*id, &self.run));
        }
        let mut spec = task.spec.clone();
        spec.feedback = None;
        spec.checks.retain(|check| check != NO_MARKERS);
        spec.checks.push(NO_MARKERS.into());
        if let Some(worktree) = &mut spec.worktree {
            (worktree.commit, worktree.carry) = (self.bench.commit.clone(), Some(trees.clone()));
        }
        let request = format!(
            "Other steps have been merged meanwhile, and your work now lies on top of theirs. It conflicts in: {}. \
             Resolve that, keeping the intent of both sides, and remove all conflict markers.",
            some_of(&conflicts)
        );
        self.send_back(task, spec, Some(request), earlier.is_none().then_some(&receipt))
    }

    /// Steps that pass alone can fail together, so every check runs again on the merged result.
    fn verify(&mut self) -> Result<Outcome> {
        let Supervisor { id, store, files, .. } = self.supervisor;
        let dir = self.bench.dir_for(&self.run.cwd);
        let shell = Shell { supervisor: self.supervisor, dir: &dir, spec: &self.run.template };
        let mut results = Vec::new();
        for (index, script) in self.run.setup.iter().chain(&self.run.workplan.checks()).enumerate()
        {
            let Some(result) = shell.run(script, files.check_log(0, index)) else {
                return Ok(Outcome::Stopped);
            };
            results.push(result);
        }
        self.run.verified = self.bench.commit.clone().map(|commit| (commit, results));
        store.write(|db| db.save_run(*id, &self.run)).map(|()| Outcome::Succeeded)
    }
}

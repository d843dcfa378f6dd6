//! The tasks that a run starts for its steps.

use super::decide::StepWork;
use crate::{
    domain::{
        delivery::Carry,
        evidence::some_of,
        run::{Run, RunEntry, StepEvent},
        task::{Origin, Spec},
    },
    error::Result,
    id::{CommitId, JobId, StepId},
    jobs::{Supervisor, launch::Launch},
    tasks::{
        new::{self, Continuation},
        options,
    },
    workspace::{CONFLICTS_FOLDER, MARKERS, Repository},
};

/// Starts the step's first task, in a new worktree `at` this commit.
pub fn start(supervisor: &Supervisor, run: &Run, id: &StepId, at: &CommitId) -> Result<()> {
    let launch = Launch::prepare(&supervisor.jobs)?;
    let repository = Repository::around(&run.cwd, "Move the project back.")?;
    let assignment = run.workplan.assignment(&run.title, run.workplan.step(id)?);
    let spec = Spec {
        criteria: assignment.criteria,
        checks: assignment.checks,
        origin: Some(Origin { plan: run.plan, step: Some(id.clone()) }),
        worktree: Some(new::worktree(&launch, &repository, Some(at.clone()), run.setup.clone())?),
        ..run.template.clone()
    };
    let task = new::first(&launch, run.cwd.clone(), spec, assignment.prompt)?;
    let entry = RunEntry::Step { step: id.clone(), task: launch.id, event: StepEvent::Started };
    supervisor.store.write(|db| {
        new::record(db, &launch, &task, None, true)?;
        db.append_to_run(supervisor.id, run, &entry)
    })?;
    launch.spawn(&supervisor.settings, false)
}

pub fn retry(supervisor: &Supervisor, run: &Run, task: JobId) -> Result<()> {
    let spec = spec_to_continue(supervisor, run, task)?;
    send_back(supervisor, run, task, spec, None, None)
}

/// Gives the worker the merge, in a worktree made anew at the branch's tip.
pub fn return_conflict(
    supervisor: &Supervisor,
    run: &Run,
    work: &StepWork,
    files: &[String],
) -> Result<()> {
    let mut spec = spec_to_continue(supervisor, run, work.standing.task)?;
    spec.feedback = None;
    // Only `..` and our own name, so it is safe in a command.
    let area = supervisor.store.read(|db| db.task(work.standing.task))?.area();
    let folder = area.name(CONFLICTS_FOLDER.as_ref());
    // They fail while a conflict is left, so the usual repair deals with that. Only exit code 1
    // means that git looked and found no markers.
    let no_markers = format!("git grep --untracked -nE '{MARKERS}' -- :/; test $? = 1");
    let no_folder = format!("! find {folder} ! -type d 2>/dev/null | grep .");
    spec.add_checks([no_markers, no_folder]);
    if let Some(worktree) = &mut spec.worktree {
        worktree.commit = Some(work.onto.clone());
        worktree.carry = Carry::of(work.candidate.clone());
    }
    let request = format!(
        "Other steps have been merged meanwhile, and your work now lies on top of theirs. \
         It conflicts in: {}. Resolve that, keeping the intent of both sides, and remove all \
         conflict markers. Where markers cannot show a conflict, the file is theirs and your \
         version is under {folder}/: combine the two, then delete that folder.",
        some_of(files)
    );
    let entry = RunEntry::Step {
        step: work.step.clone(),
        task: work.standing.task,
        event: StepEvent::Returned,
    };
    send_back(supervisor, run, work.standing.task, spec, Some(request), Some(entry))
}

/// The task's own spec, with what has been asked of the run since the task began.
fn spec_to_continue(supervisor: &Supervisor, run: &Run, task: JobId) -> Result<Spec> {
    let own = supervisor.store.read(|db| db.task(task))?.spec;
    let mut spec = options::apply(own, run.retry_options.clone(), &run.cwd, &supervisor.settings)?;
    // These hold however long ago they were asked for.
    spec.sandbox |= run.template.sandbox;
    spec.protected_paths.clone_from(&run.template.protected_paths);
    spec.project.clone_from(&run.template.project);
    if let Some(worktree) = &mut spec.worktree {
        worktree.setup.clone_from(&run.setup);
    }
    Ok(spec)
}

/// Continues a step's chain without spending a review round.
fn send_back(
    supervisor: &Supervisor,
    run: &Run,
    task: JobId,
    spec: Spec,
    request: Option<String>,
    entry: Option<RunEntry>,
) -> Result<()> {
    let launch = Launch::prepare(&supervisor.jobs)?;
    let is_recorded = supervisor.store.write(|db| {
        let parent = db.task(task)?;
        // The host has got there first, which the next pass will see.
        if parent.require_open().is_err() {
            return Ok(false);
        }
        let continuation =
            Continuation { spec, round: parent.round, request, fresh_session: false };
        new::record(db, &launch, &new::continued(db, parent, continuation)?, None, true)?;
        if let Some(entry) = &entry {
            db.append_to_run(supervisor.id, run, entry)?;
        }
        Ok(true)
    })?;
    if is_recorded {
        launch.spawn(&supervisor.settings, false)?;
    }
    Ok(())
}

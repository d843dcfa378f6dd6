//! What the run of a revised plan takes over from the run before it.

use super::state::{RunState, Stage, StepState};
use crate::{
    domain::{
        run::{Run, RunEntry, StepEvent},
        workplan::Step,
    },
    id::{JobId, StepId},
};

#[derive(Default)]
pub struct Handover {
    /// The first entries of the new run's history.
    pub kept: Vec<RunEntry>,
    /// The jobs that are still at work on steps that are not kept.
    pub outdated: Vec<JobId>,
}

/// A step is kept if it is unchanged, and so are all the steps that it depends on.
pub fn hand_over(earlier: &RunState, run: &Run) -> Handover {
    let (mut kept, mut kept_ids) = (Vec::new(), Vec::<&StepId>::new());
    for step in &run.workplan.steps {
        let are_dependencies_kept = step.depends_on.iter().all(|other| kept_ids.contains(&other));
        if are_dependencies_kept && let Some(entry) = keep(earlier, run, step) {
            kept.push(entry);
            kept_ids.push(&step.id);
        }
    }
    let is_outdated =
        |step: &&StepState| step.stage.has_live_task() && !kept_ids.contains(&&step.plan.id);
    let outdated = earlier.steps.iter().filter(is_outdated).flat_map(|step| &step.task);
    Handover { kept, outdated: outdated.map(|task| task.active_job()).collect() }
}

fn keep(earlier: &RunState, run: &Run, step: &Step) -> Option<RunEntry> {
    let old = earlier.steps.iter().find(|old| old.plan.asks_the_same_as(step))?;
    let task = old.task.as_ref()?;
    let is_usable = match old.stage {
        Stage::Failed | Stage::TimedOut | Stage::Discarded => false,
        // It is committed again from its snapshots, as its worktree has gone.
        Stage::Committed => {
            task.approved_work().or(task.checked_work()).is_some()
                && task.report.evidence.unrecorded.is_empty()
                && !task.is_discarded()
        }
        _ => true,
    };
    let commit = earlier.history.commit_of(&step.id).filter(|_| old.stage == Stage::Committed);
    let event = StepEvent::Kept(commit.cloned());
    (is_usable && earlier.run.cwd == run.cwd).then(|| RunEntry::Step {
        step: step.id.clone(),
        task: task.chain,
        event,
    })
}

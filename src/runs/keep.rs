//! What the run of a revised plan takes over from the run before it.

use super::state::{RunState, Stage, StepState};
use crate::{
    domain::{
        run::{Run, RunEntry, StepEvent},
        task::Spec,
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

/// A step is kept if it is unchanged, and so are all the steps that it depends on. The user
/// may have taken something out of a commit that they have `rewritten`, which must not come back.
pub fn hand_over(earlier: &RunState, run: &Run, rewritten: &[StepId]) -> Handover {
    let mut kept: Vec<(&StepId, RunEntry)> = Vec::new();
    for step in &run.workplan.steps {
        let is_kept = |other| kept.iter().any(|(id, _)| *id == other);
        if step.depends_on.iter().all(is_kept)
            && !rewritten.contains(&step.id)
            && let Some(entry) = keep(earlier, run, step)
        {
            kept.push((&step.id, entry));
        }
    }
    // They land in the order that they first did, as each may lie on the ones before it.
    kept.sort_by_key(|(id, _)| earlier.history.last_commit_position(id).unwrap_or(usize::MAX));
    let (kept_ids, kept): (Vec<&StepId>, Vec<RunEntry>) = kept.into_iter().unzip();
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
        Stage::Queued | Stage::Running => task.spec.sandbox || !run.template.sandbox,
        _ => true,
    };
    if !is_usable || !protects_no_more(&run.template, &task.spec) || earlier.run.cwd != run.cwd {
        return None;
    }
    let commit = match old.stage {
        Stage::Committed => earlier.history.commit_of(&step.id).cloned(),
        _ => None,
    };
    Some(RunEntry::Step { step: step.id.clone(), task: task.chain, event: StepEvent::Kept(commit) })
}

/// Nothing shows that the work has kept off a path that was not protected then.
fn protects_no_more(now: &Spec, then: &Spec) -> bool {
    let by_project = |spec: &Spec| spec.project.clone().unwrap_or_default().protected_paths;
    now.protected_paths.iter().all(|pattern| then.protected_paths.contains(pattern))
        && by_project(now).iter().all(|pattern| by_project(then).contains(pattern))
}

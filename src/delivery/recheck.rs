//! Runs a task's checks again before an apply, because its worktree was edited after them.

use crate::{
    domain::{
        evidence::{Candidate, Snapshot, some_of},
        recheck::Recheck,
        review::Review,
        task::Task,
    },
    error::{Code, Error, Hint, Result},
    evidence::{
        candidate::{self, present_files},
        proof::Subject,
    },
    jobs::Supervisor,
    project::Site,
    runner::{Halt, Need, Question, check_all, unless_stopped},
    workspace::Snapshots,
};

/// Fails unless the approved files pass, or the approval overrides that. False after a stop, which
/// leaves no record.
pub(super) fn run(supervisor: &Supervisor, task: &Task) -> Result<bool> {
    let (Some(review), id) = (&task.review, task.job.id) else { return Ok(true) };
    let Some(conclusion) = unless_stopped(check(supervisor, task, review))? else {
        return Ok(false);
    };
    let (problem, hint) = match conclusion {
        Conclusion::Clear => return Ok(true),
        _ if !review.is_plain_approval() => return Ok(true),
        Conclusion::Failed(commands) => (
            format!("was checked again, and these now fail: {commands}"),
            Hint::RequestChangesOrOverride,
        ),
        Conclusion::Altered(files) => (
            format!("was edited after its checks, and running them changed {files}"),
            Hint::ApproveFirst(id),
        ),
        Conclusion::Doubted(doubts) => (
            format!("was edited after its checks, and these now raise doubts. {doubts}"),
            "Nothing was changed. If that is as you want it, apply it again.".into(),
        ),
        Conclusion::Gone => {
            ("has to be checked again, but its worktree is gone".into(), Hint::RestoreOrOverride)
        }
        Conclusion::OutOfReach => (
            "has to be checked again, but its worktree is no longer as approved".into(),
            Hint::ApproveFirst(id),
        ),
    };
    Err(Code::ChecksFailed.error(format!("task {id} {problem}"), hint))
}

/// What has come of running the checks again.
enum Conclusion {
    Clear,
    Failed(String),
    /// They passed, but on files that they had changed, which nobody has reviewed.
    Altered(String),
    /// The approval knew nothing of these doubts.
    Doubted(String),
    /// Its worktree is not there.
    Gone,
    /// Its worktree has been edited since the approval, so they cannot run on the approved files.
    OutOfReach,
}

fn check(supervisor: &Supervisor, task: &Task, review: &Review) -> Result<Conclusion, Halt> {
    let Supervisor { id, store, files, settings, .. } = supervisor;
    let snapshots = Snapshots::open(store.dir.root())?;
    let look = || -> Result<Snapshot> {
        let present = present_files(&snapshots, task)?;
        Ok(present.ok_or_else(|| Error::internal("approved work has no snapshot"))?.snapshot)
    };
    let approved = review.seen().unwrap_or_default();
    if !task.dir().is_dir() {
        return Ok(Conclusion::Gone);
    }
    let (report, site, spec) = (&mut task.report.clone(), Site::of(task), &task.spec);
    let need = Need { supervisor, site, spec, owner: task.chain, runs_worker: false };
    let mut runner = need.open(report, &mut |_| {})?;
    runner.exchange_files(report)?;
    if !is_as_approved(task, &approved, &look()?) {
        return Ok(Conclusion::OutOfReach);
    }

    let runs = check_all(&mut *runner, &spec.checks, files)?;
    runner.collect_files(report)?;
    let left = look()?;
    let altered = altered_files(&snapshots, task, &approved, &left)?;
    let question = Question { subject: subject(&snapshots, task, &approved)?, trusts_cache: true };
    let findings = runner.compare(question, &runs, None)?;
    findings.save_details(&files.tests(0), &settings.secrets);
    let recheck = Recheck {
        job: *id,
        asked_at: store.read(|db| db.job(*id))?.created_at,
        was_asked_for: false,
        seen: approved,
        left,
        altered: !altered.is_empty(),
        results: runs.into_iter().map(|run| run.result).collect(),
        comparison: Some(findings.comparison),
    };
    store.write(|db| {
        db.append_recheck(task.job.id, &recheck)?;
        db.settle_findings(task.job.id)
    })?;
    Ok(conclude(task, &recheck, &altered))
}

/// The `task` is as it was before this `recheck`.
fn conclude(task: &Task, recheck: &Recheck, altered: &[String]) -> Conclusion {
    let failed: Vec<&str> = recheck.failed_checks().iter().map(|check| &*check.command).collect();
    if !failed.is_empty() {
        return Conclusion::Failed(some_of(&failed));
    }
    // Checks that change a file each time would otherwise never be done.
    let has_made_these = |it: &Recheck| it.altered && it.left.has_same_files(&recheck.seen);
    if !altered.is_empty() && !task.rechecks.iter().any(has_made_these) {
        return Conclusion::Altered(some_of(altered));
    }
    let doubts = recheck.comparison.iter().flat_map(|comparison| &comparison.doubts);
    let new_doubts = doubts.filter(|doubt| !task.doubts().contains(doubt));
    let messages: Vec<&str> = new_doubts.map(|doubt| &*doubt.message).collect();
    if messages.is_empty() { Conclusion::Clear } else { Conclusion::Doubted(messages.join(" ")) }
}

/// The chain's work as it was approved.
fn subject(snapshots: &Snapshots, task: &Task, approved: &Snapshot) -> Result<Option<Subject>> {
    let (Some(subject), Some(trees)) =
        (Subject::of_task(task, &task.report), &task.report.evidence.trees)
    else {
        return Ok(None);
    };
    let tree = candidate::tree_without_litter(snapshots, trees, &approved.tree)?;
    Ok(Some(Subject { work: Snapshot { tree, ..approved.clone() }, ..subject }))
}

/// The litter of an earlier recheck makes no difference.
fn is_as_approved(task: &Task, approved: &Snapshot, now: &Snapshot) -> bool {
    task.with_any_litter(approved).iter().any(|files| files.has_same_files(now))
}

/// The approved files that the checks have changed, apart from their own litter.
fn altered_files(
    snapshots: &Snapshots,
    task: &Task,
    approved: &Snapshot,
    left: &Snapshot,
) -> Result<Vec<String>> {
    let Some(trees) = &task.report.evidence.trees else { return Ok(Vec::new()) };
    let work = candidate::tree_without_litter(snapshots, trees, &approved.tree)?;
    let (work, added) =
        (snapshots.files_of(&work)?, snapshots.unrecorded_additions(approved, left)?);
    let mut large = snapshots.unrecorded_changes(approved, left)?;
    large.retain(|path| {
        !added.contains(path) && !trees.large_litter.contains(&*path.to_string_lossy())
    });
    let mut paths =
        snapshots.paths_of(&Candidate { base: approved.clone(), work: left.clone() })?;
    paths.retain(|path| work.contains(path) || large.contains(path));
    Ok(task.area().names(paths))
}

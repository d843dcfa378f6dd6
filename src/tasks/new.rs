//! Recording a new task, for a caller or for a plan run.

use std::path::{Path, PathBuf};

use super::{
    abilities,
    brief::{self, EarlierTask},
};
use crate::{
    config::Settings,
    domain::{
        delivery::{Carry, Worktree},
        job::{FailureKind, Kind},
        placement::OnRunner,
        task::{Report, Spec, Task},
    },
    error::Result,
    id::{CommitId, JobId},
    jobs::launch::Launch,
    store::{Db, NewTask, RequestKey},
    text, worker,
    workspace::Repository,
};

/// A worktree for the chain that `launch` begins.
pub fn worktree(
    launch: &Launch,
    repository: &Repository,
    commit: Option<CommitId>,
    setup: Option<String>,
) -> Result<Worktree> {
    Ok(Worktree {
        repository: repository.root().into(),
        root: launch.state_dir().worktree(launch.id),
        branch: Some(format!("{}task-{}", repository.branch_prefix()?, launch.id.prefix(12))),
        commit,
        carry: Carry::default(),
        setup,
    })
}

/// The first task of a chain.
pub fn first(
    launch: &Launch,
    cwd: PathBuf,
    spec: Spec,
    request: String,
    settings: &Settings,
) -> Result<NewTask> {
    let first_line = request.trim_start().lines().next().unwrap_or_default();
    let dir = spec.worktree.as_ref().map_or(cwd.clone(), |worktree| worktree.dir_for(&cwd));
    let root = spec.worktree.as_ref().map(|worktree| worktree.root.clone());
    let session = worker::named(&spec.worker, settings)?.new_session();
    let report = with_caveats(Report { session, ..Report::default() }, &spec, &cwd, settings)?;
    Ok(NewTask {
        wide_area: root.filter(|root| *root != dir),
        dir,
        cwd,
        chain: launch.id,
        parent: None,
        round: 1,
        title: text::one_line(first_line.trim_start_matches(['#', ' ']), 72),
        report,
        message: brief::first(&request, &spec),
        request: Some(request),
        spec,
    })
}

/// How a task differs from the one that it continues.
pub struct Continuation {
    pub spec: Spec,
    pub round: u32,
    pub request: Option<String>,
    pub fresh_session: bool,
}

/// The task that continues `parent`.
pub fn continued(
    db: &Db,
    parent: Task,
    continuation: Continuation,
    settings: &Settings,
) -> Result<NewTask> {
    let Continuation { spec, round, request, fresh_session } = continuation;
    let resumes = parent.report.session.started
        && !parent.has_failed_with(FailureKind::SessionLost)
        && !fresh_session
        && spec.worker == parent.spec.worker;
    let session = if resumes {
        parent.report.session.clone()
    } else {
        worker::named(&spec.worker, settings)?.new_session()
    };

    let chain = with_requests(db, parent.chain)?;
    let worktree_ready =
        parent.report.worktree_ready && spec.starting_commit() == parent.starting_commit();
    // It holds until the runner has been asked again.
    let seen = parent.report.runner.as_ref().map(|runner| runner.seen.clone());
    let runner = seen.map(|seen| OnRunner { seen, ..OnRunner::default() });
    let report = Report { session, worktree_ready, runner, ..Report::default() };
    let report = with_caveats(report, &spec, &parent.cwd, settings)?;
    Ok(NewTask {
        dir: parent.dir().into(),
        cwd: parent.cwd,
        wide_area: parent.wide_area,
        chain: parent.chain,
        parent: Some(parent.job.id),
        round,
        title: parent.title,
        report,
        message: brief::follow_up(&chain, request.as_deref(), &spec, resumes),
        request,
        spec,
    })
}

/// Replaces the message of a task that was to resume a session with one for a new session.
pub(super) fn retell(db: &Db, task: &Task) -> Result<String> {
    let (id, mut chain) = (task.job.id, with_requests(db, task.chain)?);
    chain.retain(|earlier| earlier.task.job.id != id);
    let message = brief::follow_up(&chain, db.request(id)?.as_deref(), &task.spec, false);
    db.replace_message(id, &message)?;
    Ok(message)
}

fn with_requests(db: &Db, chain: JobId) -> Result<Vec<EarlierTask>> {
    let with_request = |task: Task| Ok(EarlierTask { request: db.request(task.job.id)?, task });
    db.chain(chain)?.into_iter().map(with_request).collect()
}

fn with_caveats(
    mut report: Report,
    spec: &Spec,
    cwd: &Path,
    settings: &Settings,
) -> Result<Report> {
    for caveat in abilities::caveats(spec, cwd, settings)? {
        report.add_caveat(&caveat);
    }
    Ok(report)
}

/// Records the task as the job of `launch`. Unless it `may_wait`, its directory has to be free.
pub fn record(
    db: &Db,
    launch: &Launch,
    task: &NewTask,
    key: Option<&RequestKey>,
    may_wait: bool,
) -> Result<()> {
    launch.enqueue(db, Kind::Task, Some(&task.dir), may_wait)?;
    db.insert_task(launch.id, task, key)
}

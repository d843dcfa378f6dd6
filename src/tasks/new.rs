//! Recording a new task, for a caller or for a plan run.

use std::path::PathBuf;

use super::brief::{self, EarlierTask};
use crate::{
    domain::{
        delivery::{Carry, Worktree},
        job::{FailureKind, Kind},
        task::{Report, Spec, Task},
    },
    error::Result,
    id::CommitId,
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
pub fn first(launch: &Launch, cwd: PathBuf, spec: Spec, request: String) -> Result<NewTask> {
    let first_line = request.trim_start().lines().next().unwrap_or_default();
    let dir = spec.worktree.as_ref().map_or(cwd.clone(), |worktree| worktree.dir_for(&cwd));
    let root = spec.worktree.as_ref().map(|worktree| worktree.root.clone());
    Ok(NewTask {
        wide_area: root.filter(|root| *root != dir),
        dir,
        cwd,
        chain: launch.id,
        parent: None,
        round: 1,
        title: text::one_line(first_line.trim_start_matches(['#', ' ']), 72),
        report: Report { session: worker::named(&spec.worker)?.new_session(), ..Report::default() },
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
pub fn continued(db: &Db, parent: Task, continuation: Continuation) -> Result<NewTask> {
    let Continuation { spec, round, request, fresh_session } = continuation;
    let is_lost =
        parent.job.failure().is_some_and(|failure| failure.kind == FailureKind::SessionLost);
    let resumes = parent.report.session.started
        && !is_lost
        && !fresh_session
        && spec.worker == parent.spec.worker;
    let session = if resumes {
        parent.report.session.clone()
    } else {
        worker::named(&spec.worker)?.new_session()
    };

    let mut chain = Vec::new();
    for task in db.chain(parent.chain)? {
        chain.push(EarlierTask { request: db.request(task.job.id)?, task });
    }
    let worktree_ready =
        parent.report.worktree_ready && spec.starting_commit() == parent.starting_commit();
    Ok(NewTask {
        dir: parent.dir().into(),
        cwd: parent.cwd,
        wide_area: parent.wide_area,
        chain: parent.chain,
        parent: Some(parent.job.id),
        round,
        title: parent.title,
        report: Report { session, worktree_ready, ..Report::default() },
        message: brief::follow_up(&chain, request.as_deref(), &spec, resumes),
        request,
        spec,
    })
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

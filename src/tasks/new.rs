//! Makes the record and the message of a new task, for a caller or for a plan run.

use std::path::{Path, PathBuf};

use super::{brief, brief::EarlierTask};
use crate::{
    domain::{
        delivery::Worktree,
        job::{FailureKind, Kind},
        task::{Report, Spec, Task},
    },
    error::Result,
    id::CommitId,
    jobs::launch::Launch,
    store::{Db, NewTask},
    text, worker,
};

/// A worktree for the chain that `launch` begins.
pub fn worktree(
    launch: &Launch,
    repository: &Path,
    commit: Option<CommitId>,
    setup: Option<String>,
) -> Worktree {
    let branch = format!("workbuddy/task-{}", launch.id.prefix(12));
    Worktree {
        repository: repository.into(),
        root: launch.state().worktree(launch.id),
        branch: Some(branch),
        commit,
        carry: None,
        setup,
    }
}

pub fn first(launch: &Launch, cwd: PathBuf, spec: Spec, request: String) -> Result<NewTask> {
    let task = Task {
        job: launch.job(
            Kind::Task,
            Some(spec.worktree.as_ref().map_or(cwd.clone(), |worktree| worktree.dir_for(&cwd))),
        ),
        cwd,
        chain: launch.id,
        parent: None,
        next: None,
        round: 1,
        title: text::one_line(
            request.trim_start().lines().next().unwrap_or_default().trim_start_matches(['#', ' ']),
            72,
        ),
        report: Report { session: worker::named(&spec.worker)?.new_session(), ..Report::default() },
        review: None,
        deliveries: Vec::new(),
        spec,
    };
    Ok(NewTask { message: brief::first(&request, &task.spec), request: Some(request), task })
}

pub struct Continuation {
    pub spec: Spec,
    pub round: u32,
    pub request: Option<String>,
    pub fresh_session: bool,
}

pub fn next(db: &Db, launch: &Launch, parent: Task, continuation: Continuation) -> Result<NewTask> {
    let Continuation { spec, round, request, fresh_session } = continuation;
    let lost = parent.job.failure().is_some_and(|failure| failure.kind == FailureKind::SessionLost);
    let resumed = parent.report.session.started
        && !lost
        && !fresh_session
        && spec.worker == parent.spec.worker;
    let mut chain = Vec::new();
    for task in db.chain(parent.chain)? {
        chain.push(EarlierTask { request: db.request(task.job.id)?, task });
    }
    let message = brief::follow_up(&chain, request.as_deref(), &spec, resumed);
    let start = |spec: &Spec| spec.worktree.as_ref().and_then(|worktree| worktree.commit.clone());
    let report = Report {
        session: if resumed {
            parent.report.session
        } else {
            worker::named(&spec.worker)?.new_session()
        },
        worktree_ready: parent.report.worktree_ready && start(&spec) == start(&parent.spec),
        ..Report::default()
    };
    let job = launch.job(Kind::Task, parent.job.dir);
    let task =
        Task { job, parent: Some(parent.job.id), round, spec, report, review: None, ..parent };
    Ok(NewTask { task, request, message })
}

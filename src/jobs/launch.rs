//! Accepts a job: takes its lock, records it, and hands both to a new supervisor.

use std::{
    env,
    fs::{
        File, {self},
    },
    io,
    path::PathBuf,
    sync::Arc,
    thread,
};

use jiff::Timestamp;

use super::recovery;
use crate::{
    config::Settings,
    domain::{
        admission::{
            MAX_UNFINISHED, {self},
        },
        job::{FailureKind, Job, Kind, Outcome},
    },
    error::{Code, IoContext, Result},
    id::JobId,
    os::{daemon, lock, process, tree::MARKER},
    publishing,
    store::{Db, NewTask, RequestKey, StateDir, Store},
};

/// A job that has its folder and its lock, but no row yet. Dropping it leaves no trace.
pub struct Launch {
    pub id: JobId,
    store: Arc<Store>,
    lock: Option<File>,
}

impl Launch {
    pub fn prepare(store: &Arc<Store>) -> Result<Self> {
        refuse_nesting(store)?;
        recovery::recover_all(store)?;
        let id = JobId::random();
        let files = store.dir.job(id);
        let lock = files.create().and_then(|()| lock::exclusive(&files.lock()));
        Ok(Self { id, store: store.clone(), lock: Some(lock.cannot("create", &files.dir)?) })
    }

    pub fn state(&self) -> &StateDir {
        &self.store.dir
    }

    pub fn job(&self, kind: Kind, dir: Option<PathBuf>) -> Job {
        Job::queued(self.id, kind, dir, Timestamp::now())
    }

    /// Hands the recorded job over. If `attached`, the job stops when this process ends.
    pub fn spawn(mut self, settings: &Settings, attached: bool) -> Result<()> {
        let (id, store) = (self.id, self.store.clone());
        let spawned = self.lock.take().ok_or(io::ErrorKind::NotFound.into()).and_then(|lock| {
            let mut command = daemon::command(lock)?;
            command.args(["supervise", &id.to_string()]).args(attached.then_some("--attached"));
            command.envs(settings.variables()).spawn()
        });
        match spawned {
            Ok(mut child) => {
                thread::spawn(move || {
                    let _lifeline = child.stdin.take();
                    if !child.wait().is_ok_and(|status| status.success()) {
                        let _ = recovery::recover(&store, &[id]);
                        // A plan's issue should not go on saying that it is being written.
                        if let Ok((_, Some(plan))) = store.read(|db| db.draft_of(id)) {
                            let _ = publishing::publish(&store, plan.id, publishing::BRIEFLY);
                        }
                    }
                });
                Ok(())
            }
            Err(error) => {
                let failure = FailureKind::Spawn.failure(
                    format!("cannot start the supervisor: {error}"),
                    "Restart the server. If it happens again, check the limit on processes.",
                );
                store.write(|db| db.end_job(id, Outcome::Failed(failure))).map(drop)
            }
        }
    }

    /// Records and starts the task that `draft` makes, unless `receipt` has already made one.
    pub fn task(
        self,
        settings: &Settings,
        receipt: Option<&RequestKey>,
        queue: bool,
        draft: impl FnOnce(&Db, &Self) -> Result<NewTask>,
    ) -> Result<JobId> {
        let (id, attached) = self.store.write(|db| {
            if let Some(earlier) =
                receipt.map(|receipt| db.task_for(receipt)).transpose()?.flatten()
            {
                return Ok((earlier, false));
            }
            let new = draft(db, &self)?;
            enqueue(db, &new.task.job, queue)?;
            db.insert_task(&new, receipt)?;
            Ok((self.id, !new.task.spec.detach))
        })?;
        if id == self.id {
            self.spawn(settings, attached)?;
        }
        Ok(id)
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        if self.lock.is_some() {
            let _ = fs::remove_dir_all(self.store.dir.job(self.id).dir);
        }
    }
}

/// Records `job`. Unless it may `queue`, its directory has to be free.
pub fn enqueue(db: &Db, job: &Job, queue: bool) -> Result<()> {
    let unfinished = db.unfinished_jobs()?;
    if unfinished.len() >= MAX_UNFINISHED {
        return Err(Code::Unavailable.error(
            format!("{MAX_UNFINISHED} jobs are already queued or running"),
            "Wait for some to end, or cancel them.",
        ));
    }
    let dir = job.dir.as_deref().filter(|_| !queue);
    if let Some(other) = dir.and_then(|dir| admission::occupant(&unfinished, dir)) {
        let dir = other.dir.clone().unwrap_or_default();
        return Err(Code::DirectoryBusy.error(
            format!("{} {} is {} in {}", other.kind, other.id, other.status(), dir.display()),
            "Wait for it or cancel it. A new task can also wait its turn, with `queue: true`.",
        ));
    }
    db.insert_job(job)
}

/// A worker whose own configuration loads this server could otherwise delegate without end.
fn refuse_nesting(store: &Store) -> Result<()> {
    let mut enclosing = env::var(MARKER).ok().filter(|id| !id.is_empty());
    // Some workers strip the environment of their MCP servers, but an ancestor still has it.
    for id in process::ancestors_variable(MARKER).filter_map(|id| id.parse().ok()) {
        if store.read(|db| db.find_job(id))?.is_some() {
            enclosing = Some(id.to_string());
        }
    }
    enclosing.map_or(Ok(()), |id| {
        Err(Code::InvalidState.error(
            format!("this server runs inside task {id}, and a worker may not delegate"),
            "Do the work yourself, with your own tools.",
        ))
    })
}

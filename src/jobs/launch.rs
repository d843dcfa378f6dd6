//! Accepts a job: takes its lock, records it, and hands both to a new supervisor.

use std::{
    fs::{self, File},
    io,
    path::Path,
    process::Child,
    thread,
};

use jiff::Timestamp;

use super::Jobs;
use crate::{
    config::Settings,
    domain::{
        admission::{self, MAX_UNFINISHED},
        job::{FailureKind, Job, Kind, Outcome},
    },
    error::{Code, Hint, IoContext, Result},
    id::JobId,
    os::{daemon, lock, search},
    store::{Db, StateDir},
};

/// A job that has its folder and its lock, but no supervisor yet. Dropping it leaves no trace.
///
/// Prepare it, [`enqueue`](Self::enqueue) it in the transaction that writes the rest of its record,
/// and [`spawn`](Self::spawn) it once that has committed.
pub struct Launch {
    pub id: JobId,
    jobs: Jobs,
    lock: Option<File>,
}

impl Launch {
    pub fn prepare(jobs: &Jobs) -> Result<Self> {
        jobs.recover_all()?;
        let id = JobId::random();
        let files = jobs.store.dir.job(id);
        let lock = files.create().and_then(|()| lock::exclusive(&files.lock()));
        Ok(Self { id, jobs: jobs.clone(), lock: Some(lock.cannot("create", &files.dir)?) })
    }

    pub fn state_dir(&self) -> &StateDir {
        &self.jobs.store.dir
    }

    /// Records the job. Unless it `may_wait`, its directory has to be free.
    pub fn enqueue(&self, db: &Db, kind: Kind, dir: Option<&Path>, may_wait: bool) -> Result<()> {
        db.require_supported()?;
        let unfinished = db.unfinished_jobs()?;
        if unfinished.len() >= MAX_UNFINISHED {
            return Err(Code::Unavailable.error(
                format!("{MAX_UNFINISHED} jobs are already queued or running"),
                "Wait for some to end, or cancel them.",
            ));
        }
        if !may_wait && let Some(other) = dir.and_then(|dir| admission::occupant(&unfinished, dir))
        {
            let dir = other.dir.clone().unwrap_or_default();
            return Err(Code::DirectoryBusy.error(
                format!("{} {} is {} in {}", other.kind, other.id, other.status(), dir.display()),
                Hint::WaitOrQueue,
            ));
        }
        db.insert_job(&Job::queued(self.id, kind, dir.map(Path::to_owned), Timestamp::now()))
    }

    /// Hands the recorded job over. If `attached`, the job stops when this process ends.
    pub fn spawn(mut self, settings: &Settings, attached: bool) -> Result<()> {
        let (id, jobs) = (self.id, self.jobs.clone());
        let lock = self.lock.take().expect("only spawning takes the lock");
        match start_supervisor(id, lock, settings, attached) {
            Ok(supervisor) => {
                thread::spawn(move || outlive(&jobs, id, supervisor));
                Ok(())
            }
            Err(error) => {
                let failure = FailureKind::Spawn.failure(
                    format!("cannot start the supervisor: {error}"),
                    "Restart the server. If it happens again, check the limit on processes.",
                );
                jobs.store.write(|db| db.end_job(id, Outcome::Failed(failure))).map(drop)
            }
        }
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        if self.lock.is_some() {
            let _ = fs::remove_dir_all(self.state_dir().job(self.id).dir);
        }
    }
}

/// Keep this command line as it is: on macOS, a server whose binary has been replaced starts the
/// new version with it.
fn start_supervisor(
    id: JobId,
    lock: File,
    settings: &Settings,
    attached: bool,
) -> io::Result<Child> {
    let mut command = daemon::command(lock)?;
    command.args(["supervise", &id.to_string()]).envs(settings.variables());
    // For all that the job runs: the worker, the checks, and git with its filters.
    command.env("PATH", search::full_path(&settings.shell_path));
    if attached {
        command.arg("--attached");
    }
    command.spawn()
}

/// Holds the supervisor's stdin open for as long as we live, and cleans up at once if it crashes.
fn outlive(jobs: &Jobs, id: JobId, mut supervisor: Child) {
    let _lifeline = supervisor.stdin.take();
    if supervisor.wait().is_ok_and(|status| status.success()) {
        return;
    }
    let _ = jobs.recover(&[id]);
    if let Ok(Some(handler)) = jobs.handler_of(id) {
        handler.after_crash(&jobs.store, id);
    }
}

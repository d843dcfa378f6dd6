//! The operations that the faces call: a typed [`request`] in, a typed [`view`] out.
//!
//! An operation checks its request, records a job or reads the record, and may wait. The work
//! itself is done by the job's supervisor; [`handlers`] says where that code is. Operations block,
//! so the MCP face runs them off its event loop.

mod activity;
mod cancel;
mod chain;
mod change;
mod check;
mod context;
mod delivery;
mod diffs;
mod doctor;
mod editing;
mod garbage;
mod handlers;
mod heads;
mod inbox;
mod inspect;
mod issues;
mod judging;
mod login;
mod news;
mod notify;
mod overview;
mod passes;
mod plans;
mod project;
pub mod request;
mod review;
mod runs;
mod shipping;
mod start;
mod status;
mod steer;
mod usage;
pub mod view;

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use activity::{Activity, Source};
pub use doctor::{Diagnosis, Health};
pub use editing::{Import, LARGEST_PLAN};
pub use garbage::{Garbage, GarbageKind};
pub use handlers::supervise;
pub use news::Bookmark;
use view::{NextAction, TaskView};

pub use crate::store::{Listed, Pass, Spending};
use crate::{
    config::Settings,
    domain::{
        admission,
        job::{Kind, Status},
        task::Task,
    },
    error::Result,
    id::JobId,
    jobs::Jobs,
    store::Store,
    workspace::{Repository, Snapshots, repository_root},
};

/// A second short of the limit on any call.
pub const USUAL_WAIT: Duration = Duration::from_secs(24);

/// Hears now and then how a wait is going. Returns false to give the wait up.
pub type OnProgress<'a> = &'a mut dyn FnMut(&str) -> bool;

pub struct Service {
    pub settings: Settings,
    /// Opened on first use, so a host gets its tool list without waiting for the disk.
    jobs: Mutex<Option<Jobs>>,
    /// The tasks that end with this process.
    attached: Mutex<Vec<JobId>>,
    heads: Mutex<heads::Heads>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Service {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            jobs: Mutex::default(),
            attached: Mutex::default(),
            heads: Mutex::default(),
        }
    }

    fn jobs(&self) -> Result<Jobs> {
        let jobs = self.open_jobs()?;
        // Every time, because a later version may take the database over while we live.
        jobs.store.read(|db| db.require_supported())?;
        Ok(jobs)
    }

    /// The same for an operation that changes something, which no worker may do.
    fn jobs_for_host(&self) -> Result<Jobs> {
        let jobs = self.jobs()?;
        jobs.require_host()?;
        Ok(jobs)
    }

    fn open_jobs(&self) -> Result<Jobs> {
        let mut slot = locked(&self.jobs);
        if let Some(jobs) = &*slot {
            return Ok(jobs.clone());
        }
        Ok(slot.insert(Jobs::open(&self.settings, handlers::of)?).clone())
    }

    fn store(&self) -> Result<Arc<Store>> {
        Ok(self.jobs()?.store)
    }

    fn snapshots(&self) -> Result<Snapshots> {
        Snapshots::open(self.store()?.dir.root())
    }

    /// Cleans up after supervisors that have died.
    pub fn recover(&self) -> Result<()> {
        self.jobs()?.recover_all()
    }

    /// The task with this id or id prefix.
    pub fn task(&self, prefix: &str) -> Result<TaskView> {
        self.view_of(self.find_task(prefix)?)
    }

    /// The task as it truly stands, even if its supervisor has died.
    fn find_task(&self, prefix: &str) -> Result<Task> {
        let jobs = self.jobs()?;
        let id = jobs.store.read(|db| db.task_id(prefix))?;
        jobs.recover(&[jobs.store.read(|db| db.task(id))?.active_job()])?;
        jobs.store.read(|db| db.task(id))
    }

    fn task_view(&self, id: JobId) -> Result<TaskView> {
        self.view_of(self.store()?.read(|db| db.task(id))?)
    }

    fn view_of(&self, task: Task) -> Result<TaskView> {
        let delivery = self.latest_delivery(&task)?;
        let mut view = TaskView::new(task, delivery, &self.open_jobs()?.store.dir);
        if let Some(next) = self.next_for_step(&view.task) {
            view.next = next;
        }
        if view.task.job.status() == Status::Queued {
            let queue = self.open_jobs()?.store.read(|db| db.queue())?;
            view.held_by = admission::holder(&queue, view.task.job.id);
        }
        if let Some(holder) = view.held_by {
            view.next = NextAction::WaitForHolder { task: view.task.job.id, holder };
        }
        Ok(view)
    }

    /// True if one of the jobs has ended within `patience`.
    fn wait_for_any(
        &self,
        ids: &[JobId],
        patience: Duration,
        on_progress: OnProgress,
    ) -> Result<bool> {
        let jobs = self.jobs()?;
        jobs.wait_for_any(ids, patience, &mut |waited| {
            let news = jobs.store.read(|db| match ids {
                [id] if db.job(*id)?.kind == Kind::Task => Ok(Some(db.task(*id)?.status_line())),
                [id] if db.job(*id)?.kind == Kind::Planning => {
                    Ok(db.draft_of(*id)?.0.draft.progress)
                }
                _ => Ok(None),
            })?;
            let waiting = || format!("still working after {} s", waited.as_secs());
            Ok(on_progress(&news.unwrap_or_else(waiting)))
        })
    }
}

/// How long a request asks to wait, or else the `default`.
fn patience(wait_seconds: Option<u32>, default: Duration) -> Duration {
    wait_seconds.map_or(default, |seconds| Duration::from_secs(seconds.into()))
}

/// For work that is to go on a branch.
fn repository_around(dir: &Path) -> Result<Repository<'_>> {
    Repository::around(dir, "Run `git init` there.")
}

/// The root of the repository around `dir`, or else `dir` itself.
fn top_of(dir: &Path) -> &Path {
    repository_root(dir).unwrap_or(dir)
}

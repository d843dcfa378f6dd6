//! Views of tasks.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
};

use jiff::Timestamp;

use super::{Inbox, next::NextAction};
use crate::{
    domain::{
        delivery::{DeliveryAction, Receipt},
        job::{State, Status},
        review::Review,
        steering::Steering,
        task::Task,
    },
    error::{Code, Error, IoContext, Result},
    id::JobId,
    store::{Listed, StateDir},
};

pub struct TaskView {
    pub task: Task,
    pub next: NextAction,
    pub log_path: PathBuf,
    /// The time since the worker's last event, while it runs.
    pub idle_seconds: Option<i64>,
    /// The latest since the review.
    pub delivery: Option<DeliveryView>,
    /// The task whose wait for its quota keeps this one queued.
    pub held_by: Option<JobId>,
}

/// A task whose worker has just been sent a message.
pub struct SteerView {
    pub view: TaskView,
    pub delivery: Steering,
}

pub enum DeliveryView {
    UnderWay(DeliveryAction),
    /// 0.1.0 wrote no receipts.
    Done(Option<Receipt>),
    Failed(Error),
}

impl TaskView {
    pub(in crate::service) fn new(
        task: Task,
        delivery: Option<DeliveryView>,
        state_dir: &StateDir,
    ) -> Self {
        let idle_seconds = match task.job.state {
            State::Running { since } => {
                let last_event = task.report.last_event_at.unwrap_or(since);
                Some(Timestamp::now().duration_since(last_event).as_secs().max(0))
            }
            _ => None,
        };
        let next = match (NextAction::for_task(&task), &delivery) {
            (NextAction::Discard(id), Some(DeliveryView::Done(Some(receipt))))
                if !receipt.left_out.is_empty() =>
            {
                NextAction::SaveAndDiscard(id)
            }
            (next, _) => next,
        };
        let log_path = state_dir.job(task.job.id).stdout();
        Self { next, log_path, idle_seconds, delivery, held_by: None, task }
    }

    /// Whether nothing that we saw speaks against the task, or against its latest delivery.
    pub fn is_sound(&self) -> bool {
        let task = &self.task;
        task.objection().is_none()
            && task.doubts().is_empty()
            && !task.has_asked_question()
            && self.check_error().is_none()
            && !matches!(self.delivery, Some(DeliveryView::Failed(_)))
    }

    /// Why the checks that were last asked for gave no result, so that the earlier one still shows.
    pub fn check_error(&self) -> Option<Error> {
        let job = self.task.last_check_job.as_ref()?;
        let cause = match job.failure() {
            Some(failure) => format!("could not be run again: {}", failure.message),
            None if job.has_ended() && job.status() != Status::Succeeded => "were stopped".into(),
            None => return None,
        };
        let hint = "The results are those from before. Check again.";
        Some(Code::Unavailable.error(format!("the checks {cause}"), hint))
    }
}

/// A task, with the parts that are read only on request.
pub struct TaskRecord {
    pub view: TaskView,
    /// The whole of the worker's answer, of which the task holds the start.
    pub answer: Option<String>,
    /// Oldest first.
    pub reviews: Vec<Review>,
}

pub enum StatusView {
    One(Box<TaskView>),
    Several(Vec<Task>),
    List(TaskList),
    Inbox(Inbox),
}

/// One page, newest first.
#[derive(Default)]
pub struct TaskList {
    pub tasks: Vec<Listed<Task, JobId>>,
    pub has_more: bool,
}

impl TaskList {
    /// What the next page is older than.
    pub fn next_cursor(&self) -> Option<JobId> {
        if self.has_more { self.tasks.last().map(Listed::id) } else { None }
    }
}

/// What a caller needs to know before it starts a task.
pub struct ServerInfo {
    pub default_worker: String,
    pub default_model: Option<String>,
    pub allowed_roots: Vec<PathBuf>,
    /// Absent if the default worker cannot be found.
    pub worker_path: Option<PathBuf>,
}

pub enum Inspection {
    /// The parts join to one text, which may be too long to hold in memory.
    Text(Vec<Part>),
    Record(Box<TaskRecord>),
}

pub enum Part {
    Text(String),
    /// A missing file reads as empty.
    File(PathBuf),
}

impl Part {
    pub fn size(&self) -> u64 {
        match self {
            Self::Text(text) => text.len() as u64,
            Self::File(path) => path.metadata().map_or(0, |meta| meta.len()),
        }
    }

    /// At most `limit` bytes, from `offset` on.
    pub fn read(&self, offset: u64, limit: u64) -> Result<Vec<u8>> {
        match self {
            Self::Text(text) => {
                window(io::Cursor::new(text), offset, limit).map_err(Error::internal)
            }
            Self::File(path) if !path.exists() => Ok(Vec::new()),
            Self::File(path) => {
                File::open(path).and_then(|file| window(file, offset, limit)).cannot("read", path)
            }
        }
    }
}

fn window(mut source: impl Read + Seek, offset: u64, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.seek(SeekFrom::Start(offset))?;
    source.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

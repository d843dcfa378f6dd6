//! Following jobs from outside their supervisors.

use std::time::{Duration, Instant};

use super::Jobs;
use crate::{
    domain::job::{EventKind, FeedEvent},
    error::Result,
    id::JobId,
    os::Backoff,
};

/// A place in the feed of events. Take it before reading a job, and no later change is missed.
pub struct Feed {
    jobs: Jobs,
    seen: i64,
    backoff: Backoff,
}

/// Hears about once a second how long a wait has lasted. Returns false to give the wait up.
pub type Tick<'a> = &'a mut dyn FnMut(Duration) -> Result<bool>;

impl Jobs {
    pub fn feed(&self) -> Result<Feed> {
        let seen = self.store.read(|db| db.latest_event())?;
        Ok(Feed { jobs: self.clone(), seen, backoff: Backoff::up_to(Duration::from_millis(100)) })
    }

    /// True if one of the jobs has ended within `patience`.
    pub fn wait_for_any(&self, ids: &[JobId], patience: Duration, tick: Tick) -> Result<bool> {
        let started = Instant::now();
        let mut feed = self.feed()?;
        let mut next_tick = Duration::ZERO;
        self.recover(ids)?;
        let mut has_ended = self.has_any_ended(ids)?;
        while !has_ended && started.elapsed() < patience {
            if started.elapsed() >= next_tick {
                next_tick += Duration::from_secs(1);
                if !tick(started.elapsed())? {
                    break;
                }
            }
            let events = feed.wait(ids, started + patience.min(next_tick))?;
            if events.iter().any(|event| event.kind == EventKind::Status) {
                has_ended = self.has_any_ended(ids)?;
            }
        }
        Ok(has_ended)
    }

    /// True if the job has ended within `patience`.
    pub fn wait_for(&self, id: JobId, patience: Duration) -> Result<bool> {
        self.wait_for_any(&[id], patience, &mut |_| Ok(true))
    }

    fn has_any_ended(&self, ids: &[JobId]) -> Result<bool> {
        self.store.read(|db| {
            for &id in ids {
                if db.has_ended(id)? {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}

impl Feed {
    /// The next events of these jobs, or none if there are none by `deadline`.
    pub fn wait(&mut self, ids: &[JobId], deadline: Instant) -> Result<Vec<FeedEvent>> {
        loop {
            // A supervisor that is killed writes no event. Its recovery does.
            self.jobs.recover(ids)?;
            let mut events = self.jobs.store.read(|db| db.events_since(self.seen))?;
            if let Some(last) = events.last() {
                self.seen = last.seq;
            }
            events.retain(|event| ids.contains(&event.job));
            if !events.is_empty() || Instant::now() >= deadline {
                return Ok(events);
            }
            self.backoff.pause();
        }
    }
}

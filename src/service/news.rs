//! Whether anything has happened since a face last read the record.

use std::{fmt, str::FromStr};

use super::Service;
use crate::{
    domain::job::{EventKind, FeedEvent},
    error::{Error, Result, bad_cursor},
    id::JobId,
};

/// A place in the feed that outlasts this process. Take it before reading, and nothing is missed.
#[derive(Clone, Copy, PartialEq)]
pub struct Bookmark {
    event: i64,
    draft: i64,
}

impl fmt::Display for Bookmark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.event, self.draft)
    }
}

impl FromStr for Bookmark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (event, draft) = text.split_once('.').ok_or_else(bad_cursor)?;
        let number = |text: &str| text.parse().map_err(|_| bad_cursor());
        Ok(Self { event: number(event)?, draft: number(draft)? })
    }
}

impl Service {
    pub fn bookmark(&self) -> Result<Bookmark> {
        self.store()?
            .read(|db| Ok(Bookmark { event: db.latest_event()?, draft: db.latest_draft()? }))
    }

    /// To a reader of one `task`, the progress of others is no news.
    pub fn has_news(&self, since: Bookmark, task: Option<JobId>) -> Result<bool> {
        // A supervisor that is killed writes no event. Its recovery does.
        self.recover()?;
        let matters = |event: &FeedEvent| {
            event.kind != EventKind::Progress || task.is_none_or(|task| task == event.job)
        };
        self.store()?.read(|db| {
            let has_event = db.events_since(since.event)?.iter().any(matters);
            Ok(has_event || db.latest_draft()? != since.draft)
        })
    }
}

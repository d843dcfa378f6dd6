//! The parts of a task that are too long for one reply.

use super::Service;
use crate::{
    api::{
        page::{self, Page, Part},
        task_reply,
        tasks::{Inspect, View},
    },
    error::Result,
};

impl Service {
    pub fn inspect(&self, request: &Inspect) -> Result<Page> {
        let task = self.task(&request.task_id)?;
        let (id, store) = (task.job.id, self.store()?);
        let files = store.dir.job(id);
        let parts = match request.view.unwrap_or(View::Result) {
            View::Result => vec![Part::File(files.result())],
            View::Trace => vec![Part::File(files.trace())],
            View::Log => {
                let has_errors = files.stderr().metadata().is_ok_and(|meta| meta.len() > 0);
                let heading = if has_errors { "\n--- stderr ---\n" } else { "" };
                vec![
                    Part::File(files.stdout()),
                    Part::Text(heading.into()),
                    Part::File(files.stderr()),
                ]
            }
            View::Prompt => vec![Part::Text(store.read(|db| db.message(id))?)],
            View::Task => {
                let whole = task_reply::whole(&task, &store.read(|db| db.reviews(id))?, &store.dir);
                vec![Part::Text(format!("{whole:#}"))]
            }
        };
        page::page(&parts, request.cursor.as_deref())
    }
}

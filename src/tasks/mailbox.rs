//! The supervisor's end of steering: the messages that the worker has yet to get.
//!
//! A message is accepted only while the mailbox is open, and it closes only when it is empty or
//! the task fails. So no task succeeds without a message that was accepted.

use std::time::Duration;

use super::brief;
use crate::{
    domain::steering::{Message, MessageId, Steering},
    error::Result,
    jobs::Supervisor,
    store::Db,
    worker::{Event, Session},
};

pub struct Mailbox<'a> {
    supervisor: &'a Supervisor,
    /// Those that have not arrived, oldest first.
    waiting: Vec<Message>,
    /// The newest that went with the prompt of the present run of the worker.
    last_in_prompt: MessageId,
    /// The newest that this run has been given in any way.
    last_passed_on: MessageId,
    is_live: bool,
}

impl<'a> Mailbox<'a> {
    pub fn new(supervisor: &'a Supervisor) -> Self {
        Self {
            supervisor,
            waiting: Vec::new(),
            last_in_prompt: 0,
            last_passed_on: 0,
            is_live: false,
        }
    }

    fn unarrived(&self, db: &Db) -> Result<Vec<Message>> {
        let mut messages = db.messages(self.supervisor.id)?;
        messages.retain(|message| message.arrived_at.is_none());
        Ok(messages)
    }

    /// Begins a run of the worker, and returns what has to go with its prompt.
    pub fn open(&mut self, is_live: bool) -> Result<Vec<String>> {
        let steering = if is_live { Steering::Live } else { Steering::AfterTurn };
        self.waiting = self.supervisor.store.write(|db| {
            db.set_steering(self.supervisor.id, steering)?;
            self.unarrived(db)
        })?;
        self.last_in_prompt = self.waiting.last().map_or(0, |message| message.id);
        (self.last_passed_on, self.is_live) = (self.last_in_prompt, is_live);
        Ok(self.waiting.iter().map(brief::steering).collect())
    }

    /// False if a message is waiting, in which case it stays open.
    pub fn close_if_empty(&self) -> Result<bool> {
        self.supervisor.store.write(|db| {
            let is_empty = self.unarrived(db)?.is_empty();
            if is_empty {
                db.set_steering(self.supervisor.id, Steering::TooLate)?;
            }
            Ok(is_empty)
        })
    }

    /// If this fails, a sender is told the wrong time of delivery, and the record stays true.
    pub fn announce(&mut self, steering: Steering) {
        let Supervisor { id, store, .. } = self.supervisor;
        self.is_live = steering == Steering::Live;
        if let Err(error) = store.write(|db| db.set_steering(*id, steering)) {
            tracing::warn!(job = %id, ?error, "cannot record how messages are delivered");
        }
    }

    /// Gives new messages to a worker that can take them now.
    pub fn pass_on(&mut self, session: &mut dyn Session) -> Vec<Event> {
        if self.supervisor.inbox.wait(&[], Duration::ZERO)
            && let Ok(waiting) = self.supervisor.store.read(|db| self.unarrived(db))
        {
            self.waiting = waiting;
        }
        let (mut events, passed_on) = (Vec::new(), self.last_passed_on);
        for message in self.waiting.iter().filter(|message| message.id > passed_on) {
            if let Some(prompt) = session.unsent_prompt() {
                *prompt += &format!("{}{}", brief::DIVIDER, brief::steering(message));
                self.last_in_prompt = message.id;
                events.push(Event::Queued);
            } else if self.is_live
                && let Some(sent) = session.steer(message.id, &brief::steering(message))
            {
                events.extend(sent);
            } else {
                break;
            }
            self.last_passed_on = message.id;
        }
        events
    }

    /// The model has answered, so it has had the prompt.
    pub fn prompt_arrived(&mut self) -> Result<()> {
        while let Some(first) = self.waiting.first().filter(|it| it.id <= self.last_in_prompt) {
            self.arrived(first.id)?;
        }
        Ok(())
    }

    pub fn arrived(&mut self, id: MessageId) -> Result<()> {
        let Some(index) = self.waiting.iter().position(|it| it.id == id) else { return Ok(()) };
        let told = brief::steering(&self.waiting.remove(index));
        self.supervisor.store.write(|db| {
            db.append_arrival(id)?;
            db.extend_message(self.supervisor.id, &told)
        })
    }
}

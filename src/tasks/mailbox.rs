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
    runner::Order,
    store::Db,
};

pub struct Mailbox<'a> {
    supervisor: &'a Supervisor,
    /// Those that have not arrived, oldest first.
    waiting: Vec<Message>,
    /// The newest that went with the prompt of the present run of the worker.
    last_in_prompt: MessageId,
    /// The newest that this run has been given in any way.
    last_passed_on: MessageId,
}

impl<'a> Mailbox<'a> {
    pub fn new(supervisor: &'a Supervisor) -> Self {
        Self { supervisor, waiting: Vec::new(), last_in_prompt: 0, last_passed_on: 0 }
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
        self.last_passed_on = self.last_in_prompt;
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
    pub fn announce(&self, steering: Steering) {
        let Supervisor { id, store, .. } = self.supervisor;
        if let Err(error) = store.write(|db| db.set_steering(*id, steering)) {
            tracing::warn!(job = %id, ?error, "cannot record how messages are delivered");
        }
    }

    /// The messages that this run of the worker has yet to be given.
    pub fn pass_on(&mut self) -> Vec<Order> {
        if self.supervisor.inbox.wait(&[], Duration::ZERO)
            && let Ok(waiting) = self.supervisor.store.read(|db| self.unarrived(db))
        {
            self.waiting = waiting;
        }
        let mut orders = Vec::new();
        for message in &self.waiting {
            if message.id > self.last_passed_on {
                orders.push(Order::Steer(message.id, brief::steering(message)));
                self.last_passed_on = message.id;
            }
        }
        orders
    }

    /// The message was in time to go with the prompt.
    pub fn went_with_prompt(&mut self, id: MessageId) {
        self.last_in_prompt = id.min(self.last_passed_on);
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

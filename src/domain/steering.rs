//! Messages to the worker of a task that is under way.

use jiff::Timestamp;

use super::{
    stored_enum,
    task::{Task, Warning, WarningKind},
};

pub const MOST_MESSAGES: usize = 100;

pub type MessageId = i64;

#[derive(Clone, Debug)]
pub struct Message {
    pub id: MessageId,
    pub text: String,
    pub sent_at: Timestamp,
    /// When it became part of the model's conversation.
    pub arrived_at: Option<Timestamp>,
}

stored_enum! {
    /// What becomes of a message that is sent now.
    pub enum Steering {
        /// The model's next call has it.
        Live,
        /// The worker gets it when its turn ends, before the checks run.
        AfterTurn,
        /// The worker has finished.
        TooLate,
    }
}

impl Task {
    /// The record's own, and one that holds however the task has ended, even by a crash.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.report.warnings.clone();
        let count = self.messages.iter().filter(|message| message.arrived_at.is_none()).count();
        if self.job.has_ended() && count > 0 {
            let message = format!(
                "The task ended before {count} of the messages to its worker had arrived. If it \
                 is continued, the worker gets them then."
            );
            warnings.push(Warning { kind: WarningKind::MessageNotDelivered, message });
        }
        warnings
    }
}

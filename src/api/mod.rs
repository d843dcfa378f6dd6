//! The wire: the arguments that each operation takes, and the JSON that it answers with.

pub mod page;
pub mod params;
pub mod plan_reply;
pub mod plans;
pub mod run_reply;
pub mod task_reply;
pub mod tasks;

/// Every reply stays under this many bytes of JSON, because Codex cuts longer ones in the middle.
pub const REPLY_LIMIT: usize = 10_900;

/// Drops the members of an object that are `null`: unknown is absent.
pub fn without_nulls(mut value: serde_json::Value) -> serde_json::Value {
    if let Some(object) = value.as_object_mut() {
        object.retain(|_, member| !member.is_null());
    }
    value
}

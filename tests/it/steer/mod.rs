//! Steering a worker, capping it, waiting out its quota, adding an agent, and notifications.

mod agents;
mod caps;
mod messages;
mod notify;
mod quota;

use crate::support::*;

/// Waits until the supervisor has given the latest message to a worker that can be steered.
pub fn until_passed_on(world: &World, task: &Value, is_live: bool) {
    let sql = "SELECT count(*) FROM events JOIN jobs ON jobs.seq = job
               WHERE id = ?1 AND events.kind = 'progress'
               AND at > (SELECT max(sent_at) FROM messages WHERE task = ?1)";
    let saves =
        || world.database().query_row(sql, [text(&task["taskId"])], |row| row.get::<_, u32>(0));
    until("the message to be passed on", || (!is_live || saves().unwrap() > 0).then_some(()));
}

fn until_status(server: &mut Server, task: &Value, holds: impl Fn(&Value) -> bool) -> Value {
    until("the task to get there", || Some(server.status(task)).filter(&holds))
}

fn configure(world: &World, name: &str, content: impl AsRef<[u8]>) {
    world.write(world.config_dir().join("workbuddy-mcp").join(name), content);
}

//! An MCP client for a server that it starts itself.

use std::process::Stdio;

use rmcp::{ServiceExt, model::CallToolRequestParams};
use serde_json::{Map, Value, json};
use tokio::process::Command;

use crate::{
    config::Settings,
    error::{Code, Error, Result},
    os::daemon,
    reply::ErrorReply,
};

/// Calls `tool`, and returns the tool's reply or its error. With `wait`, follows a task to its end.
pub fn call(
    settings: &Settings,
    tool: &str,
    mut arguments: Map<String, Value>,
    wait: bool,
) -> Result<Value> {
    // The server goes away with this call, and would take an attached task with it.
    if !wait && matches!(tool, "workbuddy_start" | "workbuddy_continue") {
        arguments.insert("detach".into(), true.into());
    }
    super::runtime()?.block_on(async {
        let mut server = Command::new(daemon::this_program().map_err(lost)?)
            .arg("serve")
            .envs(settings.variables())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(lost)?;
        let pipes =
            server.stdout.take().zip(server.stdin.take()).ok_or_else(|| lost("no pipes"))?;
        let client = ().serve(pipes).await.map_err(lost)?;
        let ask = async |tool: &str, arguments: Value| {
            let mut request = CallToolRequestParams::new(tool.to_owned());
            request.arguments = arguments.as_object().cloned();
            let result = client.call_tool(request).await.map_err(lost)?;
            let reply = result.structured_content.unwrap_or_default();
            match result.is_error {
                Some(true) => {
                    let ErrorReply { error } = serde_json::from_value(reply)?;
                    Err(error.code.error(error.message, error.hint))
                }
                _ => Ok(reply),
            }
        };

        let mut reply = ask(tool, arguments.clone().into()).await;
        while wait
            && let Ok(latest) = &reply
            && let Some((tool, arguments)) = follow_up(latest, tool, &arguments)
        {
            reply = ask(tool, arguments).await;
        }
        let _ = client.cancel().await;
        let _ = server.wait().await;
        reply
    })
}

/// The call that waits for whatever `reply` left unfinished.
fn follow_up<'a>(
    reply: &Value,
    tool: &'a str,
    arguments: &Map<String, Value>,
) -> Option<(&'a str, Value)> {
    if reply["status"] == "pending"
        && let Some(id) = reply["plan_id"].as_str()
    {
        return Some((
            "get_workplan",
            json!({"issue_number": id, "wait_seconds": 25, "format": "json"}),
        ));
    }
    if !is_under_way(reply) {
        return None;
    }
    if let Some(id) = reply["taskId"].as_str() {
        return Some(("workbuddy_status", json!({"taskId": id, "waitSeconds": 25})));
    }
    // A curation or a run is picked up by the same call.
    let mut again = arguments.clone();
    if tool == "run_workplan" {
        // Only watching, so that a cancel from elsewhere is not undone.
        again.insert("action".into(), "status".into());
    }
    again.remove("waitSeconds");
    again.insert("wait_seconds".into(), 25.into());
    Some((tool, again.into()))
}

/// A task or a run that has ended keeps its status while a later job checks or delivers it.
fn is_under_way(reply: &Value) -> bool {
    matches!(reply["status"].as_str(), Some("pending" | "queued" | "running"))
        || ["checking", "delivering", "pr_pending"].iter().any(|field| !reply[field].is_null())
}

fn lost(cause: impl std::fmt::Display) -> Error {
    Code::Unavailable.error(format!("cannot talk to the server: {cause}"), "See its message above.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delivery_that_outlasts_its_call_is_watched_and_not_asked_for_again() {
        let follow = |reply| follow_up(&reply, "workbuddy_deliver", &Map::new());
        let under_way = json!({"taskId": "a", "status": "succeeded", "delivering": "apply"});
        let watch = json!({"taskId": "a", "waitSeconds": 25});
        assert_eq!(follow(under_way), Some(("workbuddy_status", watch)));
        assert_eq!(follow(json!({"taskId": "a", "status": "succeeded"})), None);
    }
}

//! A message that was accepted is given to the worker once, or its task says that it was not.

use std::{collections::HashMap, fs, thread, time::Duration};

use super::{
    Soak,
    host::{Host, Version},
    tasks::Started,
};
use crate::support::*;

pub struct Message {
    text: String,
    answer: Answer,
}

#[derive(PartialEq)]
enum Answer {
    Accepted,
    Refused,
    /// Its server was killed.
    Lost,
}

/// For a worker that waits for a message, and so must not find it in its prompt.
pub fn send_to_listener(host: &mut Host, task: &Value, message: &str) -> Message {
    let arguments = json!({"taskId": task["taskId"]});
    until("the worker to listen", || {
        let task = host.ask(Version::Present, "workbuddy_status", &arguments).unwrap();
        let is_ready = task["reportedModel"].is_string() || task["endedAt"].is_string();
        if !is_ready {
            thread::sleep(Duration::from_millis(100));
        }
        is_ready.then_some(())
    });
    send(host, &json!({"taskId": task["taskId"], "message": message}))
}

/// It may meet the task in the queue, at work, or at its end.
pub fn send_at_any_time(host: &mut Host, task: &Value, message: &str) -> Message {
    thread::sleep(host.dice.up_to(Duration::from_millis(300)));
    let arguments = json!({"taskId": task["taskId"], "message": message});
    if host.may_lose_call(Version::Present, "workbuddy_steer", &arguments) {
        return Message { text: message.into(), answer: Answer::Lost };
    }
    send(host, &arguments)
}

fn send(host: &mut Host, arguments: &Value) -> Message {
    let answer = match host.ask(Version::Present, "workbuddy_steer", arguments) {
        Ok(_) => Answer::Accepted,
        Err(error) => {
            assert_says(&error, &["invalid_state", "not sent"]);
            Answer::Refused
        }
    };
    Message { text: text(&arguments["message"]).into(), answer }
}

/// All that each task's worker has been started with, as the worker itself recorded it.
pub fn prompts_by_task(world: &World) -> HashMap<String, String> {
    let mut prompts: HashMap<String, String> = HashMap::new();
    for call in world.calls() {
        *prompts.entry(text(&call["env"]["WB_JOB_ID"]).into()).or_default() +=
            text(&call["prompt"]);
    }
    prompts
}

pub fn verify(soak: &Soak, started: &Started, ended: &Value, prompts: &str) {
    let listed = ended["messages"].as_array().cloned().unwrap_or_default();
    for Message { text: message, answer } in &started.messages {
        let records: Vec<&Value> = listed.iter().filter(|it| it["text"] == *message).collect();
        let in_prompts = prompts.matches(message).count();
        let record = match records[..] {
            [record] if *answer != Answer::Refused => record,
            [] if *answer != Answer::Accepted => {
                assert_eq!(in_prompts, 0, "{message} was given, and is not in {ended:#}");
                soak.count("messages refused, or lost with their server");
                continue;
            }
            _ => panic!("{message} is recorded {} times in {ended:#}", records.len()),
        };
        assert!(in_prompts <= 1, "{message} was given {in_prompts} times: {ended:#}");

        if record["arrived"] == false {
            // The last release cannot be steered, and that shows only once its supervisor is there.
            let may_succeed = started.version == Version::Released;
            assert!(may_succeed || ended["status"] != "succeeded", "{message}: {ended:#}");
            assert!(warning(ended, "message_not_delivered").is_string(), "{message}: {ended:#}");
            soak.count("messages that their task names as not delivered");
        } else if in_prompts == 1 {
            soak.count("messages given with a prompt");
        } else {
            // The worker repeats what it takes in. A supervisor may be killed before it logs that.
            let log = fs::read_to_string(text(&ended["logPath"])).unwrap();
            assert!(log.contains(message) || ended["status"] == "interrupted", "{ended:#}");
            soak.count("messages given within a turn");
        }
    }
}

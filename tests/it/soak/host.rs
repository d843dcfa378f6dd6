//! A host, whose servers are killed in the middle of its calls.

use std::{thread, time::Duration};

use nix::sys::signal::Signal::SIGKILL;

use super::{Soak, dice::Dice};
use crate::support::*;

/// Work that is killed this many times in a row is stuck.
pub const MOST_TRIES: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Present,
    Released,
}

pub struct Host<'a> {
    pub soak: &'a Soak,
    pub dice: Dice,
    /// Of the present version.
    pub server: Server,
    released: Option<Server>,
}

impl<'a> Host<'a> {
    pub fn new(soak: &'a Soak, name: &str) -> Self {
        let released = soak.released.is_some().then(|| serve(soak, Version::Released));
        Self { soak, dice: Dice::of(name), server: serve(soak, Version::Present), released }
    }

    /// For a call that both versions know.
    pub fn any_version(&mut self) -> Version {
        if self.released.is_some() && self.dice.one_in(2) {
            Version::Released
        } else {
            Version::Present
        }
    }

    fn server_of(&mut self, version: Version) -> &mut Server {
        match version {
            Version::Present => &mut self.server,
            Version::Released => self.released.as_mut().unwrap(),
        }
    }

    #[track_caller]
    pub fn ask(&mut self, version: Version, tool: &str, arguments: &Value) -> Result<Value, Value> {
        self.soak.count(match version {
            Version::Present => "calls answered",
            Version::Released => "calls answered by the last release",
        });
        let reply = self.server_of(version).try_call(tool, arguments.clone());
        if let Err(error) = &reply {
            assert_ne!(error["code"], "internal", "{tool} {arguments}: {error}");
        }
        reply
    }

    /// One time in eight, makes the call and kills its server before the answer is read.
    pub fn may_lose_call(&mut self, version: Version, tool: &str, arguments: &Value) -> bool {
        if !self.dice.one_in(8) {
            return false;
        }
        let (soak, pause) = (self.soak, self.dice.up_to(Duration::from_millis(80)));
        let server = self.server_of(version);
        server.send("tools/call", json!({"name": tool, "arguments": arguments}));
        thread::sleep(pause);
        kill(server.pid(), SIGKILL);
        *server = serve(soak, version);
        soak.count("killed: servers");
        true
    }

    /// For a call that has to succeed, and that is safe to repeat if its answer is lost.
    #[track_caller]
    pub fn insist(&mut self, version: Version, tool: &str, arguments: &Value) -> Value {
        self.may_lose_call(version, tool, arguments);
        match self.ask(version, tool, arguments) {
            Ok(reply) => reply,
            Err(error) => panic!("{tool} {arguments}: {error}"),
        }
    }

    /// The task, once it has ended and no delivery of it is under way.
    #[track_caller]
    pub fn settled(&mut self, task: &Value) -> Value {
        let task = self.server.wait(task);
        assert!(task["delivering"].is_null(), "{task:#}");
        task
    }

    /// Returns the task that goes on with one that was killed.
    #[track_caller]
    pub fn continue_after_kill(&mut self, task: &Value) -> Value {
        let id = text(&task["taskId"]);
        let arguments = json!({"taskId": id, "queue": true, "requestId": format!("after-{id}")});
        let version = self.any_version();
        self.soak.count("tasks continued after a kill");
        self.insist(version, "workbuddy_continue", &arguments)
    }

    #[track_caller]
    pub fn approve(&mut self, task: &Value) {
        let arguments = json!({"taskId": task["taskId"], "verdict": "approve", "evidence": "read"});
        let version = self.any_version();
        until("a free directory", || match self.ask(version, "workbuddy_review", &arguments) {
            Ok(_) => Some(()),
            Err(error) if error["code"] == "directory_busy" => None,
            Err(error) => panic!("{arguments}: {error}"),
        });
    }
}

fn serve(soak: &Soak, version: Version) -> Server {
    let program = match version {
        Version::Present => &soak.program,
        Version::Released => soak.released.as_ref().unwrap(),
    };
    Server::start(soak.world.program(program), &soak.world.project)
}

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Mutex,
        mpsc::{self, Receiver},
    },
    thread,
};

use super::*;

/// A server spoken to in raw JSON-RPC. Every reply is held to the rules that all tools share.
pub struct Server {
    pub child: Child,
    pub notifications: Vec<Value>,
    lines: Receiver<String>,
    project: PathBuf,
    next_id: u64,
}

impl Server {
    pub fn spawn(mut command: Command, project: &Path) -> Self {
        // On macOS a new pipe can be inherited for a moment. A server that held another's stdin
        // would keep that one from ever ending.
        static SPAWNING: Mutex<()> = Mutex::new(());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let spawned = {
            let _alone = SPAWNING.lock().unwrap();
            command.spawn()
        };
        let mut child = spawned.unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, notifications: Vec::new(), lines, project: project.into(), next_id: 0 }
    }

    pub fn start(command: Command, project: &Path) -> Self {
        let mut server = Self::spawn(command, project);
        let client = json!({"name": "test", "version": "1"});
        server.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        server.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    fn write(&mut self, message: Value) {
        self.write_line(message.to_string().as_bytes());
    }

    pub fn write_line(&mut self, line: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    pub fn send(&mut self, method: &str, params: Value) {
        self.next_id += 1;
        self.write(
            json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}),
        );
    }

    pub fn next_message(&mut self) -> Value {
        let line = self.lines.recv_timeout(PATIENCE).expect("a message from the server");
        let message: Value = serde_json::from_str(&line).expect("only JSON-RPC on stdout");
        assert_eq!(message["jsonrpc"], "2.0");
        message
    }

    /// The whole response to the last request.
    pub fn receive(&mut self) -> Value {
        loop {
            let message = self.next_message();
            if message["id"] == self.next_id {
                return message;
            }
            self.notifications.push(message);
        }
    }

    /// The same, if it has come.
    pub fn try_receive(&mut self) -> Option<Value> {
        let mut messages =
            self.lines.try_iter().map(|line| serde_json::from_str::<Value>(&line).unwrap());
        messages.find(|message| message["id"] == self.next_id)
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        let response = self.receive();
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    #[track_caller]
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Result<Value, Value> {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let (reply, as_text) =
            (result["structuredContent"].clone(), text(&result["content"][0]["text"]));
        assert_eq!(serde_json::from_str::<Value>(as_text).unwrap(), reply);
        assert!(
            as_text.len() < 11_000 || tool == "get_workplan",
            "a reply of {} bytes",
            as_text.len()
        );
        if result["isError"] != true {
            return Ok(reply);
        }
        assert!(
            ["code", "message", "hint"].iter().all(|key| !text(&reply["error"][key]).is_empty())
        );
        Err(reply["error"].clone())
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.try_call(tool, arguments).unwrap()
    }

    /// Calls a tool on a task.
    #[track_caller]
    pub fn on(&mut self, action: &str, task: &Value, extra: Value) -> Result<Value, Value> {
        self.try_call(
            &format!("workbuddy_{action}"),
            merged(json!({"taskId": task["taskId"]}), extra),
        )
    }

    #[track_caller]
    pub fn try_start(&mut self, extra: Value) -> Result<Value, Value> {
        let usual =
            json!({"prompt": "the plan", "cwd": self.project, "acceptanceCriteria": ["测试 pass"]});
        self.try_call("workbuddy_start", merged(usual, extra))
    }

    #[track_caller]
    pub fn begin(&mut self, extra: Value) -> Value {
        self.try_start(extra).unwrap()
    }

    #[track_caller]
    pub fn status(&mut self, task: &Value) -> Value {
        self.on("status", task, json!({})).unwrap()
    }

    #[track_caller]
    pub fn wait(&mut self, task: &Value) -> Value {
        let task = self.on("status", task, json!({"waitSeconds": 110})).unwrap();
        assert!(task["endedAt"].is_string(), "{task:#}");
        task
    }

    /// Starts a task and waits for its end.
    #[track_caller]
    pub fn run(&mut self, extra: Value) -> Value {
        let task = self.begin(extra);
        self.wait(&task)
    }

    /// Continues a task and waits for its end.
    #[track_caller]
    pub fn resume(&mut self, task: &Value, extra: Value) -> Value {
        let next = self.on("continue", task, extra).unwrap();
        self.wait(&next)
    }

    #[track_caller]
    pub fn request_changes(&mut self, task: &Value, feedback: &str) -> Value {
        self.on(
            "review",
            task,
            json!({"verdict": "request_changes", "evidence": "looked", "feedback": feedback}),
        )
        .unwrap()
    }

    #[track_caller]
    pub fn approve(&mut self, task: &Value) -> Result<Value, Value> {
        self.on("review", task, json!({"verdict": "approve", "evidence": ["ran the tests"]}))
    }

    #[track_caller]
    pub fn deliver(&mut self, task: &Value, action: &str) -> Result<Value, Value> {
        self.on("deliver", task, json!({"action": action}))
    }

    /// Runs a task in a worktree, and approves it.
    #[track_caller]
    pub fn approved(&mut self, extra: Value) -> Value {
        let task = self.run(isolated(extra));
        self.approve(&task).unwrap()
    }

    /// All pages of a view, joined.
    #[track_caller]
    pub fn inspect(&mut self, task: &Value, mut arguments: Value) -> String {
        let mut whole = String::new();
        loop {
            let page = self.on("inspect", task, arguments.clone()).unwrap();
            whole.push_str(text(&page["text"]));
            arguments["cursor"] = page["nextCursor"].clone();
            if arguments["cursor"].is_null() {
                return whole;
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Closes stdin, on which the server stops its tasks and exits.
        let _ = self.child.wait();
    }
}

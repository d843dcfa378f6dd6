//! The events of CodeBuddy 2.163.0. A test holds their shape to the real program's.

use std::io::{
    Write, {self},
};

use serde_json::{Value, json};

use crate::session::Session;

pub struct Events {
    session: Session,
    model: String,
    announced: bool,
    /// Model calls in this run. Each uses 100 tokens in and 10 out.
    pub turns: u64,
    pub trickle: bool,
    /// What it has taken in, and has yet to show.
    pub unreplayed: Vec<String>,
}

fn usage(turns: u64) -> Value {
    json!({"input_tokens": 100 * turns, "output_tokens": 10 * turns})
}

impl Events {
    pub fn new(session: Session, model: &str) -> Self {
        Self {
            session,
            model: model.into(),
            announced: false,
            turns: 0,
            trickle: false,
            unreplayed: Vec::new(),
        }
    }

    fn emit(&mut self, mut event: Value) -> io::Result<()> {
        if !self.announced {
            self.init()?;
        }
        if event["subtype"] != "init" {
            for text in std::mem::take(&mut self.unreplayed) {
                let message = json!({"role": "user", "content": [{"type": "text", "text": text}]});
                self.emit(json!({"type": "user", "message": message, "isReplay": true}))?;
            }
        }
        event["session_id"] = self.session.id.as_str().into();
        let line = format!("{event}\n");
        let mut stdout = io::stdout().lock();
        let size = if self.trickle { 1 } else { line.len() };
        line.as_bytes()
            .chunks(size)
            .try_for_each(|chunk| stdout.write_all(chunk).and_then(|()| stdout.flush()))
    }

    pub fn init(&mut self) -> io::Result<()> {
        self.announced = true;
        self.session.save()?;
        let (cwd, model) = (&self.session.cwd, &self.model);
        self.emit(json!({"type": "system", "subtype": "init", "cwd": cwd, "model": model}))?;
        self.emit(json!({"type": "system", "subtype": "status", "status": null}))
    }

    fn assistant(&mut self, block: Value, turns: u64) -> io::Result<()> {
        self.turns += turns;
        self.session.turns += turns;
        self.session.save()?;
        let id = format!("message-{}-{turns}", self.session.turns);
        let message =
            json!({"id": id, "role": "assistant", "content": [block], "usage": usage(turns)});
        self.emit(json!({"type": "assistant", "message": message}))
    }

    pub fn tool_use(&mut self, name: &str, input: Value) -> io::Result<()> {
        let id = format!("call_{}", self.turns + 1);
        self.assistant(json!({"type": "tool_use", "id": id, "name": name, "input": input}), 1)
    }

    /// A command's exit code shows only in `_meta`, never in `is_error`.
    pub fn tool_result(
        &mut self,
        text: &str,
        is_error: bool,
        exit_code: Option<i32>,
    ) -> io::Result<()> {
        let mut block = json!({
            "type": "tool_result",
            "tool_use_id": format!("call_{}", self.turns),
            "content": [{"type": "text", "text": text}],
            "is_error": is_error,
        });
        match exit_code {
            Some(code) => block["_meta"] = json!({"rawResponse": {"exitCode": code}}),
            None => self.emit(json!({"type": "file-history-snapshot"}))?,
        }
        self.emit(json!({"type": "user", "message": {"role": "user", "content": [block]}}))
    }

    pub fn denial(&mut self, tool: &str) -> io::Result<()> {
        self.tool_use(tool, json!({}))?;
        self.tool_result(&format!("Error: Permission to use {tool} has been denied"), true, None)
    }

    pub fn success(&mut self, answer: &str) -> io::Result<()> {
        self.assistant(json!({"type": "text", "text": answer}), 1)?;
        self.result(json!({"subtype": "success", "is_error": false, "result": answer}))
    }

    pub fn failure(&mut self, message: &str, status: Option<u16>) -> io::Result<()> {
        self.assistant(json!({"type": "text", "text": message}), 0)?;
        let mut result =
            json!({"subtype": "error_during_execution", "is_error": true, "errors": [message]});
        if let Some(status) = status {
            let category = match status {
                401 => "custom_model_auth",
                429 => "quota",
                _ => "model_service",
            };
            result["errors_info"] = json!([{"status": status, "category": category}]);
        }
        self.result(result)
    }

    /// `usage` counts the whole session, and the result is not the last line.
    fn result(&mut self, mut result: Value) -> io::Result<()> {
        result["type"] = "result".into();
        result["usage"] = usage(self.session.turns);
        result["total_cost_usd"] = 0.into();
        result["permission_denials"] = json!([]);
        result["modelUsage"][&self.model] =
            json!({"inputTokens": 100 * self.turns, "outputTokens": 10 * self.turns});
        self.emit(result)?;
        self.init()
    }
}

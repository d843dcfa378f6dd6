//! The planning tools, against model APIs on loopback.

mod context;
mod cost;
mod endpoints;
mod judging;
mod odd_files;
mod plans;
pub mod providers;
mod relevance;
mod streams;

use providers::{End, OPENAI, Provider};

use crate::support::{
    http::{Mock, Reply},
    *,
};

pub fn plan() -> Value {
    json!({
        "summary": "Add a parser.", "details": "By descent.", "acceptance_criteria": ["it parses"],
        "steps": [{"id": "parse", "title": "Parse", "instructions": "Write it.", "files": ["parse.rs"], "checks": ["true"]}],
    })
}

pub fn verdict(ruling: &str) -> Value {
    json!({"verdict": ruling, "summary": "Looked.", "criteria": [{"criterion": "it parses", "met": true, "evidence": "parse.rs"}]})
}

/// Gives `world` a provider that sends these replies in turn; the last repeats.
pub fn with_provider(world: World, provider: &Provider, mut replies: Vec<Reply>) -> (World, Mock) {
    let mock = Mock::start(
        move |_| if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() },
    );
    (provider.configure(world, &mock), mock)
}

/// The same for OpenAI and these answers, which are streamed only if that is asked for.
pub fn with_answers(world: World, answers: &[Value]) -> (World, Mock) {
    let mut answers = answers.to_vec();
    let mock = Mock::start(move |request| {
        let answer = if answers.len() > 1 { answers.remove(0) } else { answers[0].clone() };
        let reply = (OPENAI.reply)(&(&answer).as_text(), End::Complete);
        if request.body["stream"] == true {
            OPENAI.streams(&reply)
        } else {
            Reply::json(200, reply)
        }
    });
    (OPENAI.configure(world, &mock), mock)
}

/// What the model was told in its request number `index`.
pub fn prompt(model: &Mock, index: usize) -> String {
    let content = &model.requests()[index].body["input"][1]["content"];
    match content.as_array() {
        Some(blocks) => blocks.iter().map(|block| text(&block["text"])).collect(),
        None => text(content).into(),
    }
}

/// Python files of about 1,000 tokens each.
pub fn write_modules(world: &World, count: usize) {
    for n in 0..count {
        let function =
            |k| format!("def helper_{n}_{k}(value):\n{}\n", "    value = value + 1\n".repeat(10));
        world.write(format!("src/module_{n:03}.py"), (0..10).map(function).collect::<String>());
    }
}

fn context(world: &World, args: &[&str]) -> Value {
    let output = world.run(&[&["context", "--json"], args].concat());
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", stderr(&output)))
}

fn packed(world: &World, args: &[&str]) -> String {
    stdout(&world.run(&[&["context", "--text"], args].concat()))
}

fn set_window(world: &World, tokens: usize) {
    world.write(
        world.config_dir().join("workbuddy-mcp/models.toml"),
        format!("[\"gpt-6.2-sol\"]\nwindow = {tokens}"),
    );
}

impl Server {
    #[track_caller]
    pub fn create(&mut self, extra: Value) -> Value {
        self.call(
            "create_workplan",
            merged(json!({"title": "Parser", "detailed_description": "Parse things."}), extra),
        )
    }

    /// Waits for what a planning call started, and returns it as JSON.
    #[track_caller]
    pub fn settled(&mut self, started: &Value) -> Value {
        self.call(
            "get_workplan",
            json!({"issue_number": started["plan_id"], "wait_seconds": 110, "format": "json"}),
        )
    }

    #[track_caller]
    pub fn planned(&mut self, extra: Value) -> Value {
        let started = self.create(extra);
        self.settled(&started)
    }

    /// Calls a tool on a plan and waits for the outcome.
    #[track_caller]
    pub fn consult(&mut self, tool: &str, plan: &Value, extra: Value) -> Value {
        let started = self.call(tool, merged(json!({"issue_number": plan["issue_number"]}), extra));
        self.settled(&started)
    }

    /// All pages of a plan's text, joined.
    #[track_caller]
    pub fn markdown(&mut self, mut arguments: Value) -> String {
        let mut whole = String::new();
        loop {
            let result =
                self.request("tools/call", json!({"name": "get_workplan", "arguments": arguments}));
            let page = text(&result["content"][0]["text"]);
            assert!(
                page.chars().count() <= 32_000 && result["structuredContent"]["result"] == page,
                "{result}"
            );
            whole.push_str(page);
            arguments["cursor"] = result["structuredContent"]["next_cursor"].clone();
            if arguments["cursor"].is_null() {
                return whole;
            }
        }
    }

    #[track_caller]
    pub fn text_of(&mut self, plan: &Value) -> String {
        self.markdown(json!({"issue_number": plan["issue_number"]}))
    }
}

//! The part of GitHub's API that we use, with state, limits and outages.

use std::sync::{Arc, Mutex};

use crate::support::{
    http::{Mock, Reply, Request},
    *,
};

type Refusal = Box<dyn FnMut(&Request) -> Option<Reply> + Send>;
type Trouble = Box<dyn FnMut(&Request, Reply) -> Reply + Send>;

#[derive(Default)]
pub struct State {
    /// Issue N is at index N - 1.
    pub issues: Vec<Value>,
    comments: Vec<Value>,
    /// Parents' numbers and children's ids.
    pub sub_issues: Vec<(u64, u64)>,
    /// May answer a request before it takes effect.
    pub refuse: Option<Refusal>,
    /// May replace the reply to a request that has taken effect.
    pub garble: Option<Trouble>,
}

pub type Shared = Arc<Mutex<State>>;

pub fn start(socket: &std::path::Path) -> (Shared, Mock) {
    let shared = Shared::default();
    let state = shared.clone();
    let mock = Mock::on_socket(socket, move |request| {
        let mut state = state.lock().unwrap();
        if let Some(refusal) = state.refuse.as_mut().and_then(|refuse| refuse(request)) {
            return refusal;
        }
        let reply = state.answer(request);
        state.garble.as_mut().map_or(reply.clone(), |garble| garble(request, reply))
    });
    (shared, mock)
}

impl State {
    pub fn add(&mut self, issue: Value) -> Value {
        let number = self.issues.len() + 1;
        let labels: Value =
            issue["labels"].as_array().unwrap().iter().map(|name| json!({"name": name})).collect();
        let url = format!("http://github.localhost/acme/app/issues/{number}");
        self.issues.push(merged(
            issue,
            json!({"number": number, "id": 9000 + number, "labels": labels, "html_url": url}),
        ));
        self.issues[number - 1].clone()
    }

    pub fn comments_on(&self, number: u64) -> Vec<String> {
        self.comments
            .iter()
            .filter(|comment| comment["on"] == number)
            .map(|comment| text(&comment["body"]).into())
            .collect()
    }

    fn answer(&mut self, request: &Request) -> Reply {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let path: Vec<&str> = path.trim_start_matches("/repos/").split('/').collect();
        let number = path.get(3).and_then(|number| number.parse::<u64>().ok()).unwrap_or(0);
        let issue = self.issues.get_mut((number as usize).wrapping_sub(1));
        let body = request.body["body"].as_str().unwrap_or_default().trim();
        let too_long = body.chars().count() > 65_536;
        match (request.method.as_str(), &path[..], issue) {
            ("GET" | "HEAD", ["acme", "app"], _) => Reply::json(200, json!({"default_branch": "main"})),
            ("GET", ["other", "lib", "pulls", "7"], _) if request.headers["accept"].contains("diff") => {
                Reply::Http { status: 200, headers: vec![], body: "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -0,0 +1 @@\n+from the pull request\n".into() }
            }
            ("GET", ["other", "lib", "pulls", "7"], _) => Reply::json(200, json!({"base": {"ref": "main", "sha": "aa"}, "head": {"sha": "bb"}})),
            ("POST", _, _) if too_long => Reply::json(422, json!({"message": "body is too long"})),
            ("POST", ["acme", "app", "issues"], _) => Reply::json(201, self.add(merged(request.body.clone(), json!({"body": body})))),
            ("GET", ["acme", "app", "issues"], _) => {
                let wanted = |issue: &&Value| !query.contains("labels=") || issue["labels"].to_string().contains("\"yellhorn-mcp\"");
                page(self.issues.iter().rev().filter(wanted), query)
            }
            ("GET", ["acme", "app", "issues", _], Some(issue)) => Reply::json(200, issue.clone()),
            ("PATCH", ["acme", "app", "issues", _], Some(issue)) => {
                if !too_long {
                    *issue = merged(merged(issue.clone(), request.body.clone()), json!({"body": body}));
                }
                Reply::json(200, issue.clone())
            }
            ("GET", [.., "comments"], Some(_)) => page(self.comments.iter().filter(|comment| comment["on"] == number), query),
            ("POST", [.., "comments"], Some(_)) => {
                self.comments.push(json!({"id": self.comments.len() + 1, "on": number, "body": body}));
                Reply::json(201, self.comments.last().unwrap().clone())
            }
            ("DELETE", [.., "comments", id], _) => {
                self.comments[id.parse::<usize>().unwrap() - 1]["on"] = Value::Null;
                Reply::Http { status: 204, headers: vec![], body: String::new() }
            }
            ("POST", [.., "sub_issues"], Some(issue)) => {
                self.sub_issues.push((number, request.body["sub_issue_id"].as_u64().unwrap()));
                Reply::json(201, issue.clone())
            }
            _ => Reply::json(404, json!({"message": "Not Found"})),
        }
    }
}

fn page<'a>(all: impl Iterator<Item = &'a Value>, query: &str) -> Reply {
    let (rest, number) = query
        .split_once("&page=")
        .map_or((query, 1), |(rest, number)| (rest, number.parse().unwrap()));
    let mut all = all.skip((number - 1) * 100);
    let reply = Reply::json(200, all.by_ref().take(100).cloned().collect());
    match all.next() {
        Some(_) => reply.header(
            "link",
            &format!(
                "<http://api.github.localhost/repositories/1/issues?{rest}&page={}>; rel=\"next\"",
                number + 1
            ),
        ),
        None => reply,
    }
}

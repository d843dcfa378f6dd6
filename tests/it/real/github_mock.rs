//! The part of GitHub's API that we use, with state, limits and outages.

use std::{
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex},
};

use percent_encoding::percent_decode_str;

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
    pub pulls: Vec<Value>,
    /// The bare repository that has the branches.
    pub remote: PathBuf,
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
        // A repository keeps its id when it is renamed.
        let path = path.replace("/repositories/1", "/repos/acme/app");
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
            (method, ["acme", "app", "pulls", ..], _) => self.answer_of_pulls(method, number, query, &request.body),
            ("GET", ["acme", "app", "branches", name], _) => Reply::json(self.tip(&decoded(name)).map_or(404, |_| 200), json!({})),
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

    fn answer_of_pulls(&mut self, method: &str, number: u64, query: &str, body: &Value) -> Reply {
        for index in 0..self.pulls.len() {
            if self.pulls[index]["state"] == "open" {
                let tip = self.tip(text(&self.pulls[index]["head"]["ref"]));
                self.pulls[index]["head"]["sha"] = tip.into();
            }
        }
        match method {
            "GET" => {
                let head =
                    query.split('&').find_map(|pair| pair.strip_prefix("head=")).map(decoded);
                let of_head = |pull: &&Value| pull["head"]["label"].as_str() == head.as_deref();
                page(self.pulls.iter().filter(of_head), query)
            }
            "POST" => self.open_pull(body),
            _ => {
                let pull = &mut self.pulls[number as usize - 1];
                *pull = merged(pull.clone(), body.clone());
                Reply::json(200, pull.clone())
            }
        }
    }

    fn open_pull(&mut self, body: &Value) -> Reply {
        let label = text(&body["head"]);
        let branch = label.split_once(':').unwrap().1;
        let (head, base) = (self.tip(branch), self.tip(text(&body["base"])));
        let is_open = |pull: &Value| pull["state"] == "open" && pull["head"]["label"] == label;
        if head.is_none() || base.is_none() || head == base || self.pulls.iter().any(is_open) {
            return Reply::json(422, json!({"message": "Validation Failed"}));
        }
        let number = self.pulls.len() + 1;
        let pull = json!({
            "number": number, "state": "open", "merged_at": null,
            "html_url": format!("http://github.localhost/acme/app/pull/{number}"),
            "head": {"label": label, "ref": branch, "sha": head},
        });
        self.pulls.push(merged(body.clone(), pull));
        Reply::json(201, self.pulls[number - 1].clone())
    }

    fn tip(&self, branch: &str) -> Option<String> {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(&self.remote).args(["rev-parse", "--verify", "-q"]);
        let found = git.arg(format!("refs/heads/{branch}")).output().unwrap();
        found.status.success().then(|| stdout(&found).trim().into())
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap().into()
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

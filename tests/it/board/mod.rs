//! The board, spoken to in plain HTTP. `tests/browser` drives it in Chromium.

mod access;
mod inbox;
mod plans;
mod reviewing;

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Stdio},
};

use regex::Regex;

use crate::support::*;

struct Board {
    child: Child,
    port: u16,
    secret: String,
    cookie: String,
    key: String,
}

struct Answer {
    status: u16,
    head: String,
    body: String,
}

/// The first group of each match.
fn find_all(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(text).map(|found| found[1].replace("&amp;", "&")).collect()
}

#[track_caller]
fn find(pattern: &str, text: &str) -> String {
    find_all(pattern, text).into_iter().next().unwrap_or_else(|| panic!("no {pattern} in {text}"))
}

impl Board {
    /// It has come in by the link, as a browser would.
    fn start(world: &World) -> Self {
        Self::start_with(world, &[])
    }

    fn start_with(world: &World, flags: &[&str]) -> Self {
        let mut command = world.program(BINARY);
        command
            .args(["board", "--json", "--no-open", "--port", "0"])
            .args(flags)
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let link = text(&serde_json::from_str::<Value>(&line).unwrap()["url"]).to_owned();
        let port = find(r"^http://127\.0\.0\.1:(\d+)/", &link).parse().unwrap();
        let secret = find(r"secret=(\w+)$", &link);
        let mut board = Self { child, port, secret, cookie: String::new(), key: String::new() };
        let welcome = board.send(&format!("GET /?secret={}", board.secret), &[board.host()], "");
        board.cookie =
            find(r"set-cookie: ([^;]+); Path=/; HttpOnly; SameSite=Strict", &welcome.head);
        board.key = find(r#"name="board-key" content="(\w+)""#, &welcome.body);
        board
    }

    fn host(&self) -> String {
        format!("Host: 127.0.0.1:{}", self.port)
    }

    /// The host, the cookie, the origin and the key, in that order.
    fn headers(&self) -> Vec<String> {
        vec![
            self.host(),
            format!("Cookie: other=中; {}", self.cookie),
            format!("Origin: http://127.0.0.1:{}", self.port),
            format!("Board-Key: {}", self.key),
        ]
    }

    fn send(&self, request: &str, headers: &[String], body: &str) -> Answer {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let ending = format!("Content-Length: {}\r\nConnection: close\r\n\r\n", body.len());
        stream
            .write_all(format!("{request} HTTP/1.1\r\n{headers}{ending}{body}").as_bytes())
            .unwrap();
        let mut whole = String::new();
        stream.read_to_string(&mut whole).unwrap();
        let (head, body) = whole.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn get(&self, address: &str) -> Answer {
        self.send(&format!("GET {address}"), &self.headers()[..2], "")
    }

    #[track_caller]
    fn page(&self, address: &str) -> String {
        let Answer { status, body, .. } = self.get(address);
        assert_eq!(status, 200, "{address}: {body}");
        body
    }

    fn post(&self, address: &str, form: Value) -> Answer {
        self.send(&format!("POST {address}"), &self.headers(), &form.to_string())
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn address(task: &Value, rest: &str) -> String {
    format!("/tasks/{}{rest}", text(&task["taskId"]))
}

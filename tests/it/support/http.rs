//! A small HTTP server on loopback, which can also misbehave.

use std::{
    collections::BTreeMap,
    io::{
        BufRead, BufReader, Read, Write, {self},
    },
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use super::*;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    pub at: Instant,
}

#[derive(Clone)]
pub enum Reply {
    Http {
        status: u16,
        headers: Vec<(String, String)>,
        body: String,
    },
    /// Says nothing until the client gives up.
    Silence,
    /// Closes the connection with no reply.
    Hangup,
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self::Http { status, headers: Vec::new(), body: body.to_string() }
            .header("content-type", "application/json")
    }

    pub fn events(body: String) -> Self {
        Self::Http { status: 200, headers: Vec::new(), body }
            .header("content-type", "text/event-stream")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Http { headers, .. } = &mut self {
            headers.push((name.into(), value.into()));
        }
        self
    }
}

#[derive(Clone)]
pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub fn start(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        Self::serve(url, move || listener.accept().map(|(stream, _)| stream), answer)
    }

    pub fn on_socket(
        path: &std::path::Path,
        answer: impl FnMut(&Request) -> Reply + Send + 'static,
    ) -> Self {
        let listener = std::os::unix::net::UnixListener::bind(path).unwrap();
        Self::serve(
            path.display().to_string(),
            move || listener.accept().map(|(stream, _)| stream),
            answer,
        )
    }

    fn serve<S: Read + Write + Send + 'static>(
        url: String,
        accept: impl Fn() -> io::Result<S> + Send + 'static,
        answer: impl FnMut(&Request) -> Reply + Send + 'static,
    ) -> Self {
        let mock = Self { url, requests: Arc::default() };
        let (requests, answer) = (mock.requests.clone(), Arc::new(Mutex::new(answer)));
        thread::spawn(move || {
            while let Ok(stream) = accept() {
                let (requests, answer) = (requests.clone(), answer.clone());
                thread::spawn(move || {
                    let mut stream = BufReader::new(stream);
                    let request = read_request(&mut stream)?;
                    requests.lock().unwrap().push(request.clone());
                    let reply = answer.lock().unwrap()(&request);
                    respond(stream, reply).ok()
                });
            }
        });
        mock
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &mut impl BufRead) -> Option<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        stream.read_until(b'\n', &mut head).ok().filter(|&count| count > 0)?;
    }
    let mut slots = [httparse::EMPTY_HEADER; 100];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).ok()?;
    let pair = |header: &httparse::Header| {
        (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into())
    };
    let headers: BTreeMap<String, String> = parsed.headers.iter().map(pair).collect();
    let mut body = Vec::new();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    stream.take(length).read_to_end(&mut body).ok()?;
    while headers.contains_key("transfer-encoding") {
        let mut line = String::new();
        stream.read_line(&mut line).ok()?;
        let size = u64::from_str_radix(line.trim(), 16).ok()?;
        stream.take(size).read_to_end(&mut body).ok()?;
        stream.read_line(&mut line).ok()?;
        if size == 0 {
            break;
        }
    }
    let body = serde_json::from_slice(&body).unwrap_or_default();
    Some(Request {
        method: parsed.method?.into(),
        path: parsed.path?.into(),
        headers,
        body,
        at: Instant::now(),
    })
}

fn respond(mut stream: BufReader<impl Read + Write>, reply: Reply) -> io::Result<()> {
    match reply {
        Reply::Http { status, headers, body } => {
            let headers: String =
                headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            let head = format!(
                "HTTP/1.1 {status} Mock\r\nconnection: close\r\ncontent-length: {}\r\n{headers}",
                body.len()
            );
            stream.get_mut().write_all(format!("{head}\r\n{body}").as_bytes())
        }
        Reply::Hangup => Ok(()),
        Reply::Silence => io::copy(&mut stream, &mut io::sink()).map(drop),
    }
}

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

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned, crypto::ring};

use super::*;

const UNFINISHED: &str = "HTTP/1.1 200 Mock\r\ncontent-length: 9999999\r\n\r\n";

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
    /// Sends the start of a body, and closes the connection.
    BreaksOff(String),
    /// Sends the start of a body, and then nothing until the client gives up.
    Stalls(String),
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

    /// With a certificate for `localhost` and `model.test`. Also returns the CA that signed it.
    pub fn with_tls(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> (Self, String) {
        let mut authority = CertificateParams::new([]).unwrap();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Our own CA");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names = CertificateParams::new(["localhost".into(), "model.test".into()]).unwrap();
        let certificate = names.signed_by(&key, &authority).unwrap();
        #[expect(deprecated, reason = "the other provider takes minutes to build from source")]
        let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                key.serialize_der().try_into().unwrap(),
            );
        let config = Arc::new(config.unwrap());

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://localhost:{}", listener.local_addr().unwrap().port());
        let accept = move || {
            let (stream, _) = listener.accept()?;
            Ok(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream))
        };
        (Self::serve(url, accept, answer), authority.pem())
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

pub fn read_request(stream: &mut impl BufRead) -> Option<Request> {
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
        Reply::BreaksOff(start) => write!(stream.get_mut(), "{UNFINISHED}{start}"),
        Reply::Stalls(start) => {
            write!(stream.get_mut(), "{UNFINISHED}{start}")?;
            respond(stream, Reply::Silence)
        }
        Reply::Silence => io::copy(&mut stream, &mut io::sink()).map(drop),
    }
}

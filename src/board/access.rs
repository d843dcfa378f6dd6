//! Who may read the board, and who may act through it.
//!
//! The link's secret buys a pass of two halves. A cookie lets a browser read. It cannot be enough
//! to act, because browsers send it to every port of this host, and so to any server that a worker
//! has written. That takes the other half, which the script keeps where only our port can read it.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use axum::http::{HeaderMap, Method, header};
use uuid::Uuid;

use super::visit::{cookie, header_text};
use crate::{service::Pass, text::digest};

const KEY_HEADER: &str = "board-key";
/// Long enough for a browser to start.
const LIFE_OF_A_TICKET: Duration = Duration::from_secs(60);

/// Secrets are compared by their digests, so the time that it takes gives nothing away.
pub struct Access {
    port: u16,
    secret: String,
    ticket: Mutex<Option<Ticket>>,
    to_read: String,
    to_act: String,
}

/// Stands for the secret, once.
struct Ticket {
    digest: String,
    expires: Instant,
}

#[derive(Clone, Copy)]
pub enum Refusal {
    /// The request is for another host, or comes from another site's page.
    Foreign,
    NoPass,
    /// It is from an earlier board, or has been used.
    DeadLink,
}

pub enum Admission {
    ByPass,
    ByLink,
}

fn random_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

impl Access {
    pub fn new(port: u16) -> Self {
        let [secret, to_read, to_act] = std::array::from_fn(|_| random_secret());
        Self { port, secret, ticket: Mutex::default(), to_read, to_act }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// As the record may keep it.
    pub fn pass(&self) -> Pass {
        Pass { to_read: digest(&self.to_read), to_act: digest(&self.to_act) }
    }

    pub fn link(&self) -> String {
        self.link_with(&self.secret)
    }

    pub fn one_time_link(&self) -> String {
        let secret = random_secret();
        let ticket = Ticket { digest: digest(&secret), expires: Instant::now() + LIFE_OF_A_TICKET };
        *self.ticket.lock().unwrap_or_else(PoisonError::into_inner) = Some(ticket);
        self.link_with(&secret)
    }

    fn link_with(&self, secret: &str) -> String {
        format!("http://127.0.0.1:{}/?secret={secret}", self.port)
    }

    /// The value of `Set-Cookie` for a browser that has come by the link.
    pub fn cookie(&self) -> String {
        format!("{}={}; Path=/; HttpOnly; SameSite=Strict", self.cookie_name(), self.to_read)
    }

    /// What the script of that browser is to send with each action.
    pub fn key(&self) -> &str {
        &self.to_act
    }

    fn cookie_name(&self) -> String {
        format!("board-pass-{}", self.port)
    }

    /// `secret` is the one in the address, if it has any.
    pub fn admit(
        &self,
        method: &Method,
        headers: &HeaderMap,
        secret: Option<&str>,
        honoured: &[Pass],
    ) -> Result<Admission, Refusal> {
        let is_reading = matches!(*method, Method::GET | Method::HEAD);
        self.require_own_origin(headers, is_reading)?;
        if let Some(secret) = secret {
            let is_good = *method == Method::GET && self.redeem(secret);
            return if is_good { Ok(Admission::ByLink) } else { Err(Refusal::DeadLink) };
        }
        // To a browser, another port is the same site, and gets to send our cookie.
        if !matches!(header_text(headers, "sec-fetch-site"), None | Some("none" | "same-origin")) {
            return Err(Refusal::Foreign);
        }
        let to_read = cookie(headers, &self.cookie_name()).map(digest);
        let to_act = header_text(headers, KEY_HEADER).map(digest);
        let fits = |pass: &Pass| {
            to_read.as_ref() == Some(&pass.to_read)
                && (is_reading || to_act.as_ref() == Some(&pass.to_act))
        };
        if honoured.iter().any(fits) { Ok(Admission::ByPass) } else { Err(Refusal::NoPass) }
    }

    /// A name that someone else controls can be made to point at loopback.
    fn require_own_origin(&self, headers: &HeaderMap, is_reading: bool) -> Result<(), Refusal> {
        let host = header_text(headers, header::HOST.as_str()).unwrap_or_default();
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        let is_our_host =
            matches!(name, "127.0.0.1" | "localhost") && port.parse() == Ok(self.port);
        let is_our_origin = match headers.get(header::ORIGIN) {
            Some(origin) => *origin == format!("http://{host}"),
            None => is_reading,
        };
        if is_our_host && is_our_origin { Ok(()) } else { Err(Refusal::Foreign) }
    }

    fn redeem(&self, secret: &str) -> bool {
        let given = digest(secret);
        let mut ticket = self.ticket.lock().unwrap_or_else(PoisonError::into_inner);
        match ticket.take_if(|ticket| ticket.digest == given) {
            Some(ticket) => Instant::now() < ticket.expires,
            None => given == digest(&self.secret),
        }
    }
}

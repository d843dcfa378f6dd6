//! The browser's face: pages over the service, on loopback.
//!
//! A request passes [`access`], and [`routes`] gives it to one of the [`pages`] or [`actions`].
//! All HTML is made here, by templates that escape. The script in `assets` only moves it about.

/// Formats the sentence that is in the reader's language.
macro_rules! say {
    ($lang:expr, $english:literal, $chinese:literal $(,)?) => {
        $lang.pick(format!($english), format!($chinese))
    };
}

mod access;
mod actions;
mod address;
mod assets;
mod diff;
mod html;
mod pages;
mod routes;
mod visit;
mod words;

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
    thread,
};

use access::Access;
use tokio::runtime;

use crate::{
    error::{Code, Error, Result},
    os,
    service::Service,
};

/// A browser keeps its drafts by port, and an open page looks for the next board there.
const USUAL_PORT: u16 = 7466;

struct Board {
    service: Service,
    access: Access,
}

/// A board that has its port.
pub struct Listener {
    socket: TcpListener,
    board: Arc<Board>,
}

impl Listener {
    pub fn bind(service: Service, port: Option<u16>, sign_out: bool) -> Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let socket = match port {
            Some(port) => bind(port),
            None => bind(USUAL_PORT).or_else(|_| bind(0)),
        };
        let socket = socket.map_err(|error| {
            let message = format!("cannot listen on port {}: {error}", port.unwrap_or(USUAL_PORT));
            Code::Unavailable.error(message, "Close what is using it, or give another port.")
        })?;
        let port = socket.local_addr().map_err(Error::internal)?.port();
        let access = Access::new(port);
        service.issue_pass(port, &access.pass(), sign_out)?;
        Ok(Self { socket, board: Arc::new(Board { service, access }) })
    }

    /// It holds for as long as this process lives.
    pub fn link(&self) -> String {
        self.board.access.link()
    }

    /// For a command line, which any process can read.
    pub fn one_time_link(&self) -> String {
        self.board.access.one_time_link()
    }

    /// Until a signal asks us to stop. Every job has a process of its own, and goes on.
    pub fn serve(self) -> Result<()> {
        // The record is read while the browser starts. A failure comes up again in its first page.
        let board = self.board.clone();
        thread::spawn(move || board.service.projects().map(drop));
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::internal)?;
        let served = runtime.block_on(self.answer());
        // A normal shutdown would wait for the requests that wait for a job.
        runtime.shutdown_background();
        served.map_err(Error::internal)
    }

    async fn answer(self) -> io::Result<()> {
        let signalled = os::signals::stop_requested()?;
        self.socket.set_nonblocking(true)?;
        let socket = tokio::net::TcpListener::from_std(self.socket)?;
        tokio::select! {
            served = axum::serve(socket, routes::all(self.board)).into_future() => served,
            () = signalled => Ok(()),
        }
    }
}

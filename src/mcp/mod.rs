//! The MCP face: a stdio server over the service, and a client for `call`.

pub mod client;
mod handler;
mod resources;
mod tools;

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    thread,
    time::Duration,
};

use rmcp::ServiceExt;
use tokio::{
    io::{AsyncRead, ReadBuf},
    runtime::{self, Runtime},
    sync::Notify,
};

use crate::{
    error::{Error, Result},
    os,
    service::Service,
};

fn runtime() -> Result<Runtime> {
    runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)
}

/// Serves until the host signals or closes stdin, then stops the attached tasks.
pub fn serve(service: Service) -> Result<()> {
    let service = Arc::new(service);
    let recovering = service.clone();
    // A failure here comes up again in the first call, where the host can see it.
    thread::spawn(move || recovering.recover());

    let runtime = runtime()?;
    let served = runtime.block_on(converse(service.clone())).map_err(Error::internal);
    let stopped = service.shut_down();
    // A normal shutdown would wait on the thread that reads stdin.
    runtime.shutdown_background();
    served.and(stopped)
}

async fn converse(service: Arc<Service>) -> io::Result<()> {
    let signalled = os::signals::stop_requested()?;
    let closed = Arc::new(Notify::new());
    let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
    let transport = (EndWatch { inner: stdin, closed: closed.clone() }, stdout);
    let session = async {
        if let Ok(running) = handler::Handler(service).serve(transport).await {
            let _ = running.waiting().await;
        }
    };
    let end_of_input = async {
        closed.notified().await;
        // A moment for the replies to requests that were piped in just before.
        tokio::time::sleep(Duration::from_millis(250)).await;
    };
    tokio::select! {
        () = session => {}
        () = end_of_input => {}
        () = signalled => {}
    }
    Ok(())
}

/// Reports the end of input at once; with a call in flight, rmcp takes five seconds to.
struct EndWatch<R> {
    inner: R,
    closed: Arc<Notify>,
}

impl<R: AsyncRead + Unpin> AsyncRead for EndWatch<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let room = buf.remaining();
        let result = ready!(Pin::new(&mut self.inner).poll_read(cx, buf));
        if room > 0 && buf.remaining() == room {
            self.closed.notify_one();
        }
        Poll::Ready(result)
    }
}

//! The MCP face: a stdio server over the service, and a client for `call`.
//!
//! A tool call goes from [`handler`], through the table in [`tools`], to its function in [`calls`].

mod calls;
pub mod client;
mod fit;
mod handler;
mod page;
mod prompt;
mod resources;
mod tools;
mod transport;
mod words;

use std::{io, sync::Arc, thread, time::Duration};

use rmcp::ServiceExt;
use tokio::{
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
    let runtime = runtime()?;
    runtime.spawn(recover_soon(service.clone()));
    let served = runtime.block_on(converse(service.clone())).map_err(Error::internal);
    let stopped = service.shut_down();
    // A normal shutdown would wait on the thread that reads stdin.
    runtime.shutdown_background();
    served.and(stopped)
}

/// After the host's first requests, which need no database and would have to share the cores.
async fn recover_soon(service: Arc<Service>) {
    tokio::time::sleep(Duration::from_millis(20)).await;
    // A failure here comes up again in the first call, where the host can see it.
    thread::spawn(move || service.recover());
}

async fn converse(service: Arc<Service>) -> io::Result<()> {
    let signalled = os::signals::stop_requested()?;
    let closed = Arc::new(Notify::new());
    let transport = transport::stdio(closed.clone());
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

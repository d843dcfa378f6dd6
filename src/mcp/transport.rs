//! rmcp's stdio transport, with two gaps closed.
//!
//! It drops a request that it cannot parse, such as one nested too deeply or with half of a
//! surrogate pair, so the host waits for ever. And with a call in flight, it takes five seconds to
//! report the end of input.

use std::{
    io, mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use rmcp::{
    ErrorData, RoleServer,
    model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage},
    transport::{
        Transport,
        async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH},
        io::{StdioReader, StdioWriter, stdio_pipes},
    },
};
use serde::{Deserialize, de::IgnoredAny};
use tokio::{
    io::{AsyncRead, ReadBuf},
    sync::{Notify, mpsc},
};

use crate::text;

pub struct Stdio {
    inner: AsyncRwTransport<RoleServer, WatchedInput, StdioWriter>,
    refusals: mpsc::UnboundedReceiver<ServerJsonRpcMessage>,
}

/// `closed` is notified at the end of input.
pub fn stdio(closed: Arc<Notify>) -> Stdio {
    let (stdin, stdout) = stdio_pipes();
    let (refuse, refusals) = mpsc::unbounded_channel();
    let input = WatchedInput { stdin, line: Vec::new(), refuse, closed };
    Stdio { inner: AsyncRwTransport::new(input, stdout), refusals }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            tokio::select! {
                biased;
                // Spawned, because our caller may drop this future at any await.
                Some(refusal) = self.refusals.recv() => {
                    tokio::spawn(self.inner.send(refusal));
                }
                message = self.inner.receive() => return message,
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.inner.close().await
    }
}

/// Passes the input on unchanged, and looks at each line as it goes by.
struct WatchedInput {
    stdin: StdioReader,
    line: Vec<u8>,
    refuse: mpsc::UnboundedSender<ServerJsonRpcMessage>,
    closed: Arc<Notify>,
}

impl AsyncRead for WatchedInput {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let (room, before) = (buf.remaining(), buf.filled().len());
        let result = ready!(Pin::new(&mut self.stdin).poll_read(cx, buf));
        let fresh = &buf.filled()[before..];
        if room > 0 && fresh.is_empty() {
            self.closed.notify_one();
        }
        for piece in fresh.split_inclusive(|&byte| byte == b'\n') {
            self.take_in(piece);
        }
        Poll::Ready(result)
    }
}

impl WatchedInput {
    fn take_in(&mut self, piece: &[u8]) {
        if self.line.len() <= DEFAULT_MAX_LINE_LENGTH {
            self.line.extend_from_slice(piece);
        }
        if !piece.ends_with(b"\n") {
            return;
        }
        let line = mem::take(&mut self.line);
        // rmcp itself refuses a line that is too long.
        if line.len() <= DEFAULT_MAX_LINE_LENGTH
            && let Some(refusal) = refusal(&line)
        {
            let _ = self.refuse.send(refusal);
        }
    }
}

/// The answer to a request that cannot be parsed, but whose id can.
fn refusal(line: &[u8]) -> Option<ServerJsonRpcMessage> {
    /// Skipping the other members takes no recursion, and decodes no text.
    #[derive(Deserialize)]
    struct Envelope {
        id: RequestId,
        #[serde(rename = "method")]
        _method: IgnoredAny,
    }

    let Envelope { id, .. } = serde_json::from_slice(line).ok()?;
    let cause = serde_json::from_slice::<ClientJsonRpcMessage>(line).err()?;
    let message = format!(
        "the request cannot be read: {}. Send valid Unicode, nested less than 128 levels deep.",
        text::head(&cause.to_string(), 200)
    );
    Some(ServerJsonRpcMessage::error(ErrorData::invalid_request(message, None), Some(id)))
}

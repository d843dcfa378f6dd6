//! Messages and files over a pair of byte streams, which may fall silent without closing.
//!
//! Threads do all the reading and writing, so no call here can hang on a dead connection.

pub mod frame;
#[cfg(any(test, fuzzing))]
pub mod fuzz;

use std::{
    fs::File,
    io::{self, BufReader, ErrorKind, Read, Write},
    path::Path,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError},
    },
    thread,
    time::{Duration, Instant},
};

use frame::Frame;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    os::{Backoff, stop::Stop},
    text,
};

pub const TICK: Duration = Duration::from_millis(50);
const CHUNK: u64 = 256 << 10;
/// How many frames may wait each way.
const QUEUE: usize = 16;

/// What became of a link, as the end of a sentence about it.
#[derive(Clone, Debug)]
pub struct Loss(pub String);

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Near,
    /// It has already written its greeting.
    Far,
}

pub struct Link {
    outgoing: SyncSender<Frame>,
    incoming: Receiver<Frame>,
    health: Arc<Health>,
}

struct Health {
    loss: OnceLock<Loss>,
    /// Set while we wait for bytes. Time in which we take none is not the other side's silence.
    listening_since: Mutex<Option<Instant>>,
    /// It is requested when the other side asks for that, and when the link is lost.
    stop: Stop,
}

impl Health {
    fn lose(&self, how: String) -> Loss {
        let loss = self.loss.get_or_init(|| Loss(how)).clone();
        self.stop.request();
        loss
    }

    fn lose_by(&self, error: &io::Error) {
        self.lose(match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe => "has closed".into(),
            _ => format!("has failed: {error}"),
        });
    }

    fn set_listening(&self, since: Option<Instant>) {
        *self.listening_since.lock().unwrap_or_else(PoisonError::into_inner) = since;
    }

    fn silent_for(&self) -> Duration {
        let since = *self.listening_since.lock().unwrap_or_else(PoisonError::into_inner);
        since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Link {
    pub fn open(
        side: Side,
        reader: impl Read + Send + 'static,
        writer: impl Write + Send + 'static,
        silence: Duration,
        stop: Stop,
    ) -> Self {
        let health =
            Arc::new(Health { loss: OnceLock::new(), listening_since: Mutex::default(), stop });
        let (outgoing, unwritten) = mpsc::sync_channel(QUEUE);
        let (read, incoming) = mpsc::sync_channel(QUEUE);
        let timed = Timed { reader, health: health.clone() };
        thread::spawn(move || read_frames(side, timed, &read));
        let of_writer = health.clone();
        thread::spawn(move || write_frames(writer, &unwritten, silence / 5, &of_writer));
        let of_watcher = health.clone();
        thread::spawn(move || watch_for_silence(silence, &of_watcher));
        Self { outgoing, incoming, health }
    }

    pub fn send(&self, message: &impl Serialize) -> Result<(), Loss> {
        let json = serde_json::to_vec(message).map_err(|error| self.give_up(&error))?;
        self.put(Frame::Message(json))
    }

    pub fn ask_to_stop(&self) -> Result<(), Loss> {
        self.put(Frame::Stop)
    }

    /// `None` if no message has come within `patience`. What came before a loss is still given.
    pub fn receive<T: DeserializeOwned>(&self, patience: Duration) -> Result<Option<T>, Loss> {
        match self.take(patience)? {
            None => Ok(None),
            Some(Frame::Message(json)) => {
                serde_json::from_slice(&json).map(Some).map_err(|error| self.misunderstand(&error))
            }
            Some(_) => Err(self.misunderstand(&"a file came unannounced")),
        }
    }

    /// Exactly `size` bytes, whatever becomes of the file. The link is given up if it
    /// `is_cancelled`.
    pub fn send_file(
        &self,
        path: &Path,
        size: u64,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<(), Loss> {
        let unreadable = |error| self.give_up(&format!("cannot read {}: {error}", path.display()));
        let mut source = File::open(path).map_err(unreadable)?.chain(io::repeat(0)).take(size);
        while source.limit() > 0 {
            if is_cancelled() {
                return Err(self.give_up(&"the job was stopped"));
            }
            let mut chunk = Vec::new();
            (&mut source).take(CHUNK).read_to_end(&mut chunk).map_err(unreadable)?;
            self.put(Frame::Data(chunk))?;
        }
        Ok(())
    }

    /// `path` must not exist.
    pub fn receive_file(
        &self,
        path: &Path,
        size: u64,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<(), Loss> {
        let unwritable = |error| self.give_up(&format!("cannot write {}: {error}", path.display()));
        let (mut file, mut left) = (File::create_new(path).map_err(unwritable)?, size);
        while left > 0 {
            match self.take(TICK)? {
                _ if is_cancelled() => return Err(self.give_up(&"the job was stopped")),
                None => {}
                Some(Frame::Data(chunk)) if chunk.len() as u64 <= left => {
                    file.write_all(&chunk).map_err(unwritable)?;
                    left -= chunk.len() as u64;
                }
                Some(_) => return Err(self.misunderstand(&"a file is not of its stated size")),
            }
        }
        Ok(())
    }

    /// Ends the link from this side.
    pub fn give_up(&self, cause: &dyn std::fmt::Display) -> Loss {
        self.health.lose(format!("was given up: {}", text::head(&cause.to_string(), 500)))
    }

    pub fn misunderstand(&self, cause: &dyn std::fmt::Display) -> Loss {
        self.give_up(&format!("the other side is not understood ({cause})"))
    }

    fn put(&self, mut frame: Frame) -> Result<(), Loss> {
        let backoff = Backoff::up_to(TICK);
        loop {
            if let Some(loss) = self.health.loss.get() {
                return Err(loss.clone());
            }
            match self.outgoing.try_send(frame) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Full(again) | TrySendError::Disconnected(again)) => frame = again,
            }
            backoff.pause();
        }
    }

    fn take(&self, patience: Duration) -> Result<Option<Frame>, Loss> {
        // Before the wait, since the reader passes on all its frames and only then reports a loss.
        let loss = self.health.loss.get();
        match self.incoming.recv_timeout(if loss.is_some() { Duration::ZERO } else { patience }) {
            Ok(frame) => Ok(Some(frame)),
            Err(RecvTimeoutError::Timeout) => loss.map_or(Ok(None), |loss| Err(loss.clone())),
            Err(RecvTimeoutError::Disconnected) => Err(self.health.lose("has closed".into())),
        }
    }
}

struct Timed<R> {
    reader: R,
    health: Arc<Health>,
}

impl<R: Read> Read for Timed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.health.set_listening(Some(Instant::now()));
        let read = self.reader.read(buffer);
        self.health.set_listening(None);
        read
    }
}

fn read_frames(side: Side, timed: Timed<impl Read>, incoming: &SyncSender<Frame>) {
    let health = timed.health.clone();
    let reader = &mut BufReader::with_capacity(64 << 10, timed);
    let mut read_all = || -> io::Result<()> {
        if side == Side::Near {
            frame::skip_to_end_of_greeting(reader)?;
        }
        while health.loss.get().is_none() {
            match Frame::read_from(reader)? {
                Frame::Ping => {}
                Frame::Stop => health.stop.request(),
                frame => incoming.send(frame).map_err(|_| ErrorKind::BrokenPipe)?,
            }
        }
        Ok(())
    };
    if let Err(error) = read_all() {
        health.lose_by(&error);
    }
}

/// Dropping the writer is what tells the other side that the link has ended.
fn write_frames(
    mut writer: impl Write,
    outgoing: &Receiver<Frame>,
    pause: Duration,
    health: &Health,
) {
    while health.loss.get().is_none() {
        let frame = match outgoing.recv_timeout(pause) {
            Ok(frame) => frame,
            Err(RecvTimeoutError::Timeout) => Frame::Ping,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        if let Err(error) = frame.write_to(&mut writer) {
            health.lose_by(&error);
        }
    }
}

fn watch_for_silence(limit: Duration, health: &Health) {
    while health.loss.get().is_none() {
        thread::sleep(limit / 20);
        if health.silent_for() > limit {
            health.lose(format!("has been silent for {} s", limit.as_secs()));
        }
    }
}

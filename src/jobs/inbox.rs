//! All that a supervisor can be woken by: commands, signals, and the end of jobs that it watches.
//!
//! A command is a row, and a signal tells the supervisor to read it.

use std::{
    cell::RefCell,
    collections::HashMap,
    io, iter,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Duration,
};

use super::Jobs;
use crate::{
    domain::job::JobCommand,
    error::Result,
    id::JobId,
    os::{
        lock,
        signals::{Signal, Signals},
        stop::Stop,
    },
    store::{Addressee, StateDir, Store},
};

impl Jobs {
    /// Returns without waiting for the command to be obeyed. False if the job has already ended.
    pub fn send(&self, id: JobId, command: JobCommand) -> Result<bool> {
        match self.store.write(|db| db.append_command(id, command))? {
            Addressee::Gone => return Ok(false),
            Addressee::Listening(supervisor) => supervisor.ring(),
            Addressee::WithoutInbox(supervisor) if command == JobCommand::Stop => {
                supervisor.terminate()
            }
            Addressee::WithoutInbox(_) | Addressee::Starting => {}
        }
        Ok(true)
    }
}

enum Wakeup {
    /// A command, or a signal to stop.
    Told,
    /// This job's supervisor has gone, however it went.
    Released(JobId),
}

pub struct Inbox {
    dir: StateDir,
    stop: Stop,
    sender: Sender<Wakeup>,
    wakeups: Receiver<Wakeup>,
    watches: RefCell<HashMap<JobId, Watch>>,
}

enum Watch {
    Armed,
    Fired,
}

impl Inbox {
    /// Starts listening for the job `id`. Whatever tells it to stop is passed on to `stop`.
    pub(super) fn open(store: &Arc<Store>, id: JobId, signals: Signals, stop: &Stop) -> Self {
        let (sender, wakeups) = mpsc::channel();
        let listener = Listener { store: store.clone(), id, stop: stop.clone() };
        let told = sender.clone();
        thread::spawn(move || listener.listen(signals, &told));
        Self {
            dir: store.dir.clone(),
            stop: stop.clone(),
            sender,
            wakeups,
            watches: RefCell::default(),
        }
    }

    /// For an attached job, whose stdin is a pipe from its server.
    pub(super) fn stop_when_stdin_closes(&self) {
        let (stop, sender) = (self.stop.clone(), self.sender.clone());
        thread::spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            stop.request();
            let _ = sender.send(Wakeup::Told);
        });
    }

    /// Sleeps until there is a command or a stop, or the supervisor of one of `others` is gone.
    /// That may not be what you were waiting for, so look again. False if `patience` ran out first.
    pub fn wait(&self, others: &[JobId], patience: Duration) -> bool {
        for &id in others {
            self.watch(id);
        }
        let Ok(first) = self.wakeups.recv_timeout(patience) else { return false };
        for wakeup in iter::once(first).chain(self.wakeups.try_iter()) {
            if let Wakeup::Released(id) = wakeup {
                self.watches.borrow_mut().insert(id, Watch::Fired);
            }
        }
        true
    }

    /// The system frees a job's lock whether its supervisor exits, is killed or is of 0.1.0.
    fn watch(&self, id: JobId) {
        let pause = match self.watches.borrow_mut().insert(id, Watch::Armed) {
            None => Duration::ZERO,
            Some(Watch::Armed) => return,
            // Its lock is free and yet it has not ended: only a later version can recover it.
            Some(Watch::Fired) => Duration::from_secs(1),
        };
        let (path, sender) = (self.dir.job(id).lock(), self.sender.clone());
        thread::spawn(move || {
            thread::sleep(pause);
            lock::wait_until_free(&path);
            let _ = sender.send(Wakeup::Released(id));
        });
    }
}

/// The thread that takes in signals and commands.
struct Listener {
    store: Arc<Store>,
    id: JobId,
    stop: Stop,
}

impl Listener {
    fn listen(self, mut signals: Signals, told: &Sender<Wakeup>) {
        for signal in signals.receive() {
            match signal {
                Signal::Stop => self.stop.request(),
                Signal::Ring => self.obey_commands(),
            }
            let _ = told.send(Wakeup::Told);
        }
    }

    /// Any command but `stop` only has to wake the job.
    fn obey_commands(&self) {
        match self.store.read(|db| db.commands(self.id)) {
            Ok(commands) if commands.contains(&JobCommand::Stop) => self.stop.request(),
            Ok(_) => {}
            Err(error) => tracing::warn!(job = %self.id, ?error, "cannot read the inbox"),
        }
    }
}

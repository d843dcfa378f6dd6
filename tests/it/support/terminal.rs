use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    sync::{Arc, Mutex},
    thread,
};

use super::*;

/// A command on a terminal of its own, and the person in front of it.
pub struct Terminal {
    pub child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen has been looked at.
    read: usize,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let theirs = || terminal.slave.try_clone().unwrap();
        let child = command.stdin(theirs()).stdout(theirs()).stderr(theirs()).spawn().unwrap();
        let keyboard = File::from(terminal.master);
        let screen = Arc::new(Mutex::new(Vec::new()));
        let (mut output, shown) = (keyboard.try_clone().unwrap(), screen.clone());
        thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut chunk) {
                shown.lock().unwrap().extend(&chunk[..count]);
            }
        });
        Self { child, keyboard, screen, read: 0 }
    }

    /// Waits for these words, and returns all that is new up to their end.
    #[track_caller]
    pub fn expect(&mut self, words: &str) -> String {
        let news = until(words, || {
            let screen = self.screen.lock().unwrap();
            let news = &screen[self.read..];
            let at = memchr::memmem::find(news, words.as_bytes())?;
            Some(news[..at + words.len()].to_vec())
        });
        self.read += news.len();
        String::from_utf8_lossy(&news).into_owned()
    }

    pub fn answer(&mut self, line: &str) {
        writeln!(self.keyboard, "{line}").unwrap();
    }

    /// Waits for the command to end.
    pub fn succeeds(&mut self) -> bool {
        until("the command to end", || self.child.try_wait().unwrap()).success()
    }
}

//! Stands in, on a runner, for the listener on the other side of the link. It also sends the work
//! so far, so that little is lost with the runner.

use std::time::{Duration, Instant};

use super::worktree::FarWorktree;
use crate::{
    domain::evidence::Snapshot,
    os::stop::Stop,
    runner::{
        Listener, News, Order,
        link::Link,
        protocol::{Reply, Request},
    },
    worker::Event,
};

/// How long the worker has to finish writing a file and its session.
const WIND_DOWN: Duration = Duration::from_millis(400);
/// A worker that ends within this time has its files sent only once.
const SETTLE: Duration = Duration::from_millis(500);
/// A long command has no end of a tool call to wait for.
const LOOK_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Relay<'a> {
    link: &'a Link,
    stop: &'a Stop,
    worktree: &'a FarWorktree<'a>,
    /// What the other side has been sent.
    sent: Snapshot,
    checkpoint_at: Instant,
    /// Checkpoints take at most a tenth of the time.
    rest_until: Instant,
    stopped_at: Option<Instant>,
}

impl<'a> Relay<'a> {
    pub fn new(
        link: &'a Link,
        stop: &'a Stop,
        worktree: &'a FarWorktree<'a>,
        sent: Snapshot,
    ) -> Self {
        let now = Instant::now();
        let checkpoint_at = now + LOOK_EVERY;
        Self { link, stop, worktree, sent, checkpoint_at, rest_until: now, stopped_at: None }
    }

    fn send_checkpoint_if_due(&mut self) {
        let began = Instant::now();
        if began < self.checkpoint_at.max(self.rest_until) {
            return;
        }
        // Whatever is wrong shows again when the files are collected.
        if let Ok(Some(sent)) = self.worktree.send_checkpoint(&self.sent) {
            self.sent = sent;
        }
        (self.checkpoint_at, self.rest_until) = (began + LOOK_EVERY, began + began.elapsed() * 10);
    }
}

impl Listener for Relay<'_> {
    /// If the link has gone, the stop is already requested.
    fn hear(&mut self, news: News) {
        if matches!(news, News::Event(Event::ToolEnded { .. })) {
            self.checkpoint_at = self.checkpoint_at.min(Instant::now() + SETTLE);
        }
        let _ = self.link.send(&Reply::News(news));
    }

    fn orders(&mut self) -> Vec<Order> {
        let mut orders = Vec::new();
        while let Ok(Some(request)) = self.link.receive(Duration::ZERO) {
            match request {
                Request::Order(order) => orders.push(order),
                _ => drop(self.link.misunderstand(&"a request came out of turn")),
            }
        }
        if !self.stop.is_requested() {
            self.send_checkpoint_if_due();
        } else if self.stopped_at.get_or_insert_with(Instant::now).elapsed() < WIND_DOWN {
            orders.push(Order::Interrupt);
        } else {
            orders.push(Order::Stop);
        }
        orders
    }
}

//! Finds a job its place on a runner: the one that its chain has, or else a new one.

use std::{fs::File, time::Duration};

use jiff::Timestamp;

use super::{connection::Connection, removal::Remover, terms};
use crate::{
    config::Runner,
    domain::placement::{Address, Placement, PlacementState},
    error::{Code, Error, IoContext, Result},
    id::JobId,
    os::lock,
    runner::{
        Need,
        engines::{Engines, Wait},
        protocol::{Errand, Opened},
        unless_stopped,
    },
    text,
    workspace::Snapshots,
};

const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(super) struct Placed<'a> {
    pub connection: Connection<'a>,
    pub opened: Opened,
    /// Over SSH, the lock of one of the host's slots.
    pub slot: Option<File>,
}

pub(super) struct Placing<'a, 'b> {
    pub name: &'b str,
    pub runner: &'b Runner,
    pub need: &'b Need<'a>,
    /// It is told why the job waits.
    pub show: &'b mut dyn FnMut(String),
}

impl<'a> Placing<'a, '_> {
    /// Also returns why the chain's own placement would not do, if it had one.
    pub fn place(&mut self) -> Result<(Placed<'a>, Option<String>)> {
        let (store, engines) = (&self.need.supervisor.store, self.engines());
        let mut addresses = engines.addresses(self.runner)?;
        let earlier = store.read(|db| db.placements_of(self.need.owner))?;
        let (mut errors, mut why_anew) = (Vec::new(), None);
        if let Some(last) = last_ready(&earlier) {
            match self.return_to(last, &addresses) {
                Ok(Return::Made(placed)) => return Ok((*placed, None)),
                Ok(Return::Gone(fate)) => why_anew = Some(format!("{} {fate}", last.describe())),
                // An engine that does not answer may well still have the container or the pod.
                Err(error) if !matches!(last.address, Address::Ssh { .. }) => return Err(error),
                Err(error) => {
                    addresses.retain(|address| *address != last.address);
                    why_anew = Some(error.message.clone());
                    errors.push(error);
                }
            }
        }
        while !addresses.is_empty() && !engines.stop.is_requested() {
            let (index, slot) = self.wait_for_slot(&addresses)?;
            match self.begin_at(addresses.remove(index), slot) {
                Ok(placed) => {
                    self.remove_outdated(earlier, &placed.connection.placement)?;
                    return Ok((placed, why_anew));
                }
                Err(error) => errors.push(error),
            }
        }
        let messages: Vec<&str> = errors.iter().map(|error| &*error.message).collect();
        let hint = errors.last().map_or("Try again.".into(), |error| error.hint.clone());
        Err(Code::Unavailable.error(text::head(&messages.join("; "), 4000), hint))
    }

    fn return_to(&mut self, placement: &Placement, addresses: &[Address]) -> Result<Return<'a>> {
        let is_host = matches!(placement.address, Address::Ssh { .. });
        if is_host && !addresses.contains(&placement.address) {
            return Ok(Return::Gone("is no longer one of the runner's".into()));
        }
        if let PlacementState::Ready(shared) = &placement.state
            && !Snapshots::open(self.need.supervisor.store.dir.root())?.has_tree(&shared.tree)?
        {
            return Ok(Return::Gone("has files of which `gc` has removed our copy".into()));
        }
        if let Some(fate) = self.engines().fate(placement)? {
            return Ok(Return::Gone(fate));
        }
        let (_, slot) = self.wait_for_slot(std::slice::from_ref(&placement.address))?;
        let connection =
            match Connection::dial(self.engines(), placement.clone(), self.runner.silence) {
                // Unlike a host, it cannot be upgraded, but its image may have been.
                Err(error) if error.code == Code::InvalidState && !is_host => {
                    return Ok(Return::Gone("has another version of workbuddy-mcp".into()));
                }
                dialled => dialled?,
            };
        let opened = self.open(&connection)?;
        if !opened.is_ready {
            return Ok(Return::Gone("no longer has the worktree".into()));
        }
        Ok(Return::Made(Box::new(Placed { connection, opened, slot })))
    }

    fn begin_at(&mut self, address: Address, slot: Option<File>) -> Result<Placed<'a>> {
        let Need { supervisor, site, spec, owner, .. } = self.need;
        let project = format!("{:?} {:?}", supervisor.store.dir.root(), site.checkout());
        let placement = new_placement(self.name, self.runner, *owner, address, &project);
        let patience = Duration::from_secs(spec.timeout_seconds.into());
        let (remover, engines) = (self.remover(), self.engines());
        let wait = Wait { patience, outlasts_setbacks: true, show: self.show };
        let connection = create(remover, engines, placement, self.runner, wait)?;
        match self.open(&connection) {
            Ok(opened) => Ok(Placed { connection, opened, slot }),
            Err(error) => {
                let placement = connection.placement.clone();
                drop(connection);
                remover.try_to_remove(&[placement]);
                Err(error)
            }
        }
    }

    fn open(&self, connection: &Connection) -> Result<Opened> {
        let errand = Errand::Serve(terms::of(self.need, self.runner)?.into());
        unless_stopped(connection.begin(errand))?.ok_or_else(stopped)
    }

    /// Returns the index of the least busy address. An engine needs no slot of ours to queue on.
    fn wait_for_slot(&mut self, addresses: &[Address]) -> Result<(usize, Option<File>)> {
        let supervisor = self.need.supervisor;
        loop {
            for number in 0..self.runner.slots {
                for (index, address) in addresses.iter().enumerate() {
                    let Address::Ssh { host } = address else { return Ok((index, None)) };
                    let path = supervisor.store.dir.host_slot(host, number)?;
                    if let Some(slot) = lock::within(&path, Duration::ZERO).cannot("lock", &path)? {
                        return Ok((index, Some(slot)));
                    }
                }
            }
            (self.show)("the hosts that it can use have no free slot".into());
            if !supervisor.stop.sleep(LOOK_EVERY) {
                return Err(stopped());
            }
        }
    }

    /// Those that the `new` one replaces, and the pods beside it that have ended at their deadline.
    fn remove_outdated(&self, mut outdated: Vec<Placement>, new: &Placement) -> Result<()> {
        let store = &self.need.supervisor.store;
        for placement in &mut outdated {
            placement.state = PlacementState::Unready;
            store.write(|db| db.update_placement(placement))?;
        }
        // Another host may be the one that has just not answered.
        outdated.retain(|placement| placement.address == new.address);
        if matches!(new.address, Address::Pod { .. }) {
            for other in store.read(|db| db.placements())? {
                let has_expired =
                    other.address == new.address && other.expires_at < Timestamp::now();
                if has_expired && self.engines().fate(&other).is_ok_and(|fate| fate.is_some()) {
                    outdated.push(other);
                }
            }
        }
        self.remover().try_to_remove(&outdated);
        Ok(())
    }

    fn engines(&self) -> Engines<'a> {
        Engines::of(self.need.supervisor)
    }

    fn remover(&self) -> Remover<'a> {
        Remover::of(self.need.supervisor)
    }
}

enum Return<'a> {
    Made(Box<Placed<'a>>),
    /// What became of it, as the end of a sentence.
    Gone(String),
}

/// The newest of a chain's placements that has its worktree.
pub(super) fn last_ready(placements: &[Placement]) -> Option<&Placement> {
    placements.iter().rfind(|placement| matches!(placement.state, PlacementState::Ready(_)))
}

/// `project` is any text that tells one project from another.
pub(super) fn new_placement(
    name: &str,
    runner: &Runner,
    owner: JobId,
    address: Address,
    project: &str,
) -> Placement {
    Placement {
        id: JobId::random(),
        owner,
        runner: name.into(),
        address,
        project: text::digest(project)[..16].into(),
        state: PlacementState::Unready,
        expires_at: Timestamp::now() + runner.idle,
    }
}

/// Records the placement before anything of it is made, and leaves nothing if it cannot be reached.
pub(super) fn create<'a>(
    remover: Remover,
    engines: Engines<'a>,
    placement: Placement,
    runner: &Runner,
    wait: Wait,
) -> Result<Connection<'a>> {
    let store = remover.store;
    store.write(|db| db.insert_placement(&placement))?;
    let connection = engines
        .create(&placement, runner, wait)
        .and_then(|()| Connection::dial(engines, placement.clone(), runner.silence));
    match (&connection, &placement.address) {
        (Ok(_), _) => {}
        (Err(_), Address::Ssh { .. }) => store.write(|db| db.delete_placement(placement.id))?,
        (Err(_), _) => remover.try_to_remove(&[placement]),
    }
    connection
}

fn stopped() -> Error {
    Code::Unavailable.error("it was stopped", "Try again.")
}

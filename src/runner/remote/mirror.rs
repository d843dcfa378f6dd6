//! Keeps the worktree on this side in step with the one on a runner.
//!
//! Both sides start from the snapshot that they last shared, and each merges the other's change to
//! it. So neither an edit made by hand here nor work that a lost link left there is written over.

use std::path::{Path, PathBuf};

use super::connection::Connection;
use crate::{
    domain::{
        delivery::Worktree,
        evidence::Snapshot,
        placement::{Placement, PlacementState},
    },
    error::Result,
    id::TreeId,
    runner::{Halt, protocol::Request},
    store::Store,
    workspace::{Incoming, Journal, Label, Outgoing, Snapshots},
};

pub(super) struct Mirror<'a> {
    store: &'a Store,
    pub snapshots: Snapshots,
    pub worktree: Worktree,
    pub placement: Placement,
    /// Trees of which the far side has every object.
    known: Vec<TreeId>,
    /// The files that both sides had changed, from the root.
    pub conflicts: Vec<PathBuf>,
}

/// It has whatever a killed job left half written in the worktree.
pub fn incoming_journal(worktree: &Worktree) -> Journal {
    Journal::new(worktree.annex().join("incoming"), &worktree.root)
}

impl<'a> Mirror<'a> {
    pub fn new(
        store: &'a Store,
        worktree: Worktree,
        placement: Placement,
        known: Vec<TreeId>,
    ) -> Result<Self> {
        incoming_journal(&worktree).roll_back()?;
        let snapshots = Snapshots::open(store.dir.root())?;
        Ok(Self { store, snapshots, worktree, placement, known, conflicts: Vec::new() })
    }

    /// `None` until the far side has a worktree.
    pub fn shared(&self) -> Option<&Snapshot> {
        match &self.placement.state {
            PlacementState::Ready(shared) => Some(shared),
            PlacementState::Unready | PlacementState::Removed => None,
        }
    }

    pub fn set_state(&mut self, state: PlacementState) -> Result<()> {
        if let PlacementState::Ready(shared) = &state {
            self.known.push(shared.tree.clone());
            // Older ones add little to what the newest has.
            self.known.drain(..self.known.len().saturating_sub(64));
        }
        self.placement.state = state;
        self.store.write(|db| db.update_placement(&self.placement))
    }

    /// The files as they now are, apart from those that the worktree was given.
    pub fn look(&self, earlier: Option<&Snapshot>) -> Result<Snapshot> {
        let (root, snapshots) = (&self.worktree.root, &self.snapshots);
        snapshots.without_unignored(snapshots.take(root, earlier)?.snapshot)
    }

    /// For a new worktree.
    pub fn pack_all(&self, snapshot: &Snapshot) -> Result<Outgoing> {
        self.snapshots.pack(&self.worktree.root, snapshot, &Snapshot::default(), &self.known)
    }

    /// Sends what has changed here `since` the shared snapshot.
    pub fn send_changes(&mut self, connection: &Connection, since: Snapshot) -> Result<(), Halt> {
        let (root, now) = (&self.worktree.root, self.look(Some(&since))?);
        if !self.snapshots.has_news(&now, &since)? {
            return Ok(());
        }
        let parcel = self.snapshots.pack(root, &now, &since, &self.known)?;
        let snapshot = parcel.snapshot.clone();
        send(connection, parcel, |parcel| Request::Update { since, parcel })?;
        self.conflicts.extend(connection.single_answer::<Vec<PathBuf>>()?);
        Ok(self.set_state(PlacementState::Ready(snapshot))?)
    }

    /// Sends the objects of a tree that is in no worktree.
    pub fn send_tree(&mut self, connection: &Connection, tree: &TreeId) -> Result<(), Halt> {
        if self.known.contains(tree) {
            return Ok(());
        }
        let (snapshot, nothing) = (Snapshot::of_tree(tree.clone()), Snapshot::default());
        let parcel = self.snapshots.pack(Path::new(""), &snapshot, &nothing, &self.known)?;
        send(connection, parcel, Request::Keep)?;
        connection.single_answer::<()>()?;
        self.known.push(tree.clone());
        Ok(())
    }

    /// Takes the files that `label` announces off the link.
    pub fn receive(&self, connection: &Connection, label: Label) -> Result<Incoming, Halt> {
        let parcel = self.snapshots.expect(label).map_err(|error| connection.refuse(&error))?;
        connection.read_files(parcel.files())?;
        Ok(parcel)
    }

    /// If it fails, the worktree is as it was.
    pub fn merge(&mut self, parcel: Incoming) -> Result<()> {
        let since = &self.shared().cloned().unwrap_or_default();
        let parcel = self.snapshots.unpack(parcel, since)?;
        let (root, journal) = (&self.worktree.root, incoming_journal(&self.worktree));
        self.conflicts.extend(self.snapshots.merge_parcel(&parcel, since, root, &journal)?);
        self.set_state(PlacementState::Ready(parcel.snapshot))
    }
}

/// Sends the request that announces a parcel, and then its files.
pub(super) fn send(
    connection: &Connection,
    parcel: Outgoing,
    announce: impl FnOnce(Label) -> Request,
) -> Result<(), Halt> {
    let files = parcel.files();
    connection.send(&announce(parcel.label))?;
    connection.write_files(files)
}

//! Removes what we have made on runners. Each thing has our random id in its name.

use std::time::Duration;

use super::connection::Connection;
use crate::{
    config::Settings,
    domain::placement::{Address, Placement, PlacementState},
    error::Result,
    id::JobId,
    jobs::Supervisor,
    os::stop::Stop,
    runner::{engines::Engines, protocol::Errand, unless_stopped},
    store::Store,
};

const SILENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Remover<'a> {
    pub store: &'a Store,
    pub settings: &'a Settings,
}

impl<'a> Remover<'a> {
    pub fn of(supervisor: &'a Supervisor) -> Self {
        Self { store: &supervisor.store, settings: &supervisor.settings }
    }

    /// For a chain or a job that is done with its runner.
    pub fn remove_all_of(&self, owner: JobId) -> Result<()> {
        self.try_to_remove(&self.store.write(|db| db.give_up_placements(owner))?);
        Ok(())
    }

    /// What cannot be reached now is left to `gc` and to its deadline.
    pub fn try_to_remove(&self, placements: &[Placement]) {
        for placement in placements {
            if let Err(error) = self.remove(placement, false) {
                tracing::warn!(placement = %placement.id, ?error, "cannot remove the placement");
            }
        }
    }

    /// A host keeps the project's git objects for the next task, unless told otherwise.
    pub fn remove(&self, placement: &Placement, with_objects: bool) -> Result<()> {
        // It is also called after a stop, which must not cut it short.
        let engines = Engines { settings: self.settings, stop: &Stop::default() };
        if !matches!(placement.address, Address::Ssh { .. }) {
            engines.remove(placement)?;
            return self.store.write(|db| db.delete_placement(placement.id));
        }
        let connection = Connection::dial(engines, placement.clone(), SILENCE)?;
        unless_stopped::<()>(connection.begin(Errand::Remove { with_objects }))?;
        self.store.write(|db| {
            // One row is enough to tell `gc` of the objects.
            for other in db.placements()? {
                let is_same =
                    (&other.address, &other.project) == (&placement.address, &placement.project);
                if is_same && other.state == PlacementState::Removed && other.id != placement.id {
                    db.delete_placement(other.id)?;
                }
            }
            if with_objects {
                return db.delete_placement(placement.id);
            }
            db.update_placement(&Placement { state: PlacementState::Removed, ..placement.clone() })
        })
    }
}

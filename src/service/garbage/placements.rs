//! What we have made on runners, and no longer need.

use jiff::Timestamp;

use super::{Garbage, GarbageKind, is_idle_since};
use crate::{
    domain::placement::{Placement, PlacementState},
    error::Result,
    id::JobId,
    runner::remote::Remover,
    service::Service,
    store::{Db, is_bad_row},
};

impl Service {
    pub(super) fn garbage_on_runners(&self, cutoff: Timestamp) -> Result<Vec<Garbage>> {
        let mut garbage = Vec::new();
        for placement in self.store()?.read(|db| unneeded(db, cutoff))? {
            let (runner, place) = (&placement.runner, placement.describe());
            let title = match placement.state {
                PlacementState::Removed => format!("{runner}: git objects on {place}"),
                _ => format!("{runner}: a worktree on {place}"),
            };
            garbage.push(Garbage::new(GarbageKind::Runner, placement.id, &title, Vec::new()));
        }
        Ok(garbage)
    }

    /// False if it is needed after all, or cannot be reached.
    pub(super) fn remove_from_runner(&self, id: JobId, cutoff: Timestamp) -> Result<bool> {
        let store = self.store()?;
        // In a transaction, so that no job takes it up meanwhile.
        let given_up = store.write(|db| {
            let found = unneeded(db, cutoff)?.into_iter().find(|placement| placement.id == id);
            if let Some(placement @ Placement { state: PlacementState::Ready(_), .. }) = &found {
                db.update_placement(&Placement {
                    state: PlacementState::Unready,
                    ..placement.clone()
                })?;
            }
            Ok(found)
        })?;
        // Removing another of the same project may have taken its row.
        let Some(placement) = given_up else {
            return Ok(!store.read(|db| db.placements())?.iter().any(|other| other.id == id));
        };
        let removed = Remover { store: &store, settings: &self.settings }.remove(&placement, true);
        if let Err(error) = &removed {
            tracing::warn!(placement = %id, ?error, "cannot remove the placement");
        }
        Ok(removed.is_ok())
    }
}

fn unneeded(db: &Db, cutoff: Timestamp) -> Result<Vec<Placement>> {
    let (idle_chains, mut unneeded) = (db.idle_chains()?, Vec::new());
    for placement in db.placements()? {
        let has_expired = placement.expires_at < Timestamp::now();
        let chain = match db.chain(placement.owner) {
            Err(error) if is_bad_row(&error) => continue,
            chain => chain?,
        };
        let is_unneeded = match (&placement.state, chain.is_empty()) {
            (_, false) if !idle_chains.contains(&placement.owner) => false,
            (PlacementState::Unready, false) => true,
            (PlacementState::Ready(_) | PlacementState::Removed, false) => {
                has_expired || is_idle_since(&chain, cutoff)
            }
            // It served a job's checks, or else `doctor`, which is no job.
            (state, true) => match db.find_job(placement.owner)?.map(|job| job.ended_at()) {
                Some(Some(end)) => {
                    *state != PlacementState::Removed || has_expired || end <= cutoff
                }
                Some(None) => false,
                None => has_expired,
            },
        };
        if is_unneeded {
            unneeded.push(placement);
        }
    }
    Ok(unneeded)
}

//! What we have made on runners.

use rusqlite::{Row, params};

use super::{Db, columns::Columns};
use crate::{
    domain::placement::{Placement, PlacementState},
    error::Result,
    id::JobId,
};

fn placement_from(row: &Row) -> Result<Placement> {
    let state = match row.json("shared")? {
        Some(shared) => PlacementState::Ready(shared),
        None if row.value("is_removed")? => PlacementState::Removed,
        None => PlacementState::Unready,
    };
    Ok(Placement {
        id: row.parsed("id")?,
        owner: row.parsed("owner")?,
        runner: row.value("runner")?,
        address: row.json("address")?,
        project: row.value("project")?,
        state,
        expires_at: row.time("expires_at")?,
    })
}

impl Db<'_> {
    pub fn runner_of(&self, job: JobId) -> Result<Option<String>> {
        let sql = "SELECT runner FROM jobs WHERE id = ?";
        Ok(self.first(sql, [job], |row| row.value("runner"))?.flatten())
    }

    pub fn insert_placement(&self, placement: &Placement) -> Result<()> {
        let Placement { id, owner, runner, address, project, expires_at, .. } = placement;
        let address = serde_json::to_string(address)?;
        self.execute(
            "INSERT INTO placements (id, owner, runner, address, project, expires_at)
             VALUES (?, ?, ?, ?, ?, ?)",
            params![id, owner, runner, address, project, expires_at.as_millisecond()],
        )
        .map(drop)
    }

    /// Saves its state and its deadline.
    pub fn update_placement(&self, placement: &Placement) -> Result<()> {
        let Placement { id, state, expires_at, .. } = placement;
        let shared = match state {
            PlacementState::Ready(shared) => Some(serde_json::to_string(shared)?),
            PlacementState::Unready | PlacementState::Removed => None,
        };
        self.execute(
            "UPDATE placements SET shared = ?, is_removed = ?, expires_at = ? WHERE id = ?",
            params![shared, *state == PlacementState::Removed, expires_at.as_millisecond(), id],
        )
        .map(drop)
    }

    pub fn delete_placement(&self, id: JobId) -> Result<()> {
        self.execute("DELETE FROM placements WHERE id = ?", [id]).map(drop)
    }

    /// Oldest first. Those of a kind that a later version has added are passed over.
    pub fn placements(&self) -> Result<Vec<Placement>> {
        let sql = "SELECT * FROM placements ORDER BY seq";
        Ok(self.all(sql, [], |row| Ok(placement_from(row).ok()))?.into_iter().flatten().collect())
    }

    /// Those that are still there, oldest first.
    pub fn placements_of(&self, owner: JobId) -> Result<Vec<Placement>> {
        let sql = "SELECT * FROM placements WHERE owner = ? AND NOT is_removed ORDER BY seq";
        let found = self.all(sql, [owner], |row| Ok(placement_from(row).ok()))?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Keeps any later job from using the owner's placements, and returns them.
    pub fn give_up_placements(&self, owner: JobId) -> Result<Vec<Placement>> {
        self.execute("UPDATE placements SET shared = NULL WHERE owner = ?", [owner])?;
        self.placements_of(owner)
    }
}

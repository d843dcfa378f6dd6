//! Which browsers a board lets in.

use super::{Service, usage::days_ago};
use crate::{error::Result, store::Pass};

/// After this, the next board on its port forgets it.
const DAYS_OF_A_PASS: u16 = 7;

impl Service {
    /// Records the pass of a board that begins on `port`.
    pub fn issue_pass(&self, port: u16, pass: &Pass, revoke_all_others: bool) -> Result<()> {
        self.jobs_for_host()?.store.write(|db| {
            if revoke_all_others {
                db.remove_all_passes()?;
            }
            db.remove_passes_until(port, days_ago(DAYS_OF_A_PASS))?;
            db.insert_pass(port, pass)
        })
    }

    /// Those of the board on this port, and of the boards before it.
    pub fn passes(&self, port: u16) -> Result<Vec<Pass>> {
        self.open_jobs()?.store.read(|db| db.passes(port))
    }
}

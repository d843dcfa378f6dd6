//! Which browsers a board lets in.

use jiff::Timestamp;

use super::{Service, usage::days_ago};
use crate::{error::Result, store::Pass};

const DAYS_OF_A_PASS: u16 = 7;

impl Service {
    /// Records the pass of a board that begins on `port`. Returns all that it is to honour.
    pub fn issue_pass(&self, port: u16, pass: &Pass, revoke_earlier: bool) -> Result<Vec<Pass>> {
        let until = if revoke_earlier { Timestamp::MAX } else { days_ago(DAYS_OF_A_PASS) };
        self.jobs_for_host()?.store.write(|db| {
            db.remove_passes_until(until)?;
            db.insert_pass(port, pass)?;
            db.passes(port)
        })
    }
}

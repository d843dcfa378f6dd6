//! Adding up what was spent.

use std::time::Duration;

use jiff::Timestamp;

use super::Service;
use crate::{error::Result, store::Spending};

pub(super) fn days_ago(days: u16) -> Timestamp {
    Timestamp::now() - Duration::from_secs(u64::from(days) * 86_400)
}

impl Service {
    pub fn usage(&self, days: u16) -> Result<Vec<Spending>> {
        self.store()?.read(|db| db.spending(days_ago(days)))
    }
}

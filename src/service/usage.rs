//! Adding up what was spent.

use std::time::Duration;

use jiff::{Timestamp, ToSpan, ZonedDateTime, tz::TimeZone};

use super::{
    Service,
    view::{DailyUsage, UsageView},
};
use crate::{
    domain::job::Kind,
    error::{Error, Result},
    store::Spending,
};

pub(super) fn days_ago(days: u16) -> Timestamp {
    Timestamp::now() - Duration::from_secs(u64::from(days) * 86_400)
}

impl Service {
    pub fn usage(&self, days: u16) -> Result<Vec<Spending>> {
        Ok(Spending::of(&self.store()?.read(|db| db.usage_since(days_ago(days)))?))
    }

    /// For so many days of the user's calendar, today included. A job counts on the day it began.
    pub fn usage_by_day(&self, count: u16) -> Result<UsageView> {
        let dates = ZonedDateTime::now().date().series(-1.day()).take(count.into());
        let mut days: Vec<DailyUsage> = dates.map(DailyUsage::none).collect();
        days.reverse();
        let Some(first) = days.first() else { return Ok(UsageView::default()) };
        let zone = TimeZone::system();
        let since =
            first.date.to_zoned_datetime(zone.clone()).map_err(Error::internal)?.timestamp();
        let jobs = self.store()?.read(|db| db.usage_since(since))?;
        for job in &jobs {
            let date = zone.to_datetime(job.created_at).date();
            let Ok(position) = days.binary_search_by_key(&date, |day| day.date) else { continue };
            match job.kind {
                Kind::Planning => days[position].planning += job.usage,
                _ => days[position].tasks += job.usage,
            }
        }
        Ok(UsageView { days, models: Spending::of(&jobs) })
    }
}

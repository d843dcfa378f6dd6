//! The view of what was spent over time.

use jiff::civil::Date;

use crate::{domain::history::Usage, store::Spending};

#[derive(Default)]
pub struct UsageView {
    /// Oldest first, with no gaps.
    pub days: Vec<DailyUsage>,
    pub models: Vec<Spending>,
}

pub struct DailyUsage {
    pub date: Date,
    pub tasks: Usage,
    pub planning: Usage,
}

impl DailyUsage {
    pub(in crate::service) fn none(date: Date) -> Self {
        Self { date, tasks: Usage::default(), planning: Usage::default() }
    }
}

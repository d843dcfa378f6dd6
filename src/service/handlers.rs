//! Which folder carries out which kind of job.

use super::check::CheckJob;
use crate::{
    config::Settings,
    delivery::DeliveryJob,
    domain::job::Kind,
    error::Result,
    id::JobId,
    jobs::{JobHandler, supervisor},
    planning::PlanningJob,
    runs::{PullRequestJob, RunJob},
    tasks::TaskJob,
};

pub(super) fn of(kind: Kind) -> Option<&'static dyn JobHandler> {
    match kind {
        Kind::Task => Some(&TaskJob),
        Kind::Run => Some(&RunJob),
        Kind::Planning => Some(&PlanningJob),
        Kind::Delivery => Some(&DeliveryJob),
        Kind::Check => Some(&CheckJob),
        Kind::PullRequest => Some(&PullRequestJob),
        Kind::Unknown => None,
    }
}

/// Makes this process the supervisor of a job that has just been launched.
pub fn supervise(settings: Settings, id: JobId, attached: bool) -> Result<()> {
    supervisor::main(settings, of, id, attached)
}

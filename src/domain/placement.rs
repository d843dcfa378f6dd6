//! A place on a runner that serves one chain, or one job's checks: a folder on a host, a container
//! or a pod.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{evidence::Snapshot, task::Warning};
use crate::id::JobId;

/// The name by which a caller asks for no runner.
pub const LOCAL: &str = "local";

#[derive(Clone, Debug)]
pub struct Placement {
    /// It is in the name of all that we make there, and marks our processes.
    pub id: JobId,
    /// The first task of the chain, or the job.
    pub owner: JobId,
    pub runner: String,
    pub address: Address,
    /// The placements of one project on one host share their git objects.
    pub project: String,
    pub state: PlacementState,
    /// If no job uses it before then, it removes itself.
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PlacementState {
    /// It has no worktree to go on with: not yet, or no longer.
    Unready,
    /// The files that both sides had, when some last went either way.
    Ready(Snapshot),
    /// Only its project's git objects are still on the host.
    Removed,
}

/// All that it takes to reach a placement, whatever the settings have since become.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Address {
    Ssh { host: String },
    Container { engine: String },
    Pod { context: Option<String>, namespace: Option<String> },
}

impl Placement {
    /// That of its container or pod.
    pub fn name(&self) -> String {
        format!("workbuddy-{}", self.id.prefix(20))
    }

    /// What a person would look for.
    pub fn place(&self) -> String {
        match &self.address {
            Address::Ssh { host } => host.clone(),
            Address::Container { .. } | Address::Pod { .. } => self.name(),
        }
    }

    pub fn describe(&self) -> String {
        let kind = match self.address {
            Address::Ssh { .. } => "host",
            Address::Container { .. } => "container",
            Address::Pod { .. } => "pod",
        };
        format!("the {kind} {}", self.place())
    }
}

/// How a task stands on its runner.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OnRunner {
    pub placement: Option<JobId>,
    pub place: Option<String>,
    /// Why it cannot begin yet, such as the cluster's reason for a pending pod.
    pub waiting: Option<String>,
    pub seen: SeenThere,
}

/// What the far side knows of files that never come back, since git ignores them. It can only
/// count against the work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SeenThere {
    pub protected_changes: Vec<String>,
    pub has_ignored_work: bool,
    pub warnings: Vec<Warning>,
}

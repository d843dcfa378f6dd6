//! What the two sides say to each other.
//!
//! The far side begins with its [`Hello`], and is told its [`Purpose`]. Each [`Request`] then gets
//! any number of [`Reply`]s, of which the last is `Done`, `Stopped` or `Failed`. The files that a
//! message announces follow it at once.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{News, Order, Turn, loose::LooseFile};
use crate::{
    config::Agent,
    domain::{
        evidence::{CheckResult, Snapshot},
        task::{Spec, Warning},
        test_results::CheckRun,
    },
    evidence::proof::Findings,
    id::{JobId, TreeId},
    workspace::Label,
};

/// Its form never changes. All else may, since both sides have to be of one version.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub version: String,
}

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub struct Purpose {
    pub placement: JobId,
    pub project: String,
    pub silence: Duration,
    pub errand: Errand,
}

#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// Done with [`Opened`].
    Serve(Box<Terms>),
    /// Remove the placement, and if asked the project's objects too, unless another has them in
    /// use.
    Remove { with_objects: bool },
}

#[derive(Serialize, Deserialize)]
pub struct Terms {
    pub spec: Spec,
    /// The spec's own, which it does not store.
    pub finding_checks: Vec<String>,
    pub chain: JobId,
    /// The way from the top of the worktree down to the task's directory.
    pub prefix: PathBuf,
    /// The worker's keys and settings.
    pub variables: Vec<(String, String)>,
    /// The worker, if it is one of the user's own.
    pub agent: Option<Agent>,
    pub checkout: Checkout,
    pub idle: Duration,
}

/// Where worktrees get the project's installed dependencies.
#[derive(Serialize, Deserialize)]
pub enum Checkout {
    None,
    At(String),
    /// The image's working directory, if a project is there.
    OfImage,
}

#[derive(Serialize, Deserialize)]
pub struct Opened {
    /// It still has the worktree of an earlier job.
    pub is_ready: bool,
    pub has_bash: bool,
    /// Trees of which it has every object.
    pub known: Vec<TreeId>,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Keep these ignored files for each worktree, and pass any change on to the present one. The
    /// worker's versions of those that it replaces come back.
    Give(Vec<LooseFile>),
    /// Make the worktree anew. Done with [`Furnished`].
    Furnish(Furnishings),
    /// Make the change from `since` to this parcel. Done with the files that conflict.
    Update {
        since: Snapshot,
        parcel: Label,
    },
    /// Keep this parcel's objects.
    Keep(Label),
    /// Send a parcel, if anything has changed. Done with a `SeenThere`.
    Collect {
        since: Snapshot,
    },
    /// Send the ignored files that the worker has written. Done with whether they all fitted.
    Rescue,
    IsTwoWay,
    /// Parcels come as the worker goes, the first with what has changed `since`.
    Work {
        turn: Turn,
        since: Snapshot,
    },
    /// It gets no reply.
    Order(Order),
    Check(String),
    Compare(Box<Comparing>),
    /// Done with a list of [`Finding`]s.
    Examine,
}

#[derive(Serialize, Deserialize)]
pub struct Furnishings {
    pub parcel: Label,
    pub excludes: String,
    /// The parcel has the work of earlier rounds, and so what `setup` changed back then.
    pub is_replacement: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Furnished {
    pub setup: Option<CheckResult>,
    pub warnings: Vec<Warning>,
}

#[derive(Serialize, Deserialize)]
pub struct Comparing {
    /// Absent if the snapshots do not show the whole change.
    pub change: Option<Change>,
    pub trusts_cache: bool,
    pub runs: Vec<CheckRun>,
    pub earlier: Option<Findings>,
}

/// As the record has it, which is what counts.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub base: TreeId,
    pub work: TreeId,
    pub has_unrecorded_work: bool,
    pub warnings: Vec<Warning>,
}

/// One thing that a runner needs.
#[derive(Serialize, Deserialize)]
pub struct Finding {
    /// What was found, or what is wrong.
    pub detail: String,
    /// Set if something is wrong.
    pub fix: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// For the log of `setup` or of a check.
    Log(String),
    News(News),
    Parcel(Label),
    Files(Vec<LooseFile>),

    Done(Value),
    Stopped,
    Failed {
        message: String,
        hint: String,
    },
}

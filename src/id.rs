//! A type for each kind of id, so that one cannot stand in for another.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// An id that we make up.
macro_rules! random_id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name(Uuid);

        impl $name {
            pub fn random() -> Self {
                Self(Uuid::new_v4())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

/// An id that git or a model gives us.
macro_rules! text_id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

random_id! {
    /// A job of any kind. A task's id is that of its job.
    JobId
}

random_id! {
    /// A plan run. It stays the same when a new job resumes the run.
    RunId
}

text_id! {
    /// A tree in our own repository of snapshots.
    TreeId
}

text_id! {
    /// The content of a file in that repository.
    BlobId
}

text_id! {
    /// What a snapshot knows beyond its tree, kept beside that repository.
    ManifestId
}

text_id! {
    /// A commit in the user's repository.
    CommitId
}

text_id! {
    /// A step within its plan.
    StepId
}

/// A plan or a judgement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanId(pub u32);

impl fmt::Display for PlanId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "wp-{}", self.0)
    }
}

impl JobId {
    /// The first hex digits, for a name that people read.
    pub fn prefix(self, digits: usize) -> String {
        self.0.simple().to_string().chars().take(digits).collect()
    }
}

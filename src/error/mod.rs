//! The one error type: a code for programs, a cause and a remedy for people.

mod hint;

use std::{fmt, io, path::Path, sync::Arc};

pub use hint::Hint;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    NotFound,
    OutsideAllowedRoots,
    DirectoryBusy,
    InvalidState,
    ReviewLimit,
    ChecksFailed,
    Conflict,
    WorkerNotFound,
    Unavailable,
    Internal,
}

impl Code {
    pub fn error(self, message: impl Into<String>, hint: impl Into<Hint>) -> Error {
        Error { code: self, message: message.into(), hint: hint.into(), source: None }
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hint: Hint,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// The error that led to this one, if it is a `T`.
    pub fn source_as<T: std::error::Error + 'static>(&self) -> Option<&T> {
        self.source.as_ref()?.downcast_ref()
    }

    pub fn with_hint(self, hint: impl Into<Hint>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        Code::InvalidArgument.error(message, hint)
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Code::Internal.error(
            cause.to_string(),
            "This is a bug. Please report it, with the newest file from `logs` in the state \
             directory.",
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(&error).with_source(error)
    }
}

/// Names the action and the path in an I/O error, which by itself says neither.
pub trait IoContext<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T> {
        use io::ErrorKind::*;
        self.map_err(|error| {
            let (code, hint) = match error.kind() {
                NotFound => (Code::NotFound, "Check the path."),
                StorageFull | QuotaExceeded | FileTooLarge => {
                    (Code::Unavailable, "Free some disk space, then try again.")
                }
                PermissionDenied | ReadOnlyFilesystem => {
                    (Code::Unavailable, "Check its owner and permissions.")
                }
                _ => (Code::Unavailable, "Check the path, then try again."),
            };
            code.error(format!("cannot {action} {}: {error}", path.display()), hint)
                .with_source(error)
        })
    }
}

pub fn bad_cursor() -> Error {
    Error::invalid(
        "`cursor` is not one that this call returned",
        "Pass the next cursor as it came, or omit it.",
    )
}

//! The addresses of the pages.

use std::fmt::{self, Display};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::id::{JobId, PlanId};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone)]
pub struct Address(String);

impl Address {
    pub fn of(path: &'static str) -> Self {
        Self(path.into())
    }

    pub fn task(id: JobId) -> Self {
        Self(format!("/tasks/{id}"))
    }

    pub fn plan(id: PlanId) -> Self {
        Self(format!("/plans/{id}"))
    }

    pub fn join(&self, part: &'static str) -> Self {
        Self(format!("{}/{part}", self.0))
    }

    pub fn with(&self, name: &'static str, value: impl Display) -> Self {
        let separator = if self.0.contains('?') { '&' } else { '?' };
        let value = value.to_string();
        Self(format!("{}{separator}{name}={}", self.0, utf8_percent_encode(&value, ESCAPED)))
    }

    pub fn with_any(self, name: &'static str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

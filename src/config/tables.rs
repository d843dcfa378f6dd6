//! What `[workers.NAME]` and `[runners.NAME]` have in common: a table of named tables.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Map, Value};

use crate::{
    error::{Error, Result},
    text,
};

const MOST: usize = 100;

pub type Fields = Map<String, Value>;

/// One kind of named table.
pub struct Tables<'a> {
    /// What they are, in the plural.
    pub what: &'static str,
    /// The remedy for any error.
    pub example: &'static str,
    /// The names that are in use already.
    pub reserved: &'a [&'a str],
    /// What is said of one of those, or of a name that comes twice.
    pub if_taken: &'static str,
}

impl Tables<'_> {
    /// `origin` says where `json` was given. An error of `read` says what is wrong with a table,
    /// after its name. No error quotes a value, which may be a key.
    pub fn parse<T>(
        &self,
        json: &str,
        origin: &str,
        read: impl Fn(&Fields) -> Result<T, String>,
    ) -> Result<BTreeMap<String, T>> {
        let Self { what, example, reserved, if_taken } = *self;
        let wrong = |problem: String| Error::invalid(format!("{origin}: {problem}"), example);
        let tables: BTreeMap<String, Value> = serde_json::from_str(json)
            .map_err(|_| wrong(format!("it is not a table of {what}")))?;
        if tables.len() > MOST {
            return Err(wrong(format!("it has more {what} than the limit of {MOST}")));
        }
        let mut parsed = BTreeMap::new();
        for (given, table) in tables {
            let refuse = |problem: &str| wrong(format!("`{}` {problem}", text::head(&given, 100)));
            let name = given.to_lowercase();
            if reserved.contains(&name.as_str()) || parsed.contains_key(&name) {
                return Err(refuse(&format!("{if_taken}, so choose another name")));
            }
            if !is_name(&name, &['_', '-', '.']) {
                return Err(refuse("is no name: use up to 64 letters, digits, `-`, `.` and `_`"));
            }
            let fields = table.as_object().ok_or_else(|| refuse("is not a table"))?;
            parsed.insert(name, read(fields).map_err(|problem| refuse(&problem))?);
        }
        Ok(parsed)
    }
}

/// Whether `text` is a name of letters, digits and these `others`.
pub fn is_name(text: &str, others: &[char]) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.len() <= 64
        && text.chars().all(|it| it.is_alphanumeric() || others.contains(&it))
}

/// Whether `path` means the same in every directory.
pub fn is_anchored(path: &str) -> bool {
    Path::new(path).is_absolute() || path.starts_with("~/")
}

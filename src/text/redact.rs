//! Removes this process's own keys from whatever a child or a server sends back.

use std::sync::Arc;

use memchr::memmem;

pub const MASK: &str = "[redacted]";
/// Shorter values, such as `1` or `dummy`, are also ordinary words.
const SHORTEST_KEY: usize = 12;

#[derive(Clone, Default)]
pub struct Secrets(Arc<[String]>);

impl Secrets {
    /// Collects the values of those variables whose names mark them as credentials.
    pub fn among(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let is_credential = |name: &str| {
            let endings = ["_KEY", "_TOKEN", "_SECRET", "PASSWORD"];
            endings.iter().any(|ending| name.ends_with(ending))
        };
        let mut values: Vec<String> = variables
            .into_iter()
            .filter(|(name, value)| is_credential(name) && !value.starts_with('/'))
            .flat_map(|(_, value)| spellings(value.trim()))
            .filter(|value| value.len() >= SHORTEST_KEY)
            .collect();
        // Longest first, in case one key holds another.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values.into())
    }

    pub fn redact(&self, mut text: String) -> String {
        for secret in self.0.iter() {
            if memmem::find(text.as_bytes(), secret.as_bytes()).is_some() {
                text = text.replace(secret, MASK);
            }
        }
        text
    }

    /// The same, but a key of several lines is masked line by line, so that none moves.
    pub fn redact_keeping_lines(&self, text: String) -> String {
        let of_one_line = self.0.iter().filter(|secret| !secret.contains('\n'));
        Self(of_one_line.cloned().collect()).redact(text)
    }

    /// The length of the longest end of `text` that more text could turn into a key.
    pub fn unfinished_len(&self, text: &str) -> usize {
        let overlap = |secret: &String| {
            let mut prefixes = (1..secret.len()).rev().filter_map(|len| secret.get(..len));
            prefixes.find(|prefix| text.ends_with(prefix)).map(str::len)
        };
        self.0.iter().filter_map(overlap).max().unwrap_or(0)
    }
}

/// A key as it is, as it stands inside JSON, and line by line, since output may break it up.
fn spellings(key: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(key).to_string();
    // Not the lines that frame a key or structure it, which are no secret and occur elsewhere.
    let lines = key.lines().map(str::trim).filter(|line| !line.contains([' ', '"']));
    let mut all: Vec<String> =
        [key, &quoted[1..quoted.len() - 1]].into_iter().chain(lines).map(String::from).collect();
    all.dedup();
    all
}

//! What is known about models. An id that is not listed still works, with cautious guesses.

use std::{collections::BTreeMap, path::Path};

use jiff::civil::Date;
use serde::Deserialize;

use crate::{
    domain::{budget::Tokens, plan::Call, task::Effort},
    error::{Error, Result},
    text,
};

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Info {
    pub window: usize,
    pub max_output: Option<u32>,
    price: Option<[f64; 3]>,
    write_factor: f64,
    long_from: Option<u64>,
    long_factor: [f64; 2],
    /// It takes a reasoning effort.
    pub reasons: bool,
    /// Those that it takes.
    pub efforts: Option<Vec<Effort>>,
    /// It caches a prompt only up to OpenAI's markers.
    pub breakpoints: bool,
    /// Its count of a prompt's tokens is true, so a low one shows that the prompt was cut.
    pub counts_tokens: bool,
    /// It runs for a long time, in the background.
    pub research: bool,
    retires: Option<Date>,
    retired: bool,
}

impl Default for Info {
    fn default() -> Self {
        Self {
            window: 128_000,
            max_output: None,
            write_factor: 1.0,
            efforts: None,
            breakpoints: false,
            counts_tokens: true,
            price: None,
            long_from: None,
            long_factor: [1.0; 2],
            reasons: true,
            research: false,
            retires: None,
            retired: false,
        }
    }
}

impl Info {
    /// The user's file is laid over ours field by field.
    pub fn look_up(id: &str, overrides: &Path) -> Result<Self> {
        type Catalog = BTreeMap<String, toml::Table>;
        let mut ours: Catalog =
            toml::from_str(include_str!("catalog.toml")).map_err(Error::internal)?;
        // A gateway puts the maker before the id.
        let bare = id.rsplit('/').next().unwrap_or(id);
        let listed = [id, bare, undated(bare)].into_iter().find_map(|id| ours.remove(id));
        let mut fields = listed.unwrap_or_default();
        let wrong = |error: toml::de::Error| {
            Error::invalid(
                format!("{}: {error}", overrides.display()),
                "See docs/models.md for the format.",
            )
        };
        if overrides.exists() {
            let content = text::file::read(overrides, 1 << 20)?;
            // Parsed twice, because only a typed reading can give the line of a bad field.
            toml::from_str::<BTreeMap<String, Self>>(&content).map_err(wrong)?;
            let mut theirs: Catalog = toml::from_str(&content).map_err(wrong)?;
            fields.extend(theirs.remove(id).unwrap_or_default());
        }
        fields.try_into().map_err(wrong)
    }

    /// For a model as a worker names it: perhaps with its provider, its date or its window.
    pub fn price_of(model: &str, overrides: &Path) -> Result<Option<Price>> {
        let bare = model.rsplit(['/', ':']).next().unwrap_or(model);
        let bare = bare.split('[').next().unwrap_or(bare);
        let mut ids = vec![model, bare, undated(bare)];
        ids.dedup();
        for id in ids {
            if let Some(price) = Self::look_up(id, overrides)?.price {
                return Ok(Some(Price(price)));
            }
        }
        Ok(None)
    }

    /// Says so if the model is retired, or soon will be.
    pub fn retirement(&self, today: Date) -> Option<String> {
        match self.retires {
            Some(date) if date <= today => Some(format!("was retired on {date}")),
            Some(date) if today.duration_until(date).as_hours() <= 60 * 24 => {
                Some(format!("retires on {date}"))
            }
            _ if self.retired => Some("is retired".into()),
            _ => None,
        }
    }

    pub fn cost(&self, call: &Call) -> Option<f64> {
        let [input, cached, output] = self.price?;
        let is_long = self.long_from.is_some_and(|from| call.input_tokens > from);
        let [input_factor, output_factor] = if is_long { self.long_factor } else { [1.0; 2] };
        let price = Price([input * input_factor, cached * input_factor, output * output_factor]);
        let Call { input_tokens: input, cached_tokens: cached, output_tokens: output, .. } = *call;
        let surcharge = price.0[0] * (self.write_factor - 1.0);
        let micro_usd = price.of(Tokens { input, cached, output }) * 1e6
            + call.cache_write_tokens as f64 * surcharge;
        Some(micro_usd.round() / 1e6)
    }
}

/// The tokens that a prompt may have in this window.
pub fn room_in(window: usize) -> usize {
    let for_estimate_error = window / 20;
    let for_answer = (window / 5).min(40_000);
    window - for_estimate_error - for_answer
}

/// Without `-20251101` or `-2025-11-01` at the end.
fn undated(id: &str) -> &str {
    let is_date = |end: &str| end.starts_with("-20") && end[1..].parse::<Date>().is_ok();
    let mut ends =
        [9, 11].into_iter().filter_map(|length| id.split_at_checked(id.len().checked_sub(length)?));
    ends.find(|(_, end)| is_date(end)).map_or(id, |(start, _)| start)
}

/// USD for a million tokens of input, of cached input and of output.
#[derive(Clone, Copy)]
pub struct Price([f64; 3]);

impl Price {
    pub fn of(self, tokens: Tokens) -> f64 {
        let [input, cached, output] = self.0;
        let fresh = tokens.input.saturating_sub(tokens.cached) as f64;
        let micro_usd =
            fresh * input + tokens.cached as f64 * cached + tokens.output as f64 * output;
        micro_usd.round() / 1e6
    }
}

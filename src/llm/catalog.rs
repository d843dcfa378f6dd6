//! What is known about models. An id that is not listed still works, with cautious guesses.

use std::{collections::BTreeMap, path::Path};

use jiff::civil::Date;
use serde::Deserialize;

use crate::{
    domain::{budget::Tokens, plan::Call},
    error::{Error, Result},
    text,
};

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Info {
    pub window: usize,
    pub max_output: u32,
    price: Option<[f64; 3]>,
    long_from: Option<u64>,
    long_factor: [f64; 2],
    /// It takes a reasoning effort.
    pub reasons: bool,
    /// It runs for a long time, in the background.
    pub research: bool,
    retires: Option<Date>,
    retired: bool,
}

impl Default for Info {
    fn default() -> Self {
        Self {
            window: 128_000,
            max_output: 32_000,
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
        let mut fields = ours.remove(id).unwrap_or_default();
        let wrong = |error: toml::de::Error| {
            Error::invalid(
                format!("{}: {error}", overrides.display()),
                "See docs/planning.md for the format.",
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
        let is_date = |end: &str| end.len() == 8 && end.bytes().all(|byte| byte.is_ascii_digit());
        let undated = bare.rsplit_once('-').filter(|(_, end)| is_date(end)).map(|(id, _)| id);
        let mut ids: Vec<&str> = [model, bare].into_iter().chain(undated).collect();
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
        Some(price.of(Tokens { input, cached, output }))
    }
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

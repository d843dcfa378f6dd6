//! Tokens, and the caps on what a chain or a run may spend.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use super::{history::Usage, task::Task};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    /// The part of the input that came from the provider's cache.
    pub cached: u64,
    pub output: u64,
}

impl Tokens {
    pub fn at_least(self, other: Self) -> Self {
        self.combine(other, u64::max)
    }

    fn combine(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        Self {
            input: by(self.input, other.input),
            cached: by(self.cached, other.cached),
            output: by(self.output, other.output),
        }
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Tokens {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

/// For a whole chain, or for all the steps of a run together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    /// Input and output together.
    pub max_tokens: Option<u32>,
    pub max_cost_usd: Option<f64>,
}

impl Budget {
    pub fn is_unlimited(&self) -> bool {
        *self == Self::default()
    }

    /// These caps, and the `earlier` ones where none is given.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            max_tokens: self.max_tokens.or(earlier.max_tokens),
            max_cost_usd: self.max_cost_usd.or(earlier.max_cost_usd),
        }
    }

    pub fn cost_left(&self, spent: Usage) -> Option<f64> {
        Some(self.max_cost_usd? - spent.cost_usd.unwrap_or(0.0))
    }

    /// Says which cap has been passed, if any.
    pub fn passed(&self, spent: Usage) -> Option<String> {
        self.first_cap(spent, |spent, cap| spent > cap)
    }

    /// The same for one that leaves no room for another call.
    pub fn reached(&self, spent: Usage) -> Option<String> {
        self.first_cap(spent, |spent, cap| spent >= cap)
    }

    fn first_cap(&self, spent: Usage, is_hit: fn(f64, f64) -> bool) -> Option<String> {
        let tokens = spent.input_tokens.saturating_add(spent.output_tokens);
        if let Some(cap) = self.max_tokens.filter(|&cap| is_hit(tokens as f64, cap.into())) {
            return Some(format!("{tokens} tokens, and the cap is {cap}"));
        }
        let (cost, cap) = spent.cost_usd.zip(self.max_cost_usd)?;
        is_hit(cost, cap).then(|| format!("${cost:.4}, and the cap is ${cap}"))
    }
}

impl Task {
    /// Words what [`Budget::passed`] has found.
    pub fn overspent(&self, cap: &str) -> String {
        format!("the {} has used {cap}", if self.is_step_of_run() { "run" } else { "chain" })
    }
}

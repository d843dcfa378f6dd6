//! What one run of a worker has used, and what that has cost.

use crate::{
    config::Settings,
    domain::{budget::Tokens, history::Usage},
    llm::{self, Price},
};

#[derive(Default)]
pub struct Meter {
    price: Option<Price>,
    tokens: Tokens,
    /// The worker's own figure, and the tokens that it covers.
    reported: Option<(f64, Tokens)>,
}

impl Meter {
    /// A model with no known price leaves the earlier one, such as that of the model asked for.
    pub fn use_price_of(&mut self, model: &str, settings: &Settings) {
        self.price = llm::price(model, settings).ok().flatten().or(self.price);
    }

    pub fn has_price(&self) -> bool {
        self.price.is_some()
    }

    /// True if the model has been at work since the last count.
    pub fn count(&mut self, tokens: Tokens) -> bool {
        std::mem::replace(&mut self.tokens, tokens) != tokens
    }

    pub fn take_cost(&mut self, cost: f64) {
        self.reported = Some((cost, self.tokens));
    }

    pub fn usage(&self) -> Usage {
        let (reported, covered) = self.reported.unzip();
        let unpriced = self.tokens - covered.unwrap_or_default();
        let estimate =
            self.price.filter(|_| unpriced != Tokens::default()).map(|it| it.of(unpriced));
        Usage {
            input_tokens: self.tokens.input,
            output_tokens: self.tokens.output,
            cost_usd: reported.into_iter().chain(estimate).reduce(|a, b| a + b),
        }
    }
}

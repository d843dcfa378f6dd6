//! What one run of a worker has used, and what that has cost.

use crate::{
    config::Settings,
    domain::{
        budget::{Budget, Tokens},
        history::Usage,
    },
    llm::{self, Price},
};

#[derive(Default)]
pub struct Meter {
    /// What the task and the session had used before this run.
    task_before: Usage,
    session_before: Usage,
    model: String,
    price: Option<Price>,
    tokens: Tokens,
    /// The worker's own figure, and the tokens that it covers.
    reported: Option<(f64, Tokens)>,
}

impl Meter {
    pub fn after(task_before: Usage, session_before: Usage) -> Self {
        Self { task_before, session_before, ..Self::default() }
    }

    /// A model with no known price leaves the earlier one, such as that of the model asked for.
    pub fn use_price_of(&mut self, model: &str, settings: &Settings) {
        if self.model != model {
            self.model = model.into();
            self.price = llm::price(model, settings).ok().flatten().or(self.price);
        }
    }

    /// True if the model has been at work since the last count.
    pub fn count(&mut self, tokens: Tokens) -> bool {
        std::mem::replace(&mut self.tokens, tokens) != tokens
    }

    pub fn take_cost(&mut self, cost: f64) {
        self.reported = Some((cost, self.tokens));
    }

    /// What the task and the session have used, with this run.
    pub fn totals(&self) -> (Usage, Usage) {
        let (mut task, mut session) = (self.task_before, self.session_before);
        task += self.usage();
        session += self.usage();
        (task, session)
    }

    /// Why a cap has not held as promised for a run whose model has answered.
    pub fn caveat(&self, budget: Budget) -> Option<&'static str> {
        if !budget.is_unlimited() && self.usage() == Usage::default() {
            return Some("The worker reported no tokens, so the cap could not be applied.");
        }
        if budget.max_cost_usd.is_some() && self.price.is_none() {
            return Some(
                "The model's price is not in models.toml, so its cost counts only as each run of \
                 the worker ends, and steps that run together can each spend up to the cap.",
            );
        }
        None
    }

    fn usage(&self) -> Usage {
        let (mut cost_usd, covered) = self.reported.unzip();
        let unpriced = self.tokens - covered.unwrap_or_default();
        if let Some(price) = self.price
            && unpriced != Tokens::default()
        {
            *cost_usd.get_or_insert(0.0) += price.of(unpriced);
        }
        Usage { input_tokens: self.tokens.input, output_tokens: self.tokens.output, cost_usd }
    }
}

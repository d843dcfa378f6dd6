//! Model APIs: which one serves a model, and one file for each wire protocol.

mod anthropic;
mod api;
mod catalog;
mod chat;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gemini;
mod prompt;
mod provider;
mod proxy;
mod reply;
mod responses;
mod trouble;
mod wire;

use std::time::Duration;

use api::Api;
use catalog::Info;
pub use catalog::Price;
use jiff::{Timestamp, tz::Offset};
use prompt::citation;
pub use prompt::{Answer, AskError, Citation, Ending, Overflow, Prompt, Watcher};
use provider::{Endpoint, Provider};
use serde::Serialize;

use crate::{
    config::{self, Settings},
    domain::{plan::Call, task::Effort},
    error::Result,
    text::tokens,
};

/// A model may think for minutes before it sends anything.
const USUAL_IDLE: Duration = Duration::from_secs(600);
/// In tokens. A count below this is a gateway's stand-in, and no prompt this short is too long.
const SMALLEST_WINDOW: usize = 1024;

/// The price of a worker's model, if the catalog or the user's `models.toml` has it.
pub fn price(model: &str, settings: &Settings) -> Result<Option<Price>> {
    Info::price_of(model, &settings.config_dir.join("models.toml"))
}

/// Who writes plans.
pub enum Planner {
    Api(Box<Model>),
    /// The user's worker CLI, with this model or its default.
    Worker(Option<String>),
}

pub struct Model {
    endpoint: Endpoint,
    id: String,
    info: Info,
    effort: Option<Effort>,
    /// How long it may send nothing.
    idle: Duration,
}

impl Planner {
    /// Resolves `id`, `provider/id` or `worker`; with no name, picks by the keys that are set.
    pub fn choose(name: Option<&str>, settings: &Settings) -> Result<Self> {
        let default = match Provider::first_with_key(settings) {
            Some(provider) => provider.account().default_model,
            None => "worker",
        };
        let name = name.or(settings.plan_model.as_deref()).unwrap_or(default);
        let (prefix, rest) = name.split_once('/').unwrap_or((name, ""));
        if prefix == "worker" {
            if rest.is_empty() || !config::is_word(rest) {
                return Ok(Self::Worker(None));
            }
            return Ok(Self::Worker(Some(rest.into())));
        }
        let (provider, id) = match prefix.parse::<Provider>() {
            Ok(provider) if rest.is_empty() && provider != Provider::Chat => {
                (provider, provider.account().default_model)
            }
            Ok(provider) if !rest.is_empty() => (provider, rest),
            _ => (Provider::guess(name, settings)?, name),
        };
        Ok(Self::Api(Box::new(Model::new(provider, id, settings)?)))
    }

    /// A name that resolves to this same planner.
    pub fn name(&self) -> String {
        match self {
            Self::Api(model) => format!("{}/{}", model.endpoint.provider, model.id),
            Self::Worker(Some(id)) => format!("worker/{id}"),
            Self::Worker(None) => "worker".into(),
        }
    }

    /// The tokens that a prompt may have.
    pub fn room(&self) -> usize {
        match self {
            Self::Api(model) => catalog::room_in(model.info.window),
            // Its window is unknown, and it can read whatever else it needs.
            Self::Worker(_) => 60_000,
        }
    }

    /// What a prompt of this many tokens costs in USD, before the answer. `None` with no price.
    pub fn prompt_price(&self, tokens: usize) -> Option<PromptPrice> {
        let Self::Api(model) = self else { return None };
        let input_tokens = tokens as u64;
        let first = Call { input_tokens, cache_write_tokens: input_tokens, ..Call::default() };
        let again = Call { input_tokens, cached_tokens: input_tokens, ..Call::default() };
        Some(PromptPrice {
            cost_usd: model.info.cost(&first)?,
            cached_cost_usd: model.info.cost(&again)?,
        })
    }

    pub fn retirement_warning(&self) -> Option<String> {
        let Self::Api(model) = self else { return None };
        if model.endpoint.provider == Provider::Chat {
            return None;
        }
        let today = Offset::UTC.to_datetime(Timestamp::now()).date();
        let when = model.info.retirement(today)?;
        let current = model.endpoint.provider.account().default_model;
        Some(format!("{} {when}. A current model is {current}.", model.id))
    }
}

#[derive(Serialize)]
pub struct PromptPrice {
    pub cost_usd: f64,
    /// When it is sent again while the provider still has it cached.
    pub cached_cost_usd: f64,
}

impl Model {
    fn new(provider: Provider, id: &str, settings: &Settings) -> Result<Self> {
        Ok(Self {
            endpoint: Endpoint::new(provider, id, settings)?,
            id: id.into(),
            info: Info::look_up(id, &settings.config_dir.join("models.toml"))?,
            effort: settings.plan_effort,
            idle: settings.plan_idle.unwrap_or(USUAL_IDLE),
        })
    }

    /// Asks once, with retries. An answer to part of the prompt is [`AskError::TooLong`].
    pub fn ask(&self, prompt: &Prompt, watcher: &mut Watcher) -> Result<Answer, AskError> {
        let earlier_calls = watcher.calls.len();
        let mut api = Api::new(self, watcher)?;
        let answer = self.put_or_diagnose(&mut api, prompt)?;
        let is_counted = |call: &&Call| call.error.is_none() && !call.estimated;
        let mut counts =
            watcher.calls[earlier_calls..].iter().filter(is_counted).map(|call| call.input_tokens);
        let read = counts.find(|&count| count >= SMALLEST_WINDOW as u64);
        match read.and_then(|read| truncation(prompt, read as usize)) {
            Some(overflow) if self.info.counts_tokens => Err(AskError::TooLong(overflow)),
            _ => Ok(answer),
        }
    }

    /// Servers word an overflow in every way, but all take the same request if it is short.
    fn put_or_diagnose(&self, api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
        let result = self.put(api, prompt);
        let Some(cause) = api.rejection.take() else { return result };
        if api.prompt_tokens <= 4 * SMALLEST_WINDOW {
            return result;
        }
        let short = Prompt {
            system: "Answer in JSON.",
            shared: &[],
            user: r#"Say {"ready": true}."#,
            ..*prompt
        };
        match self.put(api, &short) {
            Ok(_) => Err(AskError::TooLong(Overflow::new(&cause, trouble::named_limit(&cause)))),
            Err(AskError::Stopped) => Err(AskError::Stopped),
            // It may object to something that we added, without saying what.
            Err(_) if api.rejection.take().is_some() && api.drop_extras() => {
                self.put_or_diagnose(api, prompt)
            }
            Err(_) => result,
        }
    }

    fn put(&self, api: &mut Api, prompt: &Prompt) -> Result<Answer, AskError> {
        api.prompt_tokens = prompt.tokens();
        match self.endpoint.provider {
            Provider::Openai | Provider::Xai => responses::ask(api, prompt),
            Provider::Gemini => gemini::ask(api, prompt),
            Provider::Anthropic => anthropic::ask(api, prompt),
            Provider::Chat => chat::ask(api, prompt),
        }
    }

    /// The nearest effort that the model takes. An unlisted one gets from low to `highest`.
    fn effort(&self, prompt: &Prompt, highest: Effort) -> Option<Effort> {
        if !self.info.reasons {
            return None;
        }
        let Some(efforts) = &self.info.efforts else {
            let wanted = self.effort?;
            return Some(if prompt.is_quick {
                Effort::Low
            } else {
                wanted.clamp(Effort::Low, highest)
            });
        };
        let wanted = if prompt.is_quick { Effort::Minimal } else { self.effort? };
        let enough = efforts.iter().filter(|&&effort| effort >= wanted).min();
        enough.or(efforts.iter().max()).copied()
    }
}

/// Ollama and some gateways drop what does not fit, and only their count of tokens shows it.
fn truncation(prompt: &Prompt, read: usize) -> Option<Overflow> {
    let sent = prompt.tokens();
    let fewest: usize = prompt.texts().map(tokens::at_least).sum();
    // Windows are powers of two, and a cut prompt is one to within a token or two.
    let fills_a_window =
        (read.saturating_sub(2)..=read.saturating_add(2)).any(usize::is_power_of_two);
    let is_cut = read < fewest || (fills_a_window && read < sent);
    if !is_cut {
        return None;
    }
    let cause = format!(
        "it read only {read} of about {sent} tokens; for Ollama, raise OLLAMA_CONTEXT_LENGTH"
    );
    Some(Overflow::new(&cause, Some(read)))
}

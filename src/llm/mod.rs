//! Model APIs: which one serves a model, and one file for each wire protocol.

mod anthropic;
mod catalog;
mod chat;
mod gemini;
mod http;
mod responses;

use catalog::Info;
pub use catalog::Price;
use jiff::{Timestamp, tz::Offset};
use serde_json::Value;

use crate::{
    config::{self, Settings},
    domain::{job::Failure, named_enum, plan::Call, task::Effort},
    error::{Code, Error, Result},
    json::count,
    os::stop::Stop,
};

named_enum! {
    pub enum Provider { Openai, Gemini, Xai, Anthropic, Chat }
}

struct Account {
    key_setting: &'static str,
    base_setting: &'static str,
    default_host: &'static str,
    /// Where the API starts, for a base URL that is only a host.
    path: &'static str,
    default_model: &'static str,
    /// How the ids of its models start.
    prefixes: &'static [&'static str],
}

impl Provider {
    const HOSTED: [Self; 4] = [Self::Openai, Self::Gemini, Self::Xai, Self::Anthropic];

    fn account(self) -> Account {
        match self {
            Self::Openai => Account {
                key_setting: "OPENAI_API_KEY",
                base_setting: "OPENAI_BASE_URL",
                default_host: "api.openai.com",
                path: "/v1",
                default_model: "gpt-6.2-sol",
                prefixes: &["gpt-", "o1", "o3", "o4"],
            },
            Self::Gemini => Account {
                key_setting: "GEMINI_API_KEY",
                base_setting: "GOOGLE_GEMINI_BASE_URL",
                default_host: "generativelanguage.googleapis.com",
                path: "",
                default_model: "gemini-4-hydrogen",
                prefixes: &["gemini"],
            },
            Self::Xai => Account {
                key_setting: "XAI_API_KEY",
                base_setting: "XAI_API_BASE_URL",
                default_host: "api.x.ai",
                path: "/v1",
                default_model: "grok-4.6",
                prefixes: &["grok"],
            },
            Self::Anthropic => Account {
                key_setting: "ANTHROPIC_API_KEY",
                base_setting: "ANTHROPIC_BASE_URL",
                default_host: "api.anthropic.com",
                path: "",
                default_model: "claude-sonnet-5-5",
                prefixes: &["claude"],
            },
            Self::Chat => Account {
                key_setting: "WB_CHAT_API_KEY",
                base_setting: "WB_CHAT_BASE_URL",
                default_host: "",
                path: "/v1",
                default_model: "",
                prefixes: &[],
            },
        }
    }

    fn first_with_key(settings: &Settings) -> Option<Self> {
        let has_key = |provider: &Self| settings.get(provider.account().key_setting).is_some();
        Self::HOSTED.into_iter().find(has_key)
    }

    /// Goes by the start of the model's id, and failing that by the keys that are set.
    fn guess(id: &str, settings: &Settings) -> Result<Self> {
        let makes_it =
            |provider: &Self| provider.account().prefixes.iter().any(|start| id.starts_with(start));
        let maker = Self::HOSTED.into_iter().find(makes_it);
        maker.or(Self::first_with_key(settings)).ok_or_else(|| {
            Error::invalid(
                format!("no provider is known for the model `{id}`"),
                "Write it as openai/ID, gemini/ID, xai/ID, anthropic/ID, chat/ID or worker/ID.",
            )
        })
    }
}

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
    provider: Provider,
    id: String,
    info: Info,
    base_url: String,
    key: String,
    effort: Option<Effort>,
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
            Self::Api(model) => format!("{}/{}", model.provider, model.id),
            Self::Worker(Some(id)) => format!("worker/{id}"),
            Self::Worker(None) => "worker".into(),
        }
    }

    /// The tokens that a prompt may have.
    pub fn room(&self) -> usize {
        match self {
            Self::Api(model) => {
                let window = model.info.window;
                let for_estimate_error = window / 20;
                let for_answer = (window / 5).min(40_000);
                window - for_estimate_error - for_answer
            }
            // Its window is unknown, and it can read whatever else it needs.
            Self::Worker(_) => 60_000,
        }
    }

    pub fn retirement_warning(&self) -> Option<String> {
        let Self::Api(model) = self else { return None };
        if model.provider == Provider::Chat {
            return None;
        }
        let today = Offset::UTC.to_datetime(Timestamp::now()).date();
        let when = model.info.retirement(today)?;
        let current = model.provider.account().default_model;
        Some(format!("{} {when}. A current model is {current}.", model.id))
    }
}

pub struct Prompt<'a> {
    pub system: &'a str,
    pub user: &'a str,
    pub search: bool,
}

#[derive(Default)]
pub struct Answer {
    pub text: String,
    pub ending: Ending,
    pub citations: Vec<Citation>,
}

pub struct Citation {
    pub title: String,
    pub url: String,
}

#[derive(Default)]
pub enum Ending {
    #[default]
    Complete,
    CutOff(String),
    Refused(String),
}

pub enum AskError {
    /// The prompt has to shrink.
    TooLong,
    Failed(Failure),
    Stopped,
}

impl Model {
    fn new(provider: Provider, id: &str, settings: &Settings) -> Result<Self> {
        let account = provider.account();
        let needed =
            if provider == Provider::Chat { account.base_setting } else { account.key_setting };
        if settings.get(needed).is_none() {
            let message = format!("the model `{id}` needs {needed}, which is not set");
            let hint = format!(
                "Set it for this server (in Codex, list {needed} in `env_vars`), \
                 or use the model `worker`."
            );
            return Err(Code::Unavailable.error(message, hint));
        }
        let base = settings.get(account.base_setting).unwrap_or(account.default_host);
        let base = base.trim_end_matches('/');
        let (scheme, rest) = base.split_once("://").unwrap_or(("https", base));
        let path = if rest.contains('/') { "" } else { account.path };
        Ok(Self {
            provider,
            id: id.into(),
            info: Info::look_up(id, &settings.config_dir.join("models.toml"))?,
            base_url: format!("{scheme}://{rest}{path}"),
            key: settings.get(account.key_setting).unwrap_or_default().into(),
            effort: settings.plan_effort,
        })
    }

    /// Asks once, with retries. Every request is added to `calls`, whatever came of it.
    pub fn ask(
        &self,
        prompt: &Prompt,
        stop: &Stop,
        calls: &mut Vec<Call>,
    ) -> Result<Answer, AskError> {
        let mut api = http::Api::new(self, stop, calls);
        match self.provider {
            Provider::Openai | Provider::Xai => responses::ask(&mut api, prompt),
            Provider::Gemini => gemini::ask(&mut api, prompt),
            Provider::Anthropic => anthropic::ask(&mut api, prompt),
            Provider::Chat => chat::ask(&mut api, prompt),
        }
    }

    /// The effort, if the model takes one, moved into the range that its API knows.
    fn effort(&self, lowest: Effort, highest: Effort) -> Option<Effort> {
        if !self.info.reasons {
            return None;
        }
        Some(self.effort?.clamp(lowest, highest))
    }
}

fn citation(source: &Value, url_key: &str) -> Option<Citation> {
    let url = source[url_key].as_str()?;
    let title = source["title"].as_str().unwrap_or(url);
    Some(Citation { title: title.into(), url: url.into() })
}

//! Model APIs: which one serves a model, and one file for each wire protocol.

mod anthropic;
mod catalog;
mod chat;
mod gemini;
mod http;
mod responses;

use catalog::Info;
use serde_json::Value;

use crate::{
    config::Settings,
    domain::{job::Failure, named_enum, plan::Call, task::Effort},
    error::{Code, Error, Result},
    os::stop::Stop,
};

named_enum! {
    pub enum Provider { Openai, Gemini, Xai, Anthropic, Chat }
}

struct Account {
    key: &'static str,
    base_setting: &'static str,
    base: &'static str,
    /// Where the API starts, for a base URL that is only a host.
    path: &'static str,
    default_model: &'static str,
    prefixes: &'static [&'static str],
}

impl Provider {
    const HOSTED: [Self; 4] = [Self::Openai, Self::Gemini, Self::Xai, Self::Anthropic];

    fn account(self) -> Account {
        let (key, base_setting, base, path, default_model, prefixes): (_, _, _, _, _, &[_]) =
            match self {
                Self::Openai => (
                    "OPENAI_API_KEY",
                    "OPENAI_BASE_URL",
                    "api.openai.com",
                    "/v1",
                    "gpt-6.2-sol",
                    &["gpt-", "o1", "o3", "o4"],
                ),
                Self::Gemini => (
                    "GEMINI_API_KEY",
                    "GOOGLE_GEMINI_BASE_URL",
                    "generativelanguage.googleapis.com",
                    "",
                    "gemini-4-hydrogen",
                    &["gemini"],
                ),
                Self::Xai => {
                    ("XAI_API_KEY", "XAI_API_BASE_URL", "api.x.ai", "/v1", "grok-4.6", &["grok"])
                }
                Self::Anthropic => (
                    "ANTHROPIC_API_KEY",
                    "ANTHROPIC_BASE_URL",
                    "api.anthropic.com",
                    "",
                    "claude-sonnet-5-5",
                    &["claude"],
                ),
                Self::Chat => ("WB_CHAT_API_KEY", "WB_CHAT_BASE_URL", "", "/v1", "", &[]),
            };
        Account { key, base_setting, base, path, default_model, prefixes }
    }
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
        let with_key = Provider::HOSTED
            .into_iter()
            .find(|provider| settings.get(provider.account().key).is_some());
        let name = name.or(settings.plan_model.as_deref());
        let name =
            name.or(with_key.map(|provider| provider.account().default_model)).unwrap_or("worker");
        let (prefix, rest) = name.split_once('/').unwrap_or((name, ""));
        if prefix == "worker" {
            return Ok(Self::Worker(
                Some(rest.to_owned()).filter(|id| !id.is_empty() && crate::config::is_word(id)),
            ));
        }
        let makes = |provider: &Provider| {
            provider.account().prefixes.iter().any(|start| name.starts_with(start))
        };
        let (provider, id) = match prefix.parse::<Provider>() {
            Ok(provider) if rest.is_empty() && provider != Provider::Chat => {
                (provider, provider.account().default_model)
            }
            Ok(provider) if !rest.is_empty() => (provider, rest),
            _ => {
                let provider = Provider::HOSTED.into_iter().find(makes).or(with_key).ok_or_else(|| {
                    Error::invalid(
                        format!("no provider is known for the model `{name}`"),
                        "Write it as openai/ID, gemini/ID, xai/ID, anthropic/ID, chat/ID or worker/ID.",
                    )
                })?;
                (provider, name)
            }
        };
        Model::new(provider, id, settings).map(|model| Self::Api(Box::new(model)))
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
            // The rest is for the answer, and for the error of our estimate.
            Self::Api(model) => {
                model.info.window - model.info.window / 20 - (model.info.window / 5).min(40_000)
            }
            // Its window is unknown, and it can read whatever else it needs.
            Self::Worker(_) => 60_000,
        }
    }

    pub fn retirement_warning(&self) -> Option<String> {
        let Self::Api(model) = self else { return None };
        let when = model
            .info
            .retirement(jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date())
            .filter(|_| model.provider != Provider::Chat)?;
        Some(format!(
            "{} {when}. A current model is {}.",
            model.id,
            model.provider.account().default_model
        ))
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
    /// Titles and URLs.
    pub citations: Vec<(String, String)>,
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
        let needed = if provider == Provider::Chat { account.base_setting } else { account.key };
        if settings.get(needed).is_none() {
            return Err(Code::Unavailable.error(
                format!("the model `{id}` needs {needed}, which is not set"),
                format!("Set it for this server (in Codex, list {needed} in `env_vars`), or use the model `worker`."),
            ));
        }
        let base = settings.get(account.base_setting).unwrap_or(account.base).trim_end_matches('/');
        let (scheme, rest) = base.split_once("://").unwrap_or(("https", base));
        Ok(Self {
            provider,
            id: id.into(),
            info: Info::look_up(id, &settings.config_dir.join("models.toml"))?,
            base_url: format!(
                "{scheme}://{rest}{}",
                if rest.contains('/') { "" } else { account.path }
            ),
            key: settings.get(account.key).unwrap_or_default().into(),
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
        self.effort.filter(|_| self.info.reasons).map(|effort| effort.clamp(lowest, highest))
    }
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn citation(source: &Value, url_key: &str) -> Option<(String, String)> {
    let url = source[url_key].as_str()?;
    Some((source["title"].as_str().unwrap_or(url).into(), url.into()))
}

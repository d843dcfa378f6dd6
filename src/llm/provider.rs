//! The providers, and how a request reaches one.

use ureq::http::{Request, request};

use crate::{
    config::Settings,
    domain::named_enum,
    error::{Code, Error, Result},
    text::redact::Secrets,
};

named_enum! {
    pub enum Provider { Openai, Gemini, Xai, Anthropic, Chat }
}

pub struct Account {
    pub key_setting: &'static str,
    pub base_setting: &'static str,
    default_host: &'static str,
    /// Where the API starts, for a base URL that is only a host.
    path: &'static str,
    pub default_model: &'static str,
    /// How the ids of its models start.
    prefixes: &'static [&'static str],
}

impl Provider {
    const HOSTED: [Self; 4] = [Self::Openai, Self::Gemini, Self::Xai, Self::Anthropic];

    pub fn account(self) -> Account {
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
                prefixes: &["deepseek", "qwen", "kimi", "moonshot", "glm"],
            },
        }
    }

    pub fn first_with_key(settings: &Settings) -> Option<Self> {
        let has_key = |provider: &Self| settings.get(provider.account().key_setting).is_some();
        Self::HOSTED.into_iter().find(has_key)
    }

    /// Goes by the start of the model's id, and failing that by the keys that are set.
    pub fn guess(id: &str, settings: &Settings) -> Result<Self> {
        let makes_it =
            |provider: &Self| provider.account().prefixes.iter().any(|start| id.starts_with(start));
        let maker = Self::HOSTED.into_iter().find(makes_it);
        let Some(provider) = maker.or(Self::first_with_key(settings)) else {
            return Err(Error::invalid(
                format!("no provider is known for the model `{id}`"),
                "Write it as openai/ID, gemini/ID, xai/ID, anthropic/ID, chat/ID or worker/ID.",
            ));
        };
        // A gateway may serve any model. The provider itself would refuse this one, but only
        // after it had been sent the codebase.
        if makes_it(&Self::Chat) && settings.get(provider.account().base_setting).is_none() {
            return Err(Error::invalid(
                format!("`{id}` would be asked of {provider}, which has no such model"),
                format!("Write it as chat/{id}, and set WB_CHAT_BASE_URL and WB_CHAT_API_KEY."),
            ));
        }
        Ok(provider)
    }
}

pub struct Endpoint {
    pub provider: Provider,
    base: String,
    /// Such as Azure's `api-version`.
    query: Option<String>,
    key: String,
}

impl Endpoint {
    pub fn new(provider: Provider, model: &str, settings: &Settings) -> Result<Self> {
        let account = provider.account();
        let needed =
            if provider == Provider::Chat { account.base_setting } else { account.key_setting };
        if settings.get(needed).is_none() {
            let message = format!("the model `{model}` needs {needed}, which is not set");
            let hint = format!(
                "Set it for this server (in Codex, list {needed} in `env_vars`), \
                 or use the model `worker`."
            );
            return Err(Code::Unavailable.error(message, hint));
        }
        let mut parts =
            settings.get(account.base_setting).unwrap_or(account.default_host).splitn(2, '?');
        let base = parts.next().unwrap_or_default().trim_end_matches('/');
        let (scheme, rest) = base.split_once("://").unwrap_or(("https", base));
        let path = if rest.contains('/') { "" } else { account.path };
        // Consoles show the whole address of a request, and people paste that.
        let rest = rest.trim_end_matches("/chat/completions").trim_end_matches("/responses");
        Ok(Self {
            provider,
            base: format!("{scheme}://{rest}{path}"),
            query: parts.next().map(String::from),
            key: settings.get(account.key_setting).unwrap_or_default().into(),
        })
    }

    pub fn url(&self, path: &str) -> String {
        let url = format!("{}{path}", self.base);
        match &self.query {
            Some(query) if path.contains('?') => format!("{url}&{query}"),
            Some(query) => format!("{url}?{query}"),
            None => url,
        }
    }

    pub fn head(&self, path: &str) -> request::Builder {
        let head =
            Request::builder().uri(self.url(path)).header("content-type", "application/json");
        let key = &self.key;
        let is_azure = self.query.as_ref().is_some_and(|query| query.contains("api-version="));
        match self.provider {
            Provider::Gemini => head.header("x-goog-api-key", key),
            Provider::Anthropic => {
                head.header("x-api-key", key).header("anthropic-version", "2026-10-21")
            }
            _ if key.is_empty() => head,
            // Azure's deployments take a key in this header, and only an Entra token as a bearer.
            _ if is_azure && !key.starts_with("eyJ") => head.header("api-key", key),
            _ => head.header("authorization", format!("Bearer {key}")),
        }
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::among([("API_KEY".into(), self.key.clone())])
    }
}

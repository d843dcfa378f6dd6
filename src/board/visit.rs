//! What a request asks for, and how its reader likes it shown.

use std::{collections::HashMap, str::FromStr, sync::Arc};

use axum::{
    extract::{FromRequestParts, Query, RawPathParams},
    http::{HeaderMap, request::Parts},
};

use super::Board;
use crate::{
    error::{Code, Error, Result},
    id::PlanId,
    service::Service,
    text::{self, language::Language},
};

pub struct Visit {
    board: Arc<Board>,
    pub lang: Language,
    /// The `{id}` of its route.
    pub id: String,
    query: HashMap<String, String>,
    headers: HeaderMap,
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Other servers of this host set cookies too, and theirs need not be ASCII.
pub fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let pairs = headers.get("cookie")?.as_bytes().split(|&byte| byte == b';');
    let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
}

impl Visit {
    pub async fn new(board: Arc<Board>, parts: &mut Parts) -> Self {
        let params = RawPathParams::from_request_parts(parts, &()).await;
        let id = params.ok().and_then(|params| Some(params.iter().next()?.1.to_owned()));
        let query = Query::try_from_uri(&parts.uri).map(|Query(query)| query).unwrap_or_default();
        let headers = parts.headers.clone();
        let wanted =
            cookie(&headers, "board-language").or(header_text(&headers, "accept-language"));
        let is_chinese = wanted.is_some_and(|wanted| wanted.starts_with("zh"));
        let lang = if is_chinese { Language::CHINESE } else { Language::ENGLISH };
        Self { board, lang, id: id.unwrap_or_default(), query, headers }
    }

    pub fn service(&self) -> &Service {
        &self.board.service
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|value| value.parse().map_err(|_| bad_address(name, value))).transpose()
    }

    /// Only our own ids: any other reference may have the plan fetched from GitHub.
    pub fn plan(&self) -> Result<PlanId> {
        let number = self.id.strip_prefix("wp-").and_then(|number| number.parse().ok());
        number.map(PlanId).ok_or_else(no_such_page)
    }

    /// What the reader last chose for this, in any page.
    pub fn preference(&self, name: &str) -> Option<&str> {
        cookie(&self.headers, &format!("board-{name}"))
    }

    /// The script asks again for a page that it shows, and will use only its live parts.
    pub fn is_refresh(&self) -> bool {
        self.headers.contains_key("board-refresh")
    }
}

pub fn bad_address(name: &str, value: &str) -> Error {
    let message = format!("`{name}` in this address cannot be {:?}", text::head(value, 100));
    Error::invalid(message, "Go back, and follow the link again.")
}

pub fn no_such_page() -> Error {
    Code::NotFound.error("there is no such page", "Start again from the inbox.")
}

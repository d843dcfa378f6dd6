//! Which proxy a request goes through. The variables mean what they mean to curl.

use std::{env, net::IpAddr};

use hyper_util::client::proxy::matcher::Matcher;
use ureq::{Proxy, http::Uri};

const FOR_HTTPS: &[&str] = &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
/// Not `HTTP_PROXY`, which a web server sets from a request's header.
const FOR_HTTP: &[&str] = &["http_proxy", "all_proxy", "ALL_PROXY"];

pub struct Route {
    pub proxy: Proxy,
    /// For messages, which must not show the address: it may hold a password.
    pub source: &'static str,
}

/// The error is the name of a variable that holds no proxy's address.
pub fn route(url: &Uri) -> Result<Option<Route>, &'static str> {
    if is_loopback(url) {
        return Ok(None);
    }
    let names = if url.scheme_str() == Some("https") { FOR_HTTPS } else { FOR_HTTP };
    let Some((source, address)) = first_set(names).or_else(|| of_system(url)) else {
        return Ok(None);
    };
    let exceptions = first_set(&["no_proxy", "NO_PROXY"]).unwrap_or_default().1;
    // The matcher keeps a proxy's password to itself, so it is asked only about the exceptions.
    let matcher = Matcher::builder()
        .all("proxy")
        .no(exceptions.replace(' ', ",").replace("*.", "."))
        .build_lossy();
    if matcher.intercept(url).is_none() {
        return Ok(None);
    }
    let proxy = Proxy::new(address.trim()).map_err(|_| source)?;
    Ok(Some(Route { proxy, source }))
}

fn first_set(names: &[&'static str]) -> Option<(&'static str, String)> {
    let value = |name| env::var(name).ok().filter(|value| !value.is_empty());
    names.iter().find_map(|&name| Some((name, value(name)?)))
}

/// From macOS's network settings, unless any variable shows that the user manages proxies there.
fn of_system(url: &Uri) -> Option<(&'static str, String)> {
    if first_set(&["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"]).is_some() {
        return None;
    }
    let proxy = Matcher::from_system().intercept(url)?;
    Some(("the system's settings", proxy.uri().to_string()))
}

/// To a proxy on another machine, these would mean that machine.
fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

//! Runs `gh`, within a deadline, and obeys GitHub's requests to wait.

use std::{
    borrow::Cow,
    env, io,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use memchr::memmem;
use serde_json::Value;

use crate::{
    domain::publication::Repo,
    error::{Code, Error, Result},
    json::{items, string},
    os::{
        capture::{Captured, capture},
        child::Exit,
        search,
    },
    text,
    workspace::Repository,
};

pub struct Gh {
    dir: PathBuf,
    deadline: Instant,
    prefers_origin: bool,
}

/// Whether the user has told gh which repository the project belongs to.
pub fn is_chosen(checkout: &Repository) -> Result<bool> {
    Ok(env::var_os("GH_REPO").is_some_and(|name| !name.is_empty())
        || checkout.has_default_for_gh()?)
}

pub struct Response {
    pub status: u16,
    request: String,
    headers: String,
    /// A diff has the bytes of its files, which need not be UTF-8.
    body: Vec<u8>,
}

impl Gh {
    pub fn new(dir: &Path, deadline: Instant) -> Self {
        // Only finding the repository needs the directory, which may have moved since.
        let dir = if dir.is_dir() { dir } else { Path::new("/") };
        Self { dir: dir.into(), deadline, prefers_origin: false }
    }

    fn run(&self, args: &[&str], input: &[u8]) -> Result<Captured> {
        let mut command = Command::new(search::executable("gh").unwrap_or("gh".into()));
        command
            .args(args)
            .current_dir(&self.dir)
            .env_remove("GH_FORCE_TTY")
            .env_remove("CLICOLOR_FORCE")
            .env_remove("GH_DEBUG");
        command.envs([
            ("GH_PROMPT_DISABLED", "1"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("NO_COLOR", "1"),
        ]);
        if self.prefers_origin {
            // What `gh repo set-default` would write, for this one command.
            let others = env::var("GIT_CONFIG_PARAMETERS").map(|it| it + " ").unwrap_or_default();
            command.env("GIT_CONFIG_PARAMETERS", others + "'remote.origin.gh-resolved=base'");
        }
        let timeout =
            self.deadline.saturating_duration_since(Instant::now()).min(Duration::from_secs(60));
        capture(command, input, timeout, None).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                Code::Unavailable.error("gh was not found", "Install the GitHub CLI.")
            }
            _ => failure(&error.to_string()),
        })
    }

    /// The repository that gh takes the directory to belong to.
    pub fn repository(&self) -> Result<Repo> {
        // Unlike `gh api`, this takes the host from the remote too.
        let output = self.run(&["browse", "--no-browser"], &[])?;
        let url = String::from_utf8_lossy(&output.stdout);
        let (repo, _) = Repo::from_url(url.trim()).ok_or_else(|| failure(&output.stderr))?;
        Ok(repo)
    }

    /// That of `origin`, unless the user has chosen another in gh. Left to itself, gh prefers a
    /// remote named `upstream`, which is someone else's.
    pub fn own_repository(&self) -> Result<Repo> {
        let checkout =
            Repository::around(&self.dir, "Publish from a clone of a GitHub repository.")?;
        if is_chosen(&checkout)? {
            return self.repository();
        }
        let found = Self { prefers_origin: true, dir: self.dir.clone(), ..*self }.repository()?;
        if checkout.is_origin(&found)? {
            return Ok(found);
        }
        Err(Code::Unavailable.error(
            format!("gh finds only {}, which is not the remote `origin`", found.name),
            "Choose a repository with `gh repo set-default`.",
        ))
    }

    /// `path` is relative to the repository. Bodies go on stdin, never into an argument.
    pub fn api(
        &self,
        repo: &Repo,
        method: &str,
        path: &str,
        body: Option<Value>,
        accept: Option<&str>,
    ) -> Result<Response> {
        let mut path = format!("repos/{}/{path}", repo.name).trim_end_matches('/').to_owned();
        let accept = format!("Accept: {}", accept.unwrap_or("application/vnd.github+json"));
        let input = body.map(|body| body.to_string());
        let mut has_moved = false;
        loop {
            let mut args = vec!["api", "--include", "--hostname", &repo.host, "--method", method];
            args.extend(["--header", &accept, &path]);
            if input.is_some() {
                args.extend(["--input", "-"]);
            }
            let output = self.run(&args, input.as_deref().unwrap_or_default().as_bytes())?;
            let response = Response::parse(format!("{method} {path}"), &output.stdout)
                .ok_or_else(|| failure(&output.stderr))?;
            // The status is printed before the body, which may then be cut off or held back.
            if response.status < 300 && output.exit != Exit::Code(0) {
                return Err(failure(&output.stderr));
            }
            if !has_moved && let Some(new_path) = response.new_path() {
                (path, has_moved) = (new_path, true);
                continue;
            }
            match response.requested_delay() {
                None => return Ok(response),
                Some(delay) if Instant::now() + delay < self.deadline => thread::sleep(delay),
                Some(delay) => {
                    let message =
                        format!("GitHub's rate limit asks for a wait of {} s", delay.as_secs());
                    return Err(Code::Unavailable.error(message, "Try again later."));
                }
            }
        }
    }
}

fn failure(cause: &str) -> Error {
    Code::Unavailable.error(
        format!("gh failed: {}", text::one_line(cause, 500)),
        "Check the network, `gh auth status` and the repository's remote.",
    )
}

impl Response {
    fn parse(request: String, output: &[u8]) -> Option<Self> {
        const BLANK_LINE: &[u8] = b"\r\n\r\n";
        let end = memmem::find(output, BLANK_LINE)?;
        let headers = String::from_utf8_lossy(&output[..end]);
        let body = &output[end + BLANK_LINE.len()..];
        let status = headers.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()?;
        Some(Self { status, request, headers: headers.into(), body: body.into() })
    }

    fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    /// Where a renamed repository now is. gh follows that only if it has no body to send again.
    fn new_path(&self) -> Option<String> {
        if !matches!(self.status, 307 | 308) {
            return None;
        }
        // Only the path, so that the token stays with its host.
        let (_, rest) = self.header("location")?.split_once("/repositories/")?;
        Some(format!("repositories/{rest}"))
    }

    fn requested_delay(&self) -> Option<Duration> {
        if !matches!(self.status, 403 | 429) {
            return None;
        }
        let number = |name: &str| self.header(name)?.parse::<u32>().ok().map(i64::from);
        let is_spent = number("x-ratelimit-remaining") == Some(0);
        let reset = if is_spent { number("x-ratelimit-reset") } else { None };
        let until_reset = reset.map(|reset| reset - Timestamp::now().as_second() + 1);
        let seconds = match number("retry-after").or(until_reset) {
            Some(seconds) => seconds.max(1),
            None if self.status == 429 || self.text().contains("rate limit") => 60,
            None => return None,
        };
        Some(Duration::from_secs(seconds.unsigned_abs()))
    }

    /// Followed by hand, because `--paginate` differs between versions of gh.
    pub fn next_query(&self) -> Option<String> {
        let next = self.header("link")?.split(',').find(|link| link.contains("rel=\"next\""))?;
        let (_, rest) = next.split_once('?')?;
        let (query, _) = rest.split_once('>')?;
        Some(query.into())
    }

    fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The body of a success, or else what GitHub says is wrong.
    pub fn bytes(&self) -> Result<&[u8]> {
        if self.status < 300 {
            return Ok(&self.body);
        }
        let reply: Value = serde_json::from_str(&self.text()).unwrap_or_default();
        // For a 422, only the details say what is wrong.
        let details = items(&reply["errors"]).map(|error| string(&error["message"]));
        let reasons: Vec<&str> = [string(&reply["message"])].into_iter().chain(details).collect();
        let reason = text::one_line(reasons.join(" ").trim_end_matches('.'), 300);
        let message = format!("GitHub answered {} to {}: {reason}", self.status, self.request);
        Err(match self.status {
            410 if self.request.ends_with("/issues") => Code::NotFound.error(
                message,
                "Turn on the repository's issues, or choose another with `gh repo set-default`.",
            ),
            404 | 410 => Code::NotFound.error(
                message,
                "Check the number, and that your gh account can see the repository.",
            ),
            _ => Code::Unavailable.error(message, "Check `gh auth status`, then try again."),
        })
    }

    pub fn json(&self) -> Result<Value> {
        let text = String::from_utf8_lossy(self.bytes()?);
        if self.status == 204 {
            return Ok(Value::Null);
        }
        serde_json::from_str(&text).map_err(|error| {
            let message = format!("GitHub's answer to {} is not JSON: {error}", self.request);
            Code::Unavailable.error(message, "Try again. If it lasts, update gh.")
        })
    }
}

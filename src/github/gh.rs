//! Runs `gh`, within a deadline, and obeys GitHub's requests to wait.

use std::{
    io,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::{
    domain::publication::Repo,
    error::{Code, Error, Result},
    json::{items, string},
    os::{
        capture::{Captured, capture},
        search,
    },
    text,
};

pub struct Gh {
    dir: PathBuf,
    deadline: Instant,
}

pub struct Response {
    pub status: u16,
    request: String,
    headers: String,
    body: String,
}

impl Gh {
    pub fn new(dir: &Path, deadline: Instant) -> Self {
        // Only finding the repository needs the directory, which may have moved since.
        let dir = if dir.is_dir() { dir } else { Path::new("/") };
        Self { dir: dir.into(), deadline }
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
        let timeout =
            self.deadline.saturating_duration_since(Instant::now()).min(Duration::from_secs(60));
        capture(command, input, timeout, None).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                Code::Unavailable.error("gh was not found", "Install the GitHub CLI.")
            }
            _ => failure(&error.to_string()),
        })
    }

    pub fn repository(&self) -> Result<Repo> {
        // Unlike `gh api`, this takes the host from the remote too.
        let output = self.run(&["browse", "--no-browser"], &[])?;
        let url = String::from_utf8_lossy(&output.stdout);
        let (repo, _) = Repo::from_url(url.trim()).ok_or_else(|| failure(&output.stderr))?;
        Ok(repo)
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
        let path = format!("repos/{}/{path}", repo.name).trim_end_matches('/').to_owned();
        let accept = format!("Accept: {}", accept.unwrap_or("application/vnd.github+json"));
        let mut args = vec![
            "api",
            "--include",
            "--hostname",
            &repo.host,
            "--method",
            method,
            "--header",
            &accept,
            &path,
        ];
        if body.is_some() {
            args.extend(["--input", "-"]);
        }
        let input = body.map(|body| body.to_string()).unwrap_or_default();
        loop {
            let output = self.run(&args, input.as_bytes())?;
            let response = Response::parse(format!("{method} {path}"), &output.stdout)
                .ok_or_else(|| failure(&output.stderr))?;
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
        let output = String::from_utf8_lossy(output);
        let (headers, body) = output.split_once("\r\n\r\n")?;
        let status = headers.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()?;
        Some(Self { status, request, headers: headers.into(), body: body.into() })
    }

    fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    fn requested_delay(&self) -> Option<Duration> {
        if !matches!(self.status, 403 | 429) {
            return None;
        }
        let retry_after = self.header("retry-after").and_then(|value| value.parse::<u32>().ok());
        let seconds = match retry_after {
            Some(seconds) => seconds.max(1),
            None if self.status == 429 || self.body.contains("rate limit") => 60,
            None => return None,
        };
        Some(Duration::from_secs(seconds.into()))
    }

    /// Followed by hand, because `--paginate` differs between versions of gh.
    pub fn next_query(&self) -> Option<String> {
        let next = self.header("link")?.split(',').find(|link| link.contains("rel=\"next\""))?;
        let (_, rest) = next.split_once('?')?;
        let (query, _) = rest.split_once('>')?;
        Some(query.into())
    }

    pub fn text(&self) -> Result<String> {
        if self.status < 300 {
            return Ok(self.body.clone());
        }
        let reply: Value = serde_json::from_str(&self.body).unwrap_or_default();
        // For a 422, only the details say what is wrong.
        let details = items(&reply["errors"]).map(|error| string(&error["message"]));
        let reasons: Vec<&str> = [string(&reply["message"])].into_iter().chain(details).collect();
        let reason = text::one_line(&reasons.join(" "), 300);
        let message = format!("GitHub answered {} to {}: {reason}", self.status, self.request);
        Err(match self.status {
            404 | 410 => Code::NotFound.error(
                message,
                "Check the number, and that your gh account can see the repository.",
            ),
            _ => Code::Unavailable.error(message, "Check `gh auth status`, then try again."),
        })
    }

    pub fn json(&self) -> Result<Value> {
        self.text().map(|text| serde_json::from_str(&text).unwrap_or_default())
    }
}

//! Our entry in a host's configuration file. All else in the file stays as it is.

mod entry;
mod json;
mod toml;

use std::{env, path::PathBuf};

use directories::BaseDirs;
pub use entry::{Entry, shell_path};

use crate::{
    config,
    error::{Error, IoContext, Result},
    os, text,
};

const NAME: &str = "workbuddy";
const ROOTS: &str = "WB_ALLOWED_ROOTS";
const STATE_DIR: &str = "WB_STATE_DIR";
const PATH: &str = "WB_PATH";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Host {
    Codex,
    Claude,
    Cursor,
    Vscode,
}

impl Host {
    pub fn path(self) -> Result<PathBuf> {
        let dirs = BaseDirs::new()
            .ok_or_else(|| Error::invalid("there is no home directory", "Set HOME."))?;
        let moved = |name: &str| env::var_os(name).filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let path = match self {
            Self::Codex => {
                moved("CODEX_HOME").unwrap_or(dirs.home_dir().join(".codex")).join("config.toml")
            }
            Self::Claude => {
                moved("CLAUDE_CONFIG_DIR").unwrap_or(dirs.home_dir().into()).join(".claude.json")
            }
            Self::Cursor => dirs.home_dir().join(".cursor/mcp.json"),
            Self::Vscode => dirs.config_dir().join("Code/User/mcp.json"),
        };
        // A link into someone's dotfiles stays a link.
        Ok(path.canonicalize().unwrap_or(path))
    }

    fn section(self) -> &'static str {
        if self == Self::Vscode { "servers" } else { "mcpServers" }
    }

    fn read(self) -> Result<String> {
        let path = self.path()?;
        if path.exists() { text::file::read(&path, 256 << 20) } else { Ok(String::new()) }
    }

    /// Fails if there is a file, but the host could not find its servers in it.
    pub fn require_readable(self) -> Result<()> {
        let (path, content) = (self.path()?, self.read()?);
        let checked = match self {
            Self::Codex => toml::check(&content),
            Self::Claude => json::check(&content, self.section(), json::Dialect::Plain),
            Self::Cursor | Self::Vscode => {
                json::check(&content, self.section(), json::Dialect::WithComments)
            }
        };
        checked.map_err(|problem| {
            Error::invalid(
                format!("{}: {problem}", path.display()),
                format!("Fix that, so that {self} can find its servers there."),
            )
        })
    }

    pub fn is_approved(self) -> bool {
        self == Self::Codex && self.read().is_ok_and(|content| toml::is_approved(&content))
    }

    pub fn current_roots(self) -> Option<Vec<String>> {
        self.list(ROOTS)
    }

    /// The folders that were on the PATH of the shell that installed us.
    pub fn recorded_path(self) -> Option<Vec<PathBuf>> {
        Some(self.list(PATH)?.iter().map(|dir| config::expand(dir)).collect())
    }

    /// The program that our entry starts.
    pub fn command(self) -> Option<String> {
        let content = self.read().ok()?;
        if self == Self::Codex {
            toml::command(&content)
        } else {
            json::command(&content, self.section())
        }
    }

    /// As our entry sets it.
    pub fn variable(self, name: &str) -> Option<String> {
        let content = self.read().ok()?;
        if self == Self::Codex {
            toml::variable(&content, name)
        } else {
            json::variable(&content, self.section(), name)
        }
    }

    fn list(self, variable: &str) -> Option<Vec<String>> {
        let value = self.variable(variable)?;
        match serde_json::from_str(&value) {
            Ok(list) => Some(list),
            Err(_) => Some(value.split(':').map(String::from).collect()),
        }
    }

    /// `content` with our entry set, or without it. The error says what is wrong with the content.
    pub fn edit(self, content: &str, entry: Option<&Entry>) -> Result<String, String> {
        if self == Self::Codex {
            toml::edit(content, entry)
        } else {
            json::edit(content, self.section(), entry)
        }
    }

    /// Sets our entry in the file, or takes it out. True if that changed the file.
    pub fn update(self, entry: Option<&Entry>) -> Result<bool> {
        let path = self.path()?;
        let before = self.read()?;
        let mut after = self.edit(&before.replace("\r\n", "\n"), entry).map_err(|problem| {
            Error::invalid(
                format!("{}: {problem}", path.display()),
                "It was left as it is. Fix it, or paste in what --print shows.",
            )
        })?;
        if before.contains("\r\n") {
            after = after.replace('\n', "\r\n");
        }
        let changed = after != before;
        if changed {
            os::file::replace(&path, after.as_bytes()).cannot("write", &path)?;
        }
        Ok(changed)
    }
}

//! The text of a file that is worth a model's reading.

use std::{borrow::Cow, fs, path::Path, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::mentions::last_part;
use crate::{json::items, text};

const LARGEST_TEXT: u64 = 1 << 20;
/// For notebooks and lock files, of which little is sent.
const LARGEST_GENERATED: u64 = 64 << 20;
pub(super) const TOO_LARGE: &str = "over 1 MiB";

const CODE_EXTENSIONS: &[&str] = &[
    "py", "pyi", "pyx", "ipynb", "go", "rs", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "java",
    "c", "h", "cc", "cpp", "cxx", "hpp", "cs", "kt", "swift", "rb", "php", "scala", "vue",
    "svelte", "sh", "sql", "lua", "dart", "m", "mm", "zig", "ex", "erl", "hs", "ml", "clj", "jl",
    "r", "R", "pl", "cu", "sol", "ets",
];
const LOCK_FILES: &[&str] = &[
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "packages.lock.json",
    "go.sum",
    "go.work.sum",
    "Package.resolved",
    "conda-lock.yml",
    "pylock.toml",
    ".terraform.lock.hcl",
];

pub(super) fn is_code(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| CODE_EXTENSIONS.contains(&extension))
}

/// Its name says which package manager the project uses, and its text says nothing more.
pub fn is_lock_file(path: &str) -> bool {
    let name = last_part(path);
    LOCK_FILES.contains(&name)
        || [".lock", ".lockb", ".lockfile"].iter().any(|end| name.ends_with(end))
}

pub fn is_notebook(path: &str) -> bool {
    path.ends_with(".ipynb")
}

pub(super) fn is_too_large(path: &str, size: u64) -> bool {
    size > if is_notebook(path) || is_lock_file(path) { LARGEST_GENERATED } else { LARGEST_TEXT }
}

/// The text of the file at `path` in `dir`, or why it has none. Keys are not masked yet.
pub(super) fn text(dir: &Path, path: &str) -> Result<String, &'static str> {
    let bytes = fs::read(dir.join(path)).map_err(|_| "unreadable")?;
    if text::file::is_binary(&bytes) {
        return Err("binary");
    }
    let mut content = text::file::decode(&bytes).into_owned();
    if is_notebook(path) {
        content = cells(&content).ok_or("not a valid notebook")?;
    }
    let lines = memchr::memchr_iter(b'\n', content.as_bytes()).count() + 1;
    if content.len() as u64 > LARGEST_TEXT {
        Err(TOO_LARGE)
    } else if content.len() > 10_000 && content.len() / lines > 2000 {
        Err("minified")
    } else {
        Ok(content)
    }
}

/// A notebook's cells without their outputs, in the `# %%` form that editors use.
fn cells(notebook: &str) -> Option<String> {
    let notebook: Value = serde_json::from_str(&without_nan(notebook)).ok()?;
    // Before version 4 they were on a worksheet, and code was called input.
    let cells = notebook.get("cells").or(notebook["worksheets"][0].get("cells"))?;
    let mut text = String::new();
    for cell in items(cells) {
        let source = cell.get("source").unwrap_or(&cell["input"]);
        let source: String =
            source.as_str().into_iter().chain(items(source).filter_map(Value::as_str)).collect();
        let is_code = cell["cell_type"] == "code";
        text.push_str(if is_code { "# %%\n" } else { "# %% [markdown]\n" });
        for line in source.lines() {
            text.extend([if is_code { "" } else { "# " }, &without_base64(line), "\n"]);
        }
        text.push('\n');
    }
    Some(text)
}

/// Python writes `NaN` and `Infinity` into a plot's data, though JSON has neither.
fn without_nan(json: &str) -> String {
    static STRING_OR_NAN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("the pattern is valid")
    });
    let (mut valid, mut done) = (String::new(), 0);
    for found in STRING_OR_NAN.find_iter(json) {
        if !found.as_str().starts_with('"') {
            valid.extend([&json[done..found.start()], "null"]);
            done = found.end();
        }
    }
    valid + &json[done..]
}

/// Images are pasted into cells too, and fill a notebook's diff.
pub fn without_base64(line: &str) -> Cow<'_, str> {
    static DATA: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{200,}=*").expect("the pattern is valid"));
    DATA.replace_all(line, "[data]")
}

//! The script, the styles and the icon, which are inside the binary.

use std::sync::LazyLock;

use crate::text;

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!($name))),*] };
}

const FILES: &[(&str, &str)] = files![
    "script/comments.js",
    "script/diff.js",
    "script/dom.js",
    "script/drafts.js",
    "script/forms.js",
    "script/keys.js",
    "script/lines.js",
    "script/live.js",
    "script/main.js",
    "script/morph.js",
    "script/place.js",
    "script/preferences.js",
    "script/requests.js",
    "script/review.js",
    "script/storage.js",
    "style/base.css",
    "style/layout.css",
    "style/task.css",
    "style/diff.css",
    "style/plan.css",
    "icon.svg",
];

/// It is named after their content, so a browser may keep them for ever.
pub static FOLDER: LazyLock<String> = LazyLock::new(|| {
    let all: String = FILES.iter().map(|(_, content)| *content).collect();
    format!("/assets/{:.12}/", text::digest(all))
});

pub fn address(name: &str) -> String {
    format!("{}{name}", *FOLDER)
}

/// The addresses of those whose names end so, in order.
pub fn all(ending: &str) -> impl Iterator<Item = String> {
    FILES.iter().filter(move |(name, _)| name.ends_with(ending)).map(|(name, _)| address(name))
}

/// Its media type and its content.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = path.strip_prefix(&*FOLDER)?;
    let (name, content) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let kind = match name.rsplit_once('.')?.1 {
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Some((kind, content))
}

//! The script, the styles and the icon, which are inside the binary.

use std::sync::LazyLock;

use crate::text;

macro_rules! scripts {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("script/", $name)))),*] };
}

const SCRIPTS: &[(&str, &str)] = scripts![
    "changes.js",
    "comments.js",
    "diff.js",
    "dom.js",
    "drafts.js",
    "forms.js",
    "keys.js",
    "lines.js",
    "live.js",
    "loading.js",
    "main.js",
    "morph.js",
    "place.js",
    "preferences.js",
    "requests.js",
    "review.js",
    "storage.js",
];

const STYLE: &str = concat!(
    include_str!("style/base.css"),
    include_str!("style/layout.css"),
    include_str!("style/task.css"),
    include_str!("style/diff.css"),
    include_str!("style/plan.css"),
);

fn files() -> impl Iterator<Item = (&'static str, &'static str)> {
    [("style.css", STYLE), ("icon.svg", include_str!("icon.svg"))]
        .into_iter()
        .chain(SCRIPTS.iter().copied())
}

/// It is named after their content, so a browser may keep them for ever.
pub static FOLDER: LazyLock<String> = LazyLock::new(|| {
    let all: String = files().map(|(_, content)| content).collect();
    format!("/assets/{:.12}/", text::digest(all))
});

pub fn address(name: &str) -> String {
    format!("{}{name}", *FOLDER)
}

/// Its media type and its content.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = path.strip_prefix(&*FOLDER)?;
    let (name, content) = files().find(|(name, _)| *name == wanted)?;
    let kind = match name.rsplit_once('.')?.1 {
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Some((kind, content))
}

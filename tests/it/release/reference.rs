//! The manual's reference of the tools.

use std::{env, path::Path};

use super::*;

/// `UPDATE_DOCS=1 cargo test --test it reference` rewrites the page.
#[test]
fn the_tool_reference_equals_the_schemas() {
    const MARK: &str = "<!-- The rest of this page is generated from the schemas. -->\n";
    let mut reference = String::new();
    for tool in tools()["tools"].as_array().unwrap() {
        reference += &format!(
            "\n### {}\n\n{}\n\n| Argument | Type | Notes |\n|---|---|---|\n",
            text(&tool["name"]),
            text(&tool["description"])
        );
        for (name, schema) in tool["inputSchema"]["properties"].as_object().unwrap() {
            let required = tool["inputSchema"]["required"]
                .as_array()
                .is_some_and(|names| names.contains(&json!(name)));
            let choices = schema["enum"].as_array().map(|choices| {
                choices
                    .iter()
                    .map(|choice| format!("`{}`", text(choice)))
                    .collect::<Vec<_>>()
                    .join(" ")
            });
            let kind = choices.unwrap_or(text(&schema["type"]).replace("array", "strings"))
                + if required { ", required" } else { "" };
            reference += &format!(
                "| `{name}` | {kind} | {} |\n",
                schema["description"].as_str().unwrap_or_default()
            );
        }
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/tools.md");
    let page = fs::read_to_string(&path).unwrap();
    let (prose, documented) = page.split_once(MARK).unwrap();
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, format!("{prose}{MARK}{reference}")).unwrap();
    }
    assert!(documented == reference, "docs/tools.md is out of date; see this test's comment");
}

//! Errors for a person. The service words its hints for a host, in tools and arguments.

use super::term::{self, BAD, NOTED, PLAIN};
use crate::error::Error;

/// What a host is told, and what a person would type. Longer phrases come first.
const COMMANDS: &[(&str, &str)] = &[
    (
        "workbuddy_review with verdict `request_changes` and feedback",
        "`review ID request-changes -e EVIDENCE -f FEEDBACK`",
    ),
    ("List the tasks with workbuddy_status", "See `list`"),
    ("Use the `issue_number` that create_workplan returned", "See `plan list`"),
    ("workbuddy_inspect (view `log`)", "`logs --raw`"),
    ("get_workplan and wait_seconds", "`plan show`"),
    ("workbuddy_status", "`logs -f`"),
    ("workbuddy_review", "`review`"),
    ("workbuddy_continue", "`continue`"),
    ("workbuddy_cancel", "`cancel`"),
    ("get_workplan", "`plan show`"),
    ("revise_workplan", "`plan revise`"),
    ("`queue: true`", "--queue"),
    ("`isolation`", "--worktree"),
    ("`timeoutSeconds`", "--timeout"),
    ("`maxTurns`", "--max-turns"),
    ("`freshSession`", "--fresh-session"),
    ("`override`", "--override"),
    ("`feedback`", "--feedback"),
    ("`task_id`", "--task"),
    ("another `model`", "another --model"),
];

pub fn for_a_person(text: &str) -> String {
    COMMANDS.iter().fold(text.to_owned(), |text, (tool, command)| text.replace(tool, command))
}

pub fn report(error: &Error) {
    for (label, style, text) in [("error:", BAD, &error.message), ("hint:", NOTED, &error.hint)] {
        term::labelled(label, style, PLAIN, &for_a_person(text), 7)
            .iter()
            .for_each(|line| term::note(line));
    }
}

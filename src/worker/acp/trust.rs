//! The folders that the user of Gemini CLI or Qwen Code trusts, whose settings it then reads.
//!
//! A worktree is never among them, so we pass on the trust of its checkout.

use std::path::Path;

use serde_json::Value;

use crate::worker::{ProjectFolders, project::json_or_null};

/// By the user's `trustedFolders.json`, in which the longest rule that covers a folder counts.
pub fn is_checkout_trusted(project: &ProjectFolders, rules: &Path) -> bool {
    let (Some(dir), rules) = (project.checkout.first(), json_or_null(rules)) else { return false };
    let covers = |&(path, level): &(&String, &Value)| {
        let root = Path::new(path).ancestors().nth(usize::from(level == "TRUST_PARENT"));
        root.and_then(|root| root.canonicalize().ok()).is_some_and(|root| dir.starts_with(root))
    };
    let rule = rules.as_object().into_iter().flatten().filter(covers).max_by_key(|it| it.0.len());
    rule.is_some_and(|(_, level)| level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}

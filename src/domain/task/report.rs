//! How a task stands, and what it warns of.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        evidence::{Evidence, LISTED, some_of},
        history::Usage,
        limit::Limit,
        placement::OnRunner,
        stored_enum,
    },
    id::JobId,
};

/// The worker's conversation, which outlives any one task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Session {
    pub id: Option<String>,
    /// The worker has announced it, so there is something to resume.
    pub started: bool,
    /// All that the session has used so far, since some workers report only running totals.
    pub usage: Usage,
    /// On a runner: where the worker keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<JobId>,
}

/// How things stand now, as the supervisor last saw them. What came before is in the `History`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub session: Session,
    pub reported_model: Option<String>,
    /// The start of the final answer. The whole of it is a file.
    pub result: Option<String>,
    pub latest_calls: Vec<ToolCall>,
    pub tool_calls: u64,
    pub last_event_at: Option<Timestamp>,
    /// Set from a refused request until the model next answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    pub warnings: Vec<Warning>,
    pub evidence: Evidence,
    /// The worktree has been made and set up.
    pub worktree_ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<OnRunner>,
}

impl Report {
    /// Keeps one warning of each kind: the latest.
    pub fn warn(&mut self, kind: WarningKind, message: impl Into<String>) {
        self.withdraw(kind);
        self.warnings.push(Warning { kind, message: message.into() });
    }

    pub fn withdraw(&mut self, kind: WarningKind) {
        self.warnings.retain(|warning| warning.kind != kind);
    }

    pub fn warning(&self, kind: WarningKind) -> Option<&Warning> {
        self.warnings.iter().find(|warning| warning.kind == kind)
    }

    pub fn has_warning(&self, kind: WarningKind) -> bool {
        self.warning(kind).is_some()
    }

    /// What was said of a worktree when it was made holds for every round in it.
    pub fn inherit_warnings(&mut self, earlier: &Self) {
        use WarningKind::*;
        let lasting = [SetupChangedFiles, NotCopied, ImportsRedirected, UsesCheckout];
        self.warnings.extend(
            earlier.warnings.iter().filter(|warning| lasting.contains(&warning.kind)).cloned(),
        );
    }

    /// For when the evidence has just been worked out from the files here.
    pub fn add_what_the_runner_saw(&mut self) {
        let Some(OnRunner { seen, .. }) = self.runner.clone() else { return };
        let protected = &mut self.evidence.protected_changes;
        for path in seen.protected_changes {
            if protected.len() < LISTED && !protected.contains(&path) {
                protected.push(path);
            }
        }
        for warning in seen.warnings {
            match self.warnings.iter_mut().find(|own| own.kind == warning.kind) {
                Some(own) if own.message.contains(&warning.message) => {}
                Some(own) => own.message += &format!(" On the runner: {}", warning.message),
                None => self.warnings.push(warning),
            }
        }
    }

    /// `cause` ends a sentence.
    pub fn note_lost_runner(&mut self, cause: &str) {
        let message = format!(
            "It was cut off because {}. The diff has the last files that came back. A further \
             round also gets any later ones, if they are still there.",
            cause.trim_end_matches('.')
        );
        self.warn(WarningKind::RunnerLost, message);
    }

    pub fn note_new_session(&mut self) {
        let why = self.warning(WarningKind::RunnerReplaced);
        let why = why.map_or("Its earlier place on the runner is gone.", |it| &it.message);
        let message = format!("{why} So the worker has a new session, with the whole brief.");
        self.warn(WarningKind::RunnerReplaced, message);
    }

    /// Whether the checks may pass because of something that no snapshot holds.
    pub fn has_unrecorded_work(&self) -> bool {
        let is_on_runner = self.runner.as_ref().is_some_and(|it| it.seen.has_ignored_work);
        is_on_runner
            || self.evidence.trees.as_ref().is_none_or(|trees| {
                !trees.ignored_work.is_empty() || !trees.changed_dependencies.is_empty()
            })
    }

    /// Rules out a revert of this round, and says why.
    pub fn forbid_revert(&mut self, reason: String) {
        let kind = WarningKind::SnapshotIncomplete;
        let mut message = format!("This round cannot be reverted, because {reason}.");
        if let Some(earlier) = self.warning(kind) {
            message = format!("{message} {}", earlier.message);
        }
        self.warn(kind, message);
        self.evidence.irreversible = Some(reason);
    }

    /// Only a person can tell whether the worker kept both sides of such a conflict.
    pub fn note_unmarked_conflicts(&mut self, paths: Vec<String>) {
        let noted = &mut self.evidence.unmarked_conflicts;
        noted.extend(paths);
        noted.sort();
        noted.dedup();
        let noted = noted.clone();
        let lead = "These conflicted with the branch and could not be merged by lines, so check \
                    that both sides were kept";
        self.warn_of(WarningKind::UnmarkedConflict, lead, &noted);
    }

    /// Adds a sentence on something that the worker cannot do.
    pub fn add_caveat(&mut self, caveat: &str) {
        match self.warnings.iter_mut().find(|warning| warning.kind == WarningKind::WorkerLimits) {
            Some(warning) if warning.message.contains(caveat) => {}
            Some(warning) => warning.message += &format!(" {caveat}"),
            None => self.warn(WarningKind::WorkerLimits, caveat),
        }
    }

    pub fn warn_of_denial(&mut self, tool: &str) {
        self.warn(
            WarningKind::ToolDenied,
            format!("The worker was not allowed to use {tool}, so it may have left work undone."),
        );
    }

    /// Warns of `items`, or withdraws the warning if there are none.
    pub fn warn_of(&mut self, kind: WarningKind, lead: &str, items: &[String]) {
        if items.is_empty() {
            self.withdraw(kind);
        } else {
            self.warn(kind, format!("{lead}: {}.", some_of(items)));
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub summary: String,
    /// Unknown while the tool runs.
    pub ok: Option<bool>,
}

stored_enum! {
    pub enum WarningKind {
        ToolDenied, LogTruncated, LeftoverProcesses, NoChanges, TestsChanged, WroteOutsideCwd,
        SnapshotIncomplete, ModelRetired, Unstructured, GithubUnavailable, LinkLeftOut,
        UnmarkedConflict, IgnoredFiles, RepositoryChanged, SetupChangedFiles, ChecksChangedFiles,
        CheckNotRunnable, PipeHidesFailure, NotCopied, DependenciesChanged, ImportsRedirected,
        UsesCheckout, StaleBuild, StaleDependencies, PrivateFiles, HeadMoved, WorkerLimits,
        MessageNotDelivered, NoLeads, ContextReduced, NotPublished, NotJudged, RunnerLost,
        RunnerReplaced, RunnerConflict, LeftOnRunner, CheckedOtherFiles,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: String,
}

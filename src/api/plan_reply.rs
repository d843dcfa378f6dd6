//! Plans and judgements as a host sees them.

use serde_json::{Value, json};

use super::{page, without_nulls};
use crate::{
    domain::{
        plan::{self, Call, Goal, Plan, Readiness, Revision},
        task::{Task, Warning, WarningKind},
    },
    error::{Error, Result},
    store::StateDir,
};

const PAGE_CHARACTERS: usize = 32_000;

/// One revision of a plan, among all the others.
pub struct Document {
    pub plan: Plan,
    pub revisions: Vec<Revision>,
    /// An index into `revisions`.
    pub shown: usize,
    /// Why the issue could not be checked for edits.
    pub stale: Option<Error>,
}

impl Document {
    pub fn revision(&self) -> &Revision {
        &self.revisions[self.shown]
    }

    fn number(&self) -> String {
        self.plan.label().trim_start_matches('#').into()
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let unpublished = self.plan.publication.problem.as_ref().map(|problem| {
            format!("It is kept here, but GitHub is not up to date: {problem} Then run `workbuddy-mcp plan publish {}`.", self.plan.id)
        });
        let stale = self
            .stale
            .as_ref()
            .map(|error| format!("This is our copy; edits on GitHub could not be read: {error}."));
        let github = unpublished
            .or(stale)
            .map(|message| Warning { kind: WarningKind::GithubUnavailable, message });
        self.revision().draft.warnings.iter().cloned().chain(github).collect()
    }

    /// The revision's text. If that is not a finished one, the first line says so.
    pub fn markdown(&self) -> String {
        let revision = self.revision();
        let mut notice = match revision.failure() {
            Some(failure) => format!(
                "FAILED: {}. {}",
                crate::text::one_line(&failure.message, 2000),
                failure.hint
            ),
            None if revision.readiness() == Readiness::Pending => {
                "PENDING: the model is still working. Ask again with wait_seconds 25.".into()
            }
            None => return revision.draft.markdown.clone(),
        };
        if let Some(earlier) = plan::current(&self.revisions[..self.shown]) {
            notice += &format!(
                "\n\nRevision {} still stands:\n\n{}",
                earlier.number, earlier.draft.markdown
            );
        }
        if !revision.draft.markdown.is_empty() {
            notice += &format!("\n\nThe unfinished answer:\n\n{}", revision.draft.markdown);
        }
        notice
    }

    /// `result` is the field that Yellhorn's clients read the text from.
    pub fn page(&self, cursor: Option<&str>) -> Result<Value> {
        let whole = self.markdown();
        let start = cursor.map_or(Some(0), |cursor| cursor.parse().ok());
        let (start, rest) = start
            .and_then(|start| Some((start, whole.get(start..)?)))
            .ok_or_else(page::bad_cursor)?;
        let end = rest.char_indices().nth(PAGE_CHARACTERS).map(|(end, _)| end);
        Ok(json!({
            "result": &rest[..end.unwrap_or(rest.len())],
            "status": self.revision().readiness(),
            "warnings": self.warnings(),
            "next_cursor": end.map(|end| (start + end).to_string()),
        }))
    }

    /// What a call that starts a job answers at once.
    pub fn receipt(&self) -> Value {
        let (Self { plan, .. }, revision) = (self, self.revision());
        let (number, url) = (self.number(), plan.url());
        let mut reply = match plan.parent {
            None => json!({"issue_url": url, "issue_number": number}),
            Some(_) => json!({
                "message": format!("{} Read it with get_workplan, issue_number {number}.", plan.description),
                "subissue_url": url,
                "subissue_number": number,
            }),
        };
        reply["plan_id"] = plan.id.to_string().into();
        reply["status"] = json!(revision.readiness());
        reply["revision"] = revision.number.into();
        reply["warnings"] = json!(self.warnings());
        reply
    }

    pub fn json(&self, tasks: &[Task], state: &StateDir) -> Value {
        let (Self { plan, .. }, revision) = (self, self.revision());
        let (draft, spec) = (&revision.draft, revision.spec.as_ref());
        let (workplan, judgement) = (draft.workplan.as_ref(), draft.judgement.as_ref());
        let mut usage = json!(Call::total(&draft.calls));
        usage["calls"] = json!(draft.calls);
        let prompts = revision
            .job
            .as_ref()
            .map(|job| state.job(job.id).prompts())
            .filter(|path| path.exists());
        let history = self.revisions.iter().map(|revision| {
            let instructions = match revision.spec.as_ref().map(|spec| &spec.goal) {
                Some(Goal::Revise { instructions }) => Some(instructions),
                _ => None,
            };
            without_nulls(json!({"revision": revision.number, "status": revision.readiness(), "instructions": instructions}))
        });
        json!({
            "plan_id": plan.id.to_string(),
            "issue_number": self.number(),
            "issue_url": plan.url(),
            "parent": plan.parent.map(|id| id.to_string()),
            "title": plan.title,
            "description": plan.description,
            "cwd": plan.cwd,
            "revision": revision.number,
            "status": revision.readiness(),
            "failure": revision.failure(),
            "structured": workplan.is_some() || judgement.is_some(),
            "summary": workplan.map(|plan| &plan.summary).or(judgement.map(|judgement| &judgement.summary)),
            "acceptance_criteria": workplan.map_or(&[][..], |plan| &plan.acceptance_criteria),
            "steps": workplan.map_or(&[][..], |plan| &plan.steps),
            "verdict": judgement.map(|judgement| judgement.verdict),
            "criteria": judgement.map(|judgement| &judgement.criteria),
            "recommendations": judgement.map(|judgement| &judgement.recommendations),
            "model": spec.map(|spec| &spec.model),
            "usage": usage,
            "context": draft.context,
            "prompt_path": prompts.map(|path| path.display().to_string()),
            "warnings": self.warnings(),
            "tasks": tasks.iter().map(|task| json!({
                "task_id": task.job.id,
                "step": task.spec.origin.as_ref().map(|origin| &origin.step),
                "status": task.job.status(),
                "verdict": task.verdict(),
            })).collect::<Value>(),
            "revisions": history.collect::<Value>(),
        })
    }
}

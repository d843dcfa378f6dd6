//! Gives a plan its issue, exactly once, and links a judgement's issue to its parent's.

use std::time::Duration;

use jiff::Timestamp;

use super::{Publisher, digest, thread::Thread};
use crate::{
    domain::{plan::Plan, publication::Issue},
    error::Result,
    github::{Issues, JUDGEMENT_LABEL, LABEL, body},
    id::PlanId,
};

/// How far our clock may be ahead of GitHub's.
const CLOCK_SKEW: Duration = Duration::from_secs(24 * 3600);

impl Publisher<'_> {
    /// The plan's issue: created if need be, and for a judgement linked to its parent's.
    pub(super) fn open_issue(&self, id: PlanId) -> Result<Issue> {
        let (plan, _) = self.read(id)?;
        let parent = plan.parent.map(|parent| self.parent_issue(parent)).transpose()?;
        let key = if plan.publication.key.is_empty() {
            uuid::Uuid::new_v4().to_string()
        } else {
            plan.publication.key.clone()
        };
        self.update(id, |publication| {
            publication.key = key.clone();
            publication.wanted = true;
        })?;
        let issue = match &plan.publication.issue {
            Some(issue) => issue.clone(),
            None => self.find_or_create(&plan, &key, parent.as_ref())?,
        };
        if let Some(parent) = &parent
            && !plan.publication.linked
        {
            self.link(&plan, &key, parent, &issue)?;
        }
        Ok(issue)
    }

    fn parent_issue(&self, parent: PlanId) -> Result<Issue> {
        let (plan, _) = self.read(parent)?;
        if let Some(issue) = plan.publication.issue {
            return Ok(issue);
        }
        self.push(parent)?;
        self.open_issue(parent)
    }

    /// An earlier attempt may have created the issue and lost the reply.
    fn find_or_create(&self, plan: &Plan, key: &str, parent: Option<&Issue>) -> Result<Issue> {
        let issues = match parent {
            Some(parent) => self.issues(plan, parent),
            None => Issues::of(&plan.cwd, !plan.publication.is_asked_for, self.deadline)?,
        };
        let earlier = match plan.publication.attempted_at {
            Some(attempted_at) => issues.find(&body::mark(key), attempted_at - CLOCK_SKEW)?,
            None => None,
        };
        self.update(plan.id, |publication| {
            publication.attempted_at.get_or_insert_with(Timestamp::now);
        })?;
        let opening = body::split(&plan.description)[0];
        let labels: &[&str] = if parent.is_some() { &[LABEL, JUDGEMENT_LABEL] } else { &[LABEL] };
        let issue = match earlier {
            Some(issue) => issue,
            None => issues.create(&plan.title, &body::write(opening, key, &[]), labels)?,
        };
        self.update(plan.id, |publication| {
            publication.issue = Some(issue.clone());
            publication.seen = Some(digest(opening));
        })?;
        Ok(issue)
    }

    /// As a sub-issue where GitHub allows it, and otherwise by a comment on the parent.
    fn link(&self, plan: &Plan, key: &str, parent: &Issue, issue: &Issue) -> Result<()> {
        let issues = self.issues(plan, parent);
        if !issues.add_sub_issue(parent.number, issue)? {
            let thread = Thread::read(&issues, parent.number, key)?;
            thread.note("link", &format!("Judged in #{}.", issue.number))?;
        }
        self.update(plan.id, |publication| publication.linked = true)
    }
}

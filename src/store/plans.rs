//! Queries on plans and on what planning jobs make.

use std::path::Path;

use rusqlite::{Row, params};

use super::{Columns, Db};
use crate::{
    domain::{
        plan::{Draft, Plan, PlanningSpec, Revision},
        publication::{Publication, Repo},
    },
    error::{Code, Result},
    id::{JobId, PlanId},
};

fn plan_from(row: &Row) -> Result<Plan> {
    Ok(Plan {
        id: PlanId(row.get("id")?),
        cwd: row.parsed("cwd")?,
        title: row.get("title")?,
        description: row.get("description")?,
        parent: row.get::<_, Option<u32>>("parent")?.map(PlanId),
        publication: row.json("publication")?,
    })
}

/// What a draft belongs to.
pub enum Owner {
    Plan(PlanId),
    /// A curation, under the key of the call that asked for it.
    Claim(String),
}

impl Db<'_> {
    pub fn insert_plan(
        &self,
        cwd: &Path,
        title: &str,
        description: &str,
        parent: Option<PlanId>,
    ) -> Result<PlanId> {
        self.execute(
            "INSERT INTO plans (cwd, title, description, parent) VALUES (?, ?, ?, ?)",
            params![cwd.to_string_lossy(), title, description, parent.map(|id| id.0)],
        )?;
        Ok(PlanId(self.0.last_insert_rowid() as u32))
    }

    pub fn retitle_plan(&self, id: PlanId, title: &str, description: &str) -> Result<()> {
        self.execute(
            "UPDATE plans SET title = ?, description = ? WHERE id = ?",
            params![title, description, id.0],
        )
        .map(drop)
    }

    pub fn plan(&self, id: PlanId) -> Result<Plan> {
        self.first("SELECT * FROM plans WHERE id = ?", [id.0], plan_from)?.ok_or_else(|| {
            Code::NotFound.error(
                format!("there is no plan {id}"),
                "Use the `issue_number` that create_workplan returned.",
            )
        })
    }

    /// Newest first.
    pub fn plans(&self, older_than: Option<PlanId>, limit: u32) -> Result<Vec<Plan>> {
        let sql = "SELECT * FROM plans WHERE id < ? ORDER BY id DESC LIMIT ?";
        self.all(sql, [older_than.map_or(u32::MAX, |id| id.0), limit], plan_from)
    }

    pub fn plans_published_as(&self, number: u32) -> Result<Vec<Plan>> {
        self.all(
            "SELECT * FROM plans WHERE publication ->> '$.issue.number' = ?",
            [number],
            plan_from,
        )
    }

    pub fn plan_published_in(&self, repo: &Repo, number: u32) -> Result<Option<PlanId>> {
        let is_there =
            |plan: &Plan| plan.publication.issue.as_ref().is_some_and(|issue| issue.repo == *repo);
        Ok(self.plans_published_as(number)?.into_iter().find(is_there).map(|plan| plan.id))
    }

    pub fn update_publication(
        &self,
        id: PlanId,
        change: impl FnOnce(&mut Publication),
    ) -> Result<()> {
        let mut publication = self.plan(id)?.publication;
        change(&mut publication);
        self.execute(
            "UPDATE plans SET publication = ? WHERE id = ?",
            params![serde_json::to_string(&publication)?, id.0],
        )
        .map(drop)
    }

    /// A plan's draft becomes its next revision.
    pub fn insert_draft(
        &self,
        owner: &Owner,
        job: Option<(JobId, &PlanningSpec)>,
        draft: &Draft,
    ) -> Result<()> {
        let (plan, claim) = match owner {
            Owner::Plan(id) => (Some(id.0), None),
            Owner::Claim(key) => (None, Some(key)),
        };
        let (job, spec) =
            job.map(|(id, spec)| (id.to_string(), serde_json::to_string(spec))).unzip();
        self.execute(
            "INSERT INTO drafts (plan, claim, job, request, draft, number)
             VALUES (?1, ?2, ?3, ?4, ?5, (SELECT count(*) + 1 FROM drafts WHERE plan = ?1))",
            params![plan, claim, job, spec.transpose()?, serde_json::to_string(draft)?],
        )
        .map(drop)
    }

    pub fn save_draft(&self, job: JobId, draft: &Draft) -> Result<()> {
        self.execute(
            "UPDATE drafts SET draft = ? WHERE job = ?",
            [serde_json::to_string(draft)?, job.to_string()],
        )
        .map(drop)
    }

    fn revision_from(&self, row: &Row) -> Result<Revision> {
        Ok(Revision {
            number: row.get("number")?,
            job: row.optional("job")?.map(|id| self.job(id)).transpose()?,
            spec: row.json("request")?,
            draft: row.json("draft")?,
        })
    }

    /// Oldest first.
    pub fn revisions(&self, plan: PlanId) -> Result<Vec<Revision>> {
        self.all("SELECT * FROM drafts WHERE plan = ? ORDER BY number", [plan.0], |row| {
            self.revision_from(row)
        })
    }

    /// The draft that a job is making, and the plan that it is for.
    pub fn draft_of(&self, job: JobId) -> Result<(Revision, Option<Plan>)> {
        let found = self.first("SELECT * FROM drafts WHERE job = ?", [job.to_string()], |row| {
            let plan = row.get::<_, Option<u32>>("plan")?.map(|id| self.plan(PlanId(id)));
            Ok((self.revision_from(row)?, plan.transpose()?))
        })?;
        found.ok_or_else(|| super::damaged(format!("job {job} has no draft")))
    }

    pub fn claimed_job(&self, key: &str) -> Result<Option<JobId>> {
        self.first("SELECT job FROM drafts WHERE claim = ?", [key], |row| row.parsed("job"))
    }

    pub fn release_claim(&self, job: JobId) -> Result<()> {
        self.execute("UPDATE drafts SET claim = NULL WHERE job = ?", [job.to_string()]).map(drop)
    }
}

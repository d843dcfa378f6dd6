//! Queries on plans and on what planning jobs make.

use std::path::Path;

use rusqlite::{Row, params};

use super::{
    Db,
    columns::{Listed, bad_row},
    compat,
};
use crate::{
    domain::{
        plan::{Call, Draft, Goal, Plan, PlanningSpec, Revision},
        publication::{Publication, Repo},
        workplan::Judgement,
    },
    error::{Code, Hint, Result},
    id::{CommitId, JobId, PlanId},
    store::columns::Columns,
};

fn plan_from(row: &Row) -> Result<Plan> {
    Ok(Plan {
        id: PlanId(row.value("id")?),
        cwd: row.parsed("cwd")?,
        title: row.value("title")?,
        description: row.value("description")?,
        parent: row.value::<Option<u32>>("parent")?.map(PlanId),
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
        self.first("SELECT * FROM plans WHERE id = ?", [id.0], plan_from)?
            .ok_or_else(|| Code::NotFound.error(format!("there is no plan {id}"), Hint::ListPlans))
    }

    /// The newest revision of each plan, newest plan first.
    pub fn plans(
        &self,
        older_than: Option<PlanId>,
        limit: u32,
    ) -> Result<Vec<Listed<(Plan, Revision), PlanId>>> {
        let sql = "SELECT * FROM plans JOIN drafts ON plan = id
                   WHERE id < ? AND number = (SELECT max(number) FROM drafts WHERE plan = id)
                   ORDER BY id DESC LIMIT ?";
        self.all(sql, [older_than.map_or(u32::MAX, |id| id.0), limit], |row| {
            let read = plan_from(row).and_then(|plan| Ok((plan, self.revision_from(row)?)));
            Listed::new(PlanId(row.value("id")?), read)
        })
    }

    /// The newest revision of each judgement of a plan, newest first.
    pub fn judgements(&self, plan: PlanId) -> Result<Vec<(Plan, Revision)>> {
        let sql = "SELECT * FROM plans JOIN drafts ON plan = id
                   WHERE parent = ? AND number = (SELECT max(number) FROM drafts WHERE plan = id)
                   ORDER BY seq DESC";
        self.all(sql, [plan.0], |row| Ok((plan_from(row)?, self.revision_from(row)?)))
    }

    /// The plan's latest judgement of this commit, if a model has given one.
    pub fn judgement_of_commit(
        &self,
        plan: PlanId,
        commit: &CommitId,
    ) -> Result<Option<Judgement>> {
        let sql = "SELECT * FROM plans JOIN drafts ON plan = id WHERE parent = ? ORDER BY seq DESC";
        let revisions = self.all(sql, [plan.0], |row| self.revision_from(row))?;
        Ok(revisions.into_iter().find_map(|revision| match revision.spec?.goal {
            Goal::Judge(change) if change.commit.as_ref() == Some(commit) => {
                revision.draft.judgement
            }
            _ => None,
        }))
    }

    pub fn plans_published_as(&self, number: u32) -> Result<Vec<Plan>> {
        let all = self.all("SELECT id, publication FROM plans", [], |row| {
            let issue = row
                .json::<Publication>("publication")
                .ok()
                .and_then(|publication| publication.issue);
            Ok((PlanId(row.value("id")?), issue.map(|issue| issue.number)))
        })?;
        let matching = all.into_iter().filter(|(_, issue)| *issue == Some(number));
        matching.map(|(id, _)| self.plan(id)).collect()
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
        let (job, spec) = job.map(|(id, spec)| (id, serde_json::to_string(spec))).unzip();
        self.execute(
            "INSERT INTO drafts (plan, claim, job, request, draft, number)
             VALUES (?1, ?2, ?3, ?4, ?5, (SELECT count(*) + 1 FROM drafts WHERE plan = ?1))",
            params![
                plan,
                claim,
                job,
                spec.transpose()?,
                compat::with_warnings_json(draft)?.to_string()
            ],
        )
        .map(drop)
    }

    /// Replaces the draft, and adds to the ledger what its calls to `model` have used since.
    pub fn save_draft(&self, job: JobId, model: &str, draft: &Draft) -> Result<()> {
        if !draft.calls.is_empty() {
            self.append_usage(job, model, Call::total(&draft.calls).usage())?;
        }
        let json = compat::with_warnings_json(draft)?.to_string();
        self.execute("UPDATE drafts SET draft = ? WHERE job = ?", params![json, job]).map(drop)
    }

    fn revision_from(&self, row: &Row) -> Result<Revision> {
        Ok(Revision {
            number: row.value("number")?,
            job: row.optional("job")?.map(|id| self.job(id)).transpose()?,
            spec: row.json("request").unwrap_or(None),
            draft: compat::read_with_warnings(row, "draft")?,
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
        let found = self.first("SELECT * FROM drafts WHERE job = ?", [job], |row| {
            let plan = row.value::<Option<u32>>("plan")?.map(|id| self.plan(PlanId(id)));
            Ok((self.revision_from(row)?, plan.transpose()?))
        })?;
        found.ok_or_else(|| bad_row(format!("job {job} has no draft")))
    }

    pub fn claimed_job(&self, key: &str) -> Result<Option<JobId>> {
        self.first("SELECT job FROM drafts WHERE claim = ?", [key], |row| row.parsed("job"))
    }

    pub fn release_claim(&self, job: JobId) -> Result<()> {
        self.execute("UPDATE drafts SET claim = NULL WHERE job = ?", [job]).map(drop)
    }
}

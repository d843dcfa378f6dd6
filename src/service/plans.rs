//! Creating, reading and revising plans.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::Value;

use super::{Observer, Service};
use crate::{
    api::{
        plan_reply::Document,
        plans::{Create, Get, ModelOptions, Revise},
    },
    domain::{
        job::Kind,
        plan::{Draft, Goal, Mode, Order, Plan, PlanId, Readiness},
        task::{Warning, WarningKind},
    },
    error::{Code, Error, Result},
    llm::Planner,
    planning::render,
    store::{Db, Owner},
    supervisor::launch::{self, Launch},
    text, worker,
};

/// A planning job that has been checked and is ready to be recorded.
pub(super) struct Commission {
    pub order: Order,
    pub draft: Draft,
}

impl Commission {
    pub fn record(&self, db: &Db, launch: &Launch, owner: &Owner) -> Result<()> {
        if let Owner::Plan(id) = owner
            && db.revisions(*id)?.iter().any(|revision| revision.readiness() == Readiness::Pending)
        {
            return Err(Code::Conflict.error(
                format!("{id} is still being written"),
                "Wait for it with get_workplan and wait_seconds, then ask again.",
            ));
        }
        launch::enqueue(db, &launch.job(Kind::Planning, None), false)?;
        db.insert_draft(owner, Some((launch.id, &self.order)), &self.draft)
    }
}

impl Service {
    pub(super) fn commission(
        &self,
        cwd: PathBuf,
        options: &ModelOptions,
        goal: Goal,
    ) -> Result<Commission> {
        let planner = Planner::choose(options.model, &self.settings)?;
        if let Planner::Worker(_) = planner {
            worker::default().locate(&self.settings)?;
        }
        let retirement = planner
            .retirement_warning()
            .map(|message| Warning { kind: WarningKind::ModelRetired, message });
        let order = Order {
            cwd,
            mode: options.mode.unwrap_or(if let Goal::Curate(_) = goal {
                Mode::FileStructure
            } else {
                Mode::Full
            }),
            model: planner.name(),
            search: self.settings.search && !options.no_search,
            debug: options.debug,
            goal,
        };
        Ok(Commission {
            order,
            draft: Draft { warnings: Vec::from_iter(retirement), ..Draft::default() },
        })
    }

    /// Starts the job for the next revision of whichever plan `plan` finds or makes.
    pub(super) fn start_revision(
        &self,
        launch: Launch,
        commission: &Commission,
        plan: impl FnOnce(&Db) -> Result<PlanId>,
    ) -> Result<Document> {
        let id = self.store()?.write(|db| {
            let id = plan(db)?;
            commission.record(db, &launch, &Owner::Plan(id)).map(|()| id)
        })?;
        launch.spawn(&self.settings, false)?;
        self.document(id, None)
    }

    pub fn create_plan(&self, request: Create) -> Result<Document> {
        let (store, cwd) = (self.store()?, self.settings.planning_dir(request.cwd.as_deref())?);
        let title = text::one_line(&request.title, usize::MAX);
        let description = self.settings.secrets.redact(request.detailed_description.clone());
        let insert = |db: &Db| db.insert_plan(&cwd, &title, &description, None);
        if request.codebase_reasoning == Some(Mode::None) {
            let draft =
                Draft { markdown: render::description(&title, &description), ..Draft::default() };
            let id = store.write(|db| {
                insert(db)
                    .and_then(|id| db.insert_draft(&Owner::Plan(id), None, &draft).map(|()| id))
            })?;
            return self.document(id, None);
        }
        let commission = self.commission(cwd.clone(), &request.options(), Goal::Create)?;
        self.start_revision(Launch::prepare(&store)?, &commission, insert)
    }

    pub fn revise_plan(&self, request: Revise) -> Result<Document> {
        let plan = self.find_plan(&request.issue_number, request.cwd.as_deref())?;
        plan.require_workplan()?;
        let cwd = self.settings.planning_dir(Some(request.cwd.as_deref().unwrap_or(&plan.cwd)))?;
        let goal = Goal::Revise {
            instructions: self.settings.secrets.redact(request.revision_instructions.clone()),
        };
        let commission = self.commission(cwd, &request.options(), goal)?;
        self.start_revision(Launch::prepare(&self.store()?)?, &commission, |_| Ok(plan.id))
    }

    pub fn get_plan(&self, request: &Get, observer: Observer) -> Result<Document> {
        let id = self.find_plan(&request.issue_number, request.cwd.as_deref())?.id;
        if let Some(job) = &self.document(id, request.revision)?.revision().job {
            self.wait_for_any(
                &[job.id],
                Duration::from_secs(request.wait_seconds.unwrap_or(0).into()),
                observer,
            )?;
        }
        self.document(id, request.revision)
    }

    pub fn plan_json(&self, document: &Document) -> Result<Value> {
        Ok(document.json(&self.store()?.dir))
    }

    /// Newest first.
    pub fn plans(&self, older_than: Option<PlanId>, limit: u32) -> Result<Vec<Plan>> {
        self.store()?.read(|db| db.plans(older_than, limit))
    }

    pub fn document(&self, id: PlanId, revision: Option<u32>) -> Result<Document> {
        let (plan, revisions) = self.store()?.read(|db| Ok((db.plan(id)?, db.revisions(id)?)))?;
        let shown = revisions
            .iter()
            .rposition(|one| revision.is_none_or(|number| number == one.number))
            .ok_or_else(|| {
                Code::NotFound.error(
                    format!("{id} has only {} revisions", revisions.len()),
                    "Omit `revision` for the latest.",
                )
            })?;
        Ok(Document { plan, revisions, shown })
    }

    pub(super) fn find_plan(&self, reference: &str, _cwd: Option<&Path>) -> Result<Plan> {
        let number = reference
            .trim()
            .trim_start_matches("workplan://")
            .trim_start_matches("wp-")
            .trim_start_matches('#');
        let id = number.parse().map_err(|_| {
            Error::invalid(
                format!("{:?} is not a plan's id", text::head(reference, 100)),
                "Give an id such as wp-3.",
            )
        })?;
        self.store()?.read(|db| db.plan(PlanId(id)))
    }
}

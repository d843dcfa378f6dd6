//! Creating, reading and revising plans.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::Value;

use super::{OnProgress, Service};
use crate::{
    api::{
        plan_reply::Document,
        plans::{Create, Get, ModelOptions, Revise},
    },
    domain::{
        job::Kind,
        plan::{self, Draft, Goal, Mode, Plan, PlanningSpec},
        task::{Task, Warning, WarningKind},
    },
    error::{Code, Result},
    id::PlanId,
    jobs::launch::Launch,
    llm::Planner,
    planning::render,
    publishing,
    store::{Db, Listed, Owner},
    text, worker,
};

/// A planning job that has been checked and is ready to be recorded.
pub(super) struct NewPlanningJob {
    pub spec: PlanningSpec,
    pub draft: Draft,
}

impl NewPlanningJob {
    pub fn record(&self, db: &Db, launch: &Launch, owner: &Owner) -> Result<()> {
        if let Owner::Plan(id) = owner
            && plan::is_pending(&db.revisions(*id)?)
        {
            return Err(Code::Conflict.error(
                format!("{id} is still being written"),
                "Wait for it with get_workplan and wait_seconds, then ask again.",
            ));
        }
        launch.enqueue(db, Kind::Planning, None, false)?;
        db.insert_draft(owner, Some((launch.id, &self.spec)), &self.draft)
    }
}

#[expect(clippy::large_enum_variant, reason = "one is made for each call")]
pub(super) enum Source {
    Job(Launch, NewPlanningJob),
    Text(String),
}

impl Service {
    pub(super) fn planning_job(
        &self,
        cwd: PathBuf,
        options: &ModelOptions,
        goal: Goal,
    ) -> Result<NewPlanningJob> {
        let planner = Planner::choose(options.model, &self.settings)?;
        if let Planner::Worker(_) = planner {
            worker::named(&self.settings.worker)?.locate(&self.settings)?;
        }
        let retirement = planner
            .retirement_warning()
            .map(|message| Warning { kind: WarningKind::ModelRetired, message });
        let spec = PlanningSpec {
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
        Ok(NewPlanningJob {
            spec,
            draft: Draft { warnings: Vec::from_iter(retirement), ..Draft::default() },
        })
    }

    /// Adds a revision to whichever plan `plan` finds or makes: by a job, or as a finished draft.
    pub(super) fn add_revision(
        &self,
        source: Source,
        publish: bool,
        plan: impl FnOnce(&Db) -> Result<PlanId>,
    ) -> Result<Document> {
        let store = self.store()?;
        let id = store.write(|db| {
            let id = plan(db)?;
            match &source {
                Source::Job(launch, job) => job.record(db, launch, &Owner::Plan(id))?,
                Source::Text(markdown) => db.insert_draft(
                    &Owner::Plan(id),
                    None,
                    &Draft { markdown: markdown.clone(), ..Draft::default() },
                )?,
            }
            db.update_publication(id, |publication| publication.wanted = publish).map(|()| id)
        })?;
        if let Source::Job(launch, _) = source {
            launch.spawn(&self.settings, false)?;
        }
        // A failure shows as a warning on the document.
        let _ = publishing::publish(&store, id, publishing::BRIEFLY);
        self.document(id, None)
    }

    pub fn create_plan(&self, request: Create) -> Result<Document> {
        let cwd = self.settings.planning_dir(request.cwd.as_deref())?;
        let title = self.settings.secrets.redact(text::one_line(&request.title, usize::MAX));
        let description = self.settings.secrets.redact(request.detailed_description.clone());
        let source = match request.codebase_reasoning {
            Some(Mode::None) => Source::Text(render::description(&title, &description)),
            _ => Source::Job(
                Launch::prepare(&self.jobs()?)?,
                self.planning_job(cwd.clone(), &request.options(), Goal::Create)?,
            ),
        };
        let publish = request.publish.unwrap_or(self.settings.publish);
        self.add_revision(source, publish, |db| db.insert_plan(&cwd, &title, &description, None))
    }

    /// A plan that is no judgement, and its directory.
    pub(super) fn find_workplan(
        &self,
        reference: &str,
        cwd: Option<&Path>,
    ) -> Result<(Plan, PathBuf)> {
        let plan = self.find_plan(reference, cwd)?;
        plan.require_workplan()?;
        let dir = self.settings.planning_dir(Some(cwd.unwrap_or(&plan.cwd)))?;
        Ok((plan, dir))
    }

    /// A plan that is to be worked from, with any edit on GitHub taken in, and its directory.
    pub(super) fn open_workplan(
        &self,
        reference: &str,
        cwd: Option<&Path>,
    ) -> Result<(Document, PathBuf)> {
        let (plan, dir) = self.find_workplan(reference, cwd)?;
        self.recover()?;
        Ok((Document { stale: self.refresh(&plan)?, ..self.document(plan.id, None)? }, dir))
    }

    /// What follows from a published plan is published too, unless the call says otherwise.
    pub(super) fn publishes(&self, plan: &Plan, asked: Option<bool>) -> bool {
        asked.unwrap_or(
            plan.publication.wanted || (self.settings.publish && plan.publication.issue.is_some()),
        )
    }

    pub fn revise_plan(&self, request: Revise) -> Result<Document> {
        let (Document { plan, .. }, cwd) =
            self.open_workplan(&request.issue_number, request.cwd.as_deref())?;
        let goal = Goal::Revise {
            instructions: self.settings.secrets.redact(request.revision_instructions.clone()),
        };
        let source = Source::Job(
            Launch::prepare(&self.jobs()?)?,
            self.planning_job(cwd, &request.options(), goal)?,
        );
        self.add_revision(source, self.publishes(&plan, request.publish), |_| Ok(plan.id))
    }

    pub fn get_plan(&self, request: &Get, on_progress: OnProgress) -> Result<Document> {
        let plan = self.find_plan(&request.issue_number, request.cwd.as_deref())?;
        if let Some(job) = &self.document(plan.id, request.revision)?.revision().job {
            self.wait_for_any(
                &[job.id],
                Duration::from_secs(request.wait_seconds.unwrap_or(0).into()),
                on_progress,
            )?;
        }
        // Later pages have to be of the same text as the first.
        let stale = if request.cursor.is_none() && request.revision.is_none() {
            self.refresh(&plan)?
        } else {
            None
        };
        Ok(Document { stale, ..self.document(plan.id, request.revision)? })
    }

    pub fn plan_json(&self, document: &Document) -> Result<Value> {
        let store = self.store()?;
        let tasks = store.read(|db| db.tasks_of_plan(document.plan.id))?;
        let tasks: Vec<Task> = tasks.iter().filter_map(Listed::readable).cloned().collect();
        Ok(document.json(&tasks, &store.dir))
    }

    /// Newest first.
    pub fn plans(&self, older_than: Option<PlanId>, limit: u32) -> Result<Vec<Plan>> {
        let listed = self.store()?.read(|db| db.plans(older_than, limit))?;
        Ok(listed.iter().filter_map(Listed::readable).map(|(plan, _)| plan.clone()).collect())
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
        Ok(Document { plan, revisions, shown, stale: None })
    }
}

//! Creating, reading and revising plans. `crate::planning` carries the jobs out.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    OnProgress, Service,
    issues::Publishing,
    patience,
    request::{self, ModelOptions},
    runs::KnownBranches,
    view::{PlanRecord, PlanSummary, PlanView},
};
use crate::{
    domain::{
        job::Kind,
        plan::{self, Draft, Goal, Mode, Plan, PlanningSpec, Revision},
        plan_text::PlanText,
        task::{Warning, WarningKind},
    },
    error::{Code, Result},
    id::PlanId,
    jobs::launch::Launch,
    llm::Planner,
    planning::render,
    publishing,
    store::{Db, Listed, Owner},
    tasks::abilities,
    text, worker,
};

/// A planning job that has been checked and is ready to be recorded.
pub(super) struct NewPlanningJob {
    pub launch: Launch,
    pub spec: PlanningSpec,
    pub draft: Draft,
}

impl NewPlanningJob {
    pub fn record(&self, db: &Db, owner: &Owner) -> Result<()> {
        self.launch.enqueue(db, Kind::Planning, None, false)?;
        db.insert_draft(owner, Some((self.launch.id, &self.spec)), &self.draft)
    }
}

/// Where a revision's text comes from.
pub(super) enum Author {
    Model(Box<NewPlanningJob>),
    Caller(Box<Draft>),
}

impl Author {
    fn draft(&mut self) -> &mut Draft {
        match self {
            Self::Model(job) => &mut job.draft,
            Self::Caller(draft) => draft,
        }
    }
}

impl Service {
    pub fn create_plan(&self, request: request::Create) -> Result<PlanView> {
        if let Some(given) = request.plan {
            let given = PlanText { title: request.title, ..given.into() };
            let (description, cwd) = (request.detailed_description, request.cwd.as_deref());
            return self.supply_plan(given, description, cwd, request.publish);
        }
        let missing = || request::missing("detailed_description", &request::PROSE);
        let description = request.detailed_description.clone().ok_or_else(missing)?;
        let cwd = self.settings.planning_dir(request.cwd.as_deref())?;
        let title = self.settings.secrets.redact(text::one_line(&request.title, usize::MAX));
        let description = self.settings.secrets.redact(description);
        let author = match request.codebase_reasoning {
            Some(Mode::None) => {
                let markdown = render::description(&title, &description);
                Author::Caller(Box::new(Draft { markdown, ..Draft::default() }))
            }
            _ => Author::Model(self.planning_job(cwd.clone(), &request.options(), Goal::Create)?),
        };
        let publish = self.publishing(request.publish);
        self.add_revision(author, publish, |db| db.insert_plan(&cwd, &title, &description, None))
    }

    pub fn revise_plan(&self, request: request::Revise) -> Result<PlanView> {
        let (PlanView { plan, .. }, cwd) =
            self.open_workplan(&request.issue_number, request.cwd.as_deref())?;
        if let Some(given) = request.plan {
            let references = render::references(&[&plan.description], &[]);
            let given = PlanText { references, ..given.into() };
            return self.supply_revision(&plan, given, None, request.publish);
        }
        let missing = || request::missing("revision_instructions", &request::PROSE);
        let instructions = request.revision_instructions.clone().ok_or_else(missing)?;
        let instructions = self.settings.secrets.redact(instructions);
        let job = self.planning_job(cwd, &request.options(), Goal::Revise { instructions })?;
        self.add_revision(Author::Model(job), self.publishing_after(&plan, request.publish), |_| {
            Ok(plan.id)
        })
    }

    /// Waits for the model if asked to, and takes in any edit on GitHub.
    pub fn get_plan(&self, request: &request::Get, on_progress: OnProgress) -> Result<PlanView> {
        let plan = self.find_plan(&request.issue_number, request.cwd.as_deref())?;
        if let Some(job) = &self.plan_view(plan.id, request.revision)?.revision().job {
            let patience = patience(request.wait_seconds, Duration::ZERO);
            self.wait_for_any(&[job.id], patience, on_progress)?;
        }
        // Later pages have to be of the same text as the first.
        let is_latest = request.cursor.is_none() && request.revision.is_none();
        let stale = if is_latest { self.pull_edits(&plan)? } else { None };
        Ok(PlanView { stale, ..self.plan_view(plan.id, request.revision)? })
    }

    /// As we have it, without a look at GitHub for edits.
    pub fn plan(&self, reference: &str) -> Result<PlanView> {
        self.recover()?;
        self.plan_view(self.find_plan(reference, None)?.id, None)
    }

    /// The same for one of its revisions, or else the newest, with its run and its judgements.
    pub fn plan_record(&self, id: PlanId, revision: Option<u32>) -> Result<PlanRecord> {
        self.recover()?;
        let (store, view) = (self.store()?, self.plan_view(id, revision)?);
        let run = store.read(|db| db.latest_run(id))?.map(|_| self.run_view(id));
        Ok(PlanRecord { view, run, judgements: store.read(|db| db.judgements(id))? })
    }

    /// Newest first.
    pub fn list_plans(
        &self,
        older_than: Option<PlanId>,
        limit: u32,
    ) -> Result<Vec<Listed<PlanSummary, PlanId>>> {
        self.recover()?;
        let summary = |(plan, revision): (Plan, Revision)| PlanSummary {
            run: None,
            plan,
            readiness: revision.readiness(),
            verdict: revision.draft.judgement.map(|judgement| judgement.verdict),
        };
        let plans = self.store()?.read(|db| db.plans(older_than, limit))?;
        Ok(plans.into_iter().map(|listed| listed.map(summary)).collect())
    }

    /// The same, with how the run of each plan's present steps stands.
    pub fn list_plans_and_runs(
        &self,
        older_than: Option<PlanId>,
        limit: u32,
    ) -> Result<Vec<Listed<PlanSummary, PlanId>>> {
        let (mut plans, mut known) = (self.list_plans(older_than, limit)?, KnownBranches::new());
        let have_runs = self.store()?.read(|db| db.plans_with_runs())?;
        for entry in &mut plans {
            if let Listed::Readable(summary) = entry
                && have_runs.contains(&summary.plan.id)
            {
                let run = self.run_view_among(summary.plan.id, &mut known);
                if !run.as_ref().is_ok_and(|run| run.is_revised) {
                    summary.run = Some(run);
                }
            }
        }
        Ok(plans)
    }

    /// This `revision`, or else the newest.
    fn plan_view(&self, id: PlanId, revision: Option<u32>) -> Result<PlanView> {
        let store = self.store()?;
        let (plan, revisions, tasks) =
            store.read(|db| Ok((db.plan(id)?, db.revisions(id)?, db.tasks_of_plan(id)?)))?;
        let is_wanted = |one: &Revision| revision.is_none_or(|number| number == one.number);
        let Some(shown) = revisions.iter().rposition(is_wanted) else {
            return Err(Code::NotFound.error(
                format!("{id} has only {} revisions", revisions.len()),
                "Ask for one of those, or for none to get the latest.",
            ));
        };
        let prompts = revisions[shown].job.as_ref().map(|job| store.dir.job(job.id).prompts());
        let prompt_path = prompts.filter(|path| path.exists());
        Ok(PlanView { plan, revisions, shown, tasks, prompt_path, stale: None })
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

    /// The same for a plan that is to be worked from, so with any edit on GitHub taken in.
    pub(super) fn open_workplan(
        &self,
        reference: &str,
        cwd: Option<&Path>,
    ) -> Result<(PlanView, PathBuf)> {
        let (plan, dir) = self.find_workplan(reference, cwd)?;
        self.recover()?;
        let stale = self.pull_edits(&plan)?;
        Ok((PlanView { stale, ..self.plan_view(plan.id, None)? }, dir))
    }

    pub(super) fn planning_job(
        &self,
        cwd: PathBuf,
        options: &ModelOptions,
        goal: Goal,
    ) -> Result<Box<NewPlanningJob>> {
        let planner = Planner::choose(options.model, &self.settings)?;
        let mut draft = Draft::default();
        if let Planner::Worker(_) = planner {
            let worker = worker::named(&self.settings.worker, &self.settings)?;
            worker.locate(&self.settings)?;
            let message = abilities::general_caveats(&*worker, true).join(" ");
            if !message.is_empty() {
                draft.warnings.push(Warning { kind: WarningKind::WorkerLimits, message });
            }
        }
        if let Some(message) = planner.retirement_warning() {
            draft.warnings.push(Warning { kind: WarningKind::ModelRetired, message });
        }
        let usual_mode = if let Goal::Curate(_) = goal { Mode::FileStructure } else { Mode::Full };
        let spec = PlanningSpec {
            cwd,
            mode: options.mode.unwrap_or(usual_mode),
            budget: options.budget.or(self.settings.plan_budget),
            model: planner.name(),
            search: self.settings.search && !options.no_search,
            debug: options.debug,
            goal,
        };
        let launch = Launch::prepare(&self.jobs_for_host()?)?;
        Ok(Box::new(NewPlanningJob { launch, spec, draft }))
    }

    /// Adds a revision to whichever plan `plan` finds or makes.
    pub(super) fn add_revision(
        &self,
        mut author: Author,
        publishing: Publishing,
        plan: impl FnOnce(&Db) -> Result<PlanId>,
    ) -> Result<PlanView> {
        if let Publishing::Withheld(reason) = &publishing {
            let message = format!(
                "This is not published, because {reason}. If it should be, run \
                 `workbuddy-mcp plan publish` with its id."
            );
            author.draft().warnings.push(Warning { kind: WarningKind::NotPublished, message });
        }
        let store = self.jobs_for_host()?.store;
        let id = store.write(|db| {
            let id = plan(db)?;
            plan::require_none_pending(id, &db.revisions(id)?)?;
            match &author {
                Author::Model(job) => job.record(db, &Owner::Plan(id))?,
                Author::Caller(draft) => db.insert_draft(&Owner::Plan(id), None, draft)?,
            }
            db.update_publication(id, |publication| {
                publication.wanted = matches!(publishing, Publishing::Asked | Publishing::Implied);
                publication.is_asked_for = matches!(publishing, Publishing::Asked);
            })?;
            Ok(id)
        })?;
        if let Author::Model(job) = author {
            job.launch.spawn(&self.settings, false)?;
        }
        // A failure shows as a warning on the view.
        let _ = publishing::publish(&store, id, publishing::BRIEFLY);
        self.plan_view(id, None)
    }
}

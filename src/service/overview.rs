//! Sorts all chains into those that wait, those that are under way, and the rest.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use super::{
    Service,
    inbox::waiting_steps_of,
    locked, request,
    status::{PAGE, real_path},
    view::{Overview, Project, RunView},
};
use crate::{
    domain::{job::Kind, task::Task},
    error::{Error, Result, bad_cursor},
    id::{JobId, PlanId},
    store::{ChainHead, Db, Listed},
};

const MOST_WORDS: usize = 10;

struct Filter {
    project: Option<PathBuf>,
    words: Vec<String>,
}

impl Filter {
    fn new(request: &request::Overview) -> Result<Self> {
        let words = request.search.iter().flat_map(|search| search.split_whitespace());
        let words: Vec<String> = words.map(String::from).collect();
        if words.len() > MOST_WORDS {
            let message = format!("the search has more than {MOST_WORDS} words");
            return Err(Error::invalid(message, "Search for the rarest of them."));
        }
        Ok(Self { project: request.project.as_deref().map(real_path), words })
    }

    fn covers(&self, dir: &Path) -> bool {
        self.project.as_ref().is_none_or(|project| dir == project)
    }

    fn admits_plan(&self, id: PlanId, title: &str, dir: &Path) -> bool {
        let text = format!("{id} {title} {}", dir.display()).to_lowercase();
        self.covers(dir) && self.words.iter().all(|word| text.contains(&word.to_lowercase()))
    }

    fn narrow(&self, db: &Db, heads: &mut Vec<&ChainHead>) -> Result<()> {
        heads.retain(|head| self.covers(&head.cwd));
        for word in &self.words {
            let found: HashSet<JobId> = db.chains_with(word)?.into_iter().collect();
            heads.retain(|head| found.contains(&head.chain));
        }
        Ok(())
    }
}

impl Service {
    pub fn overview(&self, request: &request::Overview) -> Result<Overview> {
        self.recover()?;
        let (store, filter) = (self.store()?, Filter::new(request)?);
        let before: Option<JobId> =
            request.before.as_ref().map(|id| id.parse().map_err(|_| bad_cursor())).transpose()?;
        let mut overview = Overview::default();
        let waiting_steps = self.add_runs(&filter, before.is_none(), &mut overview)?;
        if before.is_none() {
            self.add_plans(&filter, &mut overview)?;
        }
        let mut known = locked(&self.heads);
        let (heads, active) = store.read(|db| {
            let all = known.current(db)?;
            overview.projects = projects_of(all);
            // That task may have been continued since, and be no head any more.
            let end = before.map_or(Ok(i64::MAX), |before| db.position_of_task(before))?;
            let mut heads: Vec<_> = all.iter().rev().filter(|head| head.position < end).collect();
            filter.narrow(db, &mut heads)?;
            Ok((heads, active_tasks(db)?))
        })?;

        for head in heads {
            if active.contains(&head.task) {
                if before.is_none() {
                    overview.under_way.tasks.push(self.listed_task(head.task)?);
                }
                continue;
            }
            let is_left_to_run = head.is_step && !waiting_steps.contains(&head.task);
            let may_wait = head.is_undecided && !is_left_to_run;
            self.add_ended(head, may_wait, &waiting_steps, &mut overview)?;
        }
        Ok(overview)
    }

    /// Reads the task only if a page that still has room may get it.
    fn add_ended(
        &self,
        head: &ChainHead,
        may_wait: bool,
        waiting_steps: &HashSet<JobId>,
        Overview { waiting, history, .. }: &mut Overview,
    ) -> Result<()> {
        if may_wait {
            let surely_waits = !head.is_reviewed && !head.is_from_plan;
            if waiting.has_more && (surely_waits || history.has_more) {
                return Ok(());
            }
            if let Some(entry) = self.waiting_task(head.task, waiting_steps)? {
                waiting.has_more = waiting.tasks.len() == PAGE;
                if !waiting.has_more {
                    waiting.tasks.push(entry);
                }
                return Ok(());
            }
        }
        history.has_more = history.tasks.len() == PAGE;
        if !history.has_more {
            history.tasks.push(self.listed_task(head.task)?);
        }
        Ok(())
    }

    /// Returns the tasks of the steps that wait, which a later page needs too.
    fn add_runs(
        &self,
        filter: &Filter,
        is_first_page: bool,
        overview: &mut Overview,
    ) -> Result<HashSet<JobId>> {
        let mut waiting_steps = HashSet::new();
        for run in self.open_runs(filter.project.as_deref())? {
            waiting_steps.extend(waiting_steps_of(&run));
            let is_admitted = |run: &RunView| filter.admits_plan(run.plan, &run.title, &run.cwd);
            if !is_first_page || !run.readable().is_none_or(is_admitted) {
                continue;
            }
            match run {
                Listed::Readable(run) if run.status.is_under_way() => {
                    overview.under_way.runs.push(run);
                }
                run => overview.waiting.runs.extend(self.waiting_run(run)?),
            }
        }
        Ok(waiting_steps)
    }

    fn add_plans(&self, filter: &Filter, overview: &mut Overview) -> Result<()> {
        self.store()?.read(|db| {
            for job in db.unfinished_jobs()?.iter().filter(|job| job.kind == Kind::Planning) {
                if let Ok((_, Some(plan))) = db.draft_of(job.id)
                    && filter.admits_plan(plan.id, &plan.title, &plan.cwd)
                {
                    overview.under_way.plans.push(plan);
                }
            }
            Ok(())
        })
    }

    fn listed_task(&self, id: JobId) -> Result<Listed<Task, JobId>> {
        Listed::new(id, self.store()?.read(|db| db.task(id)))
    }

    /// The directories that tasks have worked in, the most lately used first.
    pub fn projects(&self) -> Result<Vec<Project>> {
        let mut known = locked(&self.heads);
        self.store()?.read(|db| known.current(db).map(projects_of))
    }
}

fn active_tasks(db: &Db) -> Result<HashSet<JobId>> {
    let mut tasks = HashSet::new();
    for job in db.unfinished_ids()? {
        tasks.extend(db.task_of_job(job)?);
    }
    Ok(tasks)
}

fn projects_of(heads: &[ChainHead]) -> Vec<Project> {
    let (mut projects, mut positions) = (Vec::new(), HashMap::new());
    for head in heads.iter().rev() {
        let position = *positions.entry(head.cwd.as_os_str()).or_insert_with(|| {
            projects.push(Project { dir: head.cwd.clone(), chains: 0 });
            projects.len() - 1
        });
        projects[position].chains += 1;
    }
    projects
}

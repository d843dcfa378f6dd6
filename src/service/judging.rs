//! Works out which diff is to be judged, and starts the judgement.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Service,
    plans::Author,
    request::{self, Scope},
    view::{JudgeView, PlanView},
};
use crate::{
    domain::{
        evidence::CheckResult,
        plan::{self, Goal, JudgedChange, Plan},
        proof::Assessment,
        publication::Repo,
        workplan::Judgement,
    },
    error::{Code, Error, Hint, IoContext, Result},
    id::{CommitId, PlanId},
    planning::diff,
    text::markdown::fenced,
    workspace::{self, Repository},
};

struct ChangeToJudge {
    /// Where to read the codebase.
    dir: PathBuf,
    about: JudgedChange,
    /// The ids of its two ends: commits or, for a task, snapshots.
    base_id: String,
    head_id: String,
    diff: String,
    /// The folder that the diff's paths start at.
    top: PathBuf,
}

impl Service {
    pub fn judge(&self, request: request::Judge) -> Result<JudgeView> {
        let (PlanView { plan, revisions, .. }, cwd) =
            self.open_workplan(&request.issue_number, request.cwd.as_deref())?;
        if plan::current(&revisions).is_none() {
            let message = format!("{} has no finished text to judge by", plan.id);
            return Err(Code::InvalidState.error(message, Hint::WaitForPlan(plan.id)));
        }
        let ChangeToJudge { dir, mut about, base_id, head_id, diff, top } =
            self.requested_change(&request, &cwd)?;
        self.add_final_checks(plan.id, &mut about)?;
        if diff.is_empty() {
            let message = format!("No changes found between {} and {}", about.base, about.head);
            return Ok(JudgeView::NothingChanged {
                message,
                base_commit: base_id,
                head_commit: head_id,
            });
        }
        let reused = match &request.subissue_to_update {
            Some(reference) => Some(self.judgement_of(&plan, reference, &cwd)?),
            None => None,
        };
        let label = plan.label();
        let title = format!("Judgement for {label}: {} vs {}", about.head, about.base);
        let description =
            format!("Parent workplan: {label}. Compares {base_id:.12}...{head_id:.12}.");

        let changed = diff::changed_files(&diff);
        let encrypted = match Repository::around(&top, "") {
            Ok(repository) => repository.encrypted(&changed)?,
            Err(_) => Default::default(),
        };
        about.prefix = dir.strip_prefix(&top).unwrap_or(Path::new("")).into();
        let job = self.planning_job(dir, &request.options(), Goal::Judge(Box::new(about)))?;
        let path = self.store()?.dir.job(job.launch.id).judged_diff();
        let diff = self.settings.secrets.redact(diff::fit_to_show(&diff, &encrypted));
        fs::write(&path, diff).cannot("write", &path)?;
        let publish = self.publishing_after(&plan, request.publish);
        let view = self.add_revision(Author::Model(job), publish, |db| match reused {
            Some(id) => db.retitle_plan(id, &title, &description).map(|()| id),
            None => db.insert_plan(&cwd, &title, &description, Some(plan.id)),
        })?;
        Ok(JudgeView::Started(Box::new(view)))
    }

    pub fn judgement_of_commit(
        &self,
        plan: PlanId,
        commit: &CommitId,
    ) -> Result<Option<Judgement>> {
        self.store()?.read(|db| db.judgement_of_commit(plan, commit))
    }

    /// If the change ends at the commit that the plan's run has checked, adds what that showed.
    fn add_final_checks(&self, plan: PlanId, about: &mut JudgedChange) -> Result<()> {
        let store = self.store()?;
        let Some((_, run)) = store.read(|db| db.latest_run(plan))? else { return Ok(()) };
        let history = store.read(|db| db.run_history(&run))?;
        if let Some(checks) = history.final_checks()
            && about.commit.as_ref() == Some(&checks.commit)
        {
            about.checks = describe(&checks.results, &checks.assessment(), []);
            about.assessment = Some(checks.assessment());
            let chains = run.workplan.steps.iter().filter_map(|step| history.first_task(&step.id));
            about.told = store.read(|db| db.told(chains))?;
        }
        Ok(())
    }

    fn judgement_of(&self, plan: &Plan, reference: &str, cwd: &Path) -> Result<PlanId> {
        let found = self.find_plan(reference, Some(cwd))?;
        if found.parent != Some(plan.id) {
            return Err(Error::invalid(
                format!("`subissue_to_update` {} is not a judgement of {}", found.id, plan.id),
                "Give an earlier `subissue_number` of this plan, or omit it.",
            ));
        }
        Ok(found.id)
    }

    fn requested_change(&self, request: &request::Judge, cwd: &Path) -> Result<ChangeToJudge> {
        match (&request.task_id, &request.pr_url) {
            (Some(_), Some(_)) => Err(Error::invalid(
                "a task and a pull request cannot be judged together",
                "Give one of them.",
            )),
            (Some(task), None) => self.change_of_task(task),
            (None, Some(url)) => self.change_of_pull_request(url, cwd),
            (None, None) => {
                change_between(cwd, request.base_ref.as_deref(), request.head_ref.as_deref())
            }
        }
    }

    fn change_of_pull_request(&self, url: &str, dir: &Path) -> Result<ChangeToJudge> {
        let (repo, number) = Repo::item(url, "pull").ok_or_else(|| {
            Error::invalid(
                format!("{url} is not a pull request's URL"),
                "Give https://HOST/OWNER/REPO/pull/NUMBER.",
            )
        })?;
        let head = format!("{}#{number}", repo.name);
        let pull = self.issues_at(repo, dir)?.pull_request(number)?;
        let fetched = Repository::around(dir, "")
            .and_then(|repository| repository.find_commit(&pull.head_commit));
        let about = JudgedChange {
            base: pull.base,
            head,
            commit: fetched.ok().flatten(),
            ..JudgedChange::default()
        };
        Ok(ChangeToJudge {
            dir: dir.into(),
            about,
            base_id: pull.base_commit,
            head_id: pull.head_commit,
            diff: pull.diff,
            top: top_of(dir),
        })
    }

    fn change_of_task(&self, prefix: &str) -> Result<ChangeToJudge> {
        let task = self.find_task(prefix)?;
        let cwd = self.settings.planning_dir(Some(&task.cwd))?;
        let scope = if task.spec.worktree.is_some() { Scope::Delivery } else { Scope::Total };
        let work = self.work_in(&task, scope)?;
        let patch = self.patch(&task, &work, None)?;
        let warnings = task.report.warnings.iter().map(|warning| warning.message.clone());
        let objection = task.objection().map(|objection| objection.message);
        let about = JudgedChange {
            base: "its start".into(),
            head: format!("task {}", task.job.id),
            checks: describe(task.checks(), &task.assessment(), warnings.chain(objection)),
            told: self.store()?.read(|db| db.told([task.chain]))?,
            assessment: Some(task.assessment()),
            ..JudgedChange::default()
        };
        let dir = if task.dir().is_dir() { task.dir().into() } else { cwd };
        Ok(ChangeToJudge {
            top: top_of(&dir),
            dir,
            about,
            base_id: work.base.tree.to_string(),
            head_id: work.work.tree.to_string(),
            diff: fs::read_to_string(&patch).cannot("read", &patch)?,
        })
    }
}

fn top_of(dir: &Path) -> PathBuf {
    workspace::repository_root(dir).unwrap_or(dir).into()
}

/// For the model to read.
fn describe(
    results: &[CheckResult],
    assessment: &Assessment,
    remarks: impl IntoIterator<Item = String>,
) -> String {
    let mut parts = Vec::new();
    for check in results {
        parts.push(format!(
            "`{}` {}:\n{}",
            check.command,
            check.ending(),
            fenced(&check.output_tail)
        ));
    }
    if !results.is_empty() {
        parts.push(format!(
            "Proof: {}.\n{}",
            assessment.proof,
            fenced(&assessment.comparison.describe())
        ));
    }
    parts.extend(remarks);
    parts.join("\n\n")
}

fn change_between(dir: &Path, base: Option<&str>, head: Option<&str>) -> Result<ChangeToJudge> {
    let repository = Repository::around(dir, Hint::JudgeTaskInstead)?;
    let base = base.map_or_else(|| repository.default_branch(), Ok)?;
    let (base_commit, head_commit) =
        (repository.commit(base)?, repository.commit(head.unwrap_or("HEAD"))?);
    let (base_id, head_id) = (base_commit.to_string(), head_commit.to_string());
    let commit = head.is_some().then_some(head_commit);
    let diff = repository.diff(&base_commit, commit.as_ref())?;
    let about = JudgedChange {
        base: base.into(),
        head: head.unwrap_or("HEAD").into(),
        commit,
        ..JudgedChange::default()
    };
    Ok(ChangeToJudge { dir: dir.into(), about, base_id, head_id, diff, top: dir.into() })
}

//! Works out which diff is to be judged, and what a model may see of it.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    Service,
    request::{self, Scope},
    top_of,
};
use crate::{
    context::{IGNORE_FILE, Rules},
    domain::{evidence::CheckResult, plan::JudgedChange, proof::Assessment, publication::Repo},
    error::{Error, Hint, IoContext, Result},
    planning::diff::{self, Shown},
    text::markdown::fenced,
    workspace::Repository,
};

/// Nearly all that a call may take, since a large pull request has thirty pages.
const FOR_A_DIFF: Duration = Duration::from_secs(22);

pub struct ChangeToJudge {
    /// Where to read the codebase.
    pub dir: PathBuf,
    pub about: JudgedChange,
    /// The ids of its two ends: commits or, for a task, snapshots.
    pub base_id: String,
    pub head_id: String,
    diff: String,
    /// The folder that the diff's paths start at.
    top: PathBuf,
    /// Changed files that the diff only names.
    unseen: Vec<String>,
}

impl ChangeToJudge {
    /// The diff as a model may see it. `project` has the user's rules, which a worktree may lack.
    pub fn shown(&self, project: &Path) -> Result<Shown> {
        let encrypted = match Repository::around(&self.top, "") {
            Ok(repository) => repository.encrypted(&diff::changed_files(&self.diff))?,
            Err(_) => Default::default(),
        };
        let rules = Rules::without_context(project, IGNORE_FILE.as_ref())?;
        let rules_of_top = Rules::without_context(top_of(project), IGNORE_FILE.as_ref())?;
        let is_ignored = |path: &Path| match path.strip_prefix(self.prefix()) {
            Ok(within) => rules.ignores(within),
            Err(_) => rules_of_top.ignores(path),
        };
        let mut shown =
            diff::fit_to_show(&self.diff, |path| encrypted.contains(path) || is_ignored(path));
        shown.unseen.extend_from_slice(&self.unseen);
        shown.unseen.sort_unstable();
        shown.unseen.dedup();
        Ok(shown)
    }

    pub fn prefix(&self) -> &Path {
        self.dir.strip_prefix(&self.top).unwrap_or(Path::new(""))
    }
}

impl Service {
    pub(super) fn requested_change(
        &self,
        request: &request::Judge,
        cwd: &Path,
    ) -> Result<ChangeToJudge> {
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
        let issues = self.issues_at(repo, dir, FOR_A_DIFF)?;
        let pull = issues.pull_request(number)?;
        let top = top_of(dir);
        let repository = Repository::around(top, "").ok();
        let fetched = |id: &str| repository.as_ref()?.find_commit(id).ok()?;
        let (base, commit) = (fetched(&pull.base_commit), fetched(&pull.head_commit));
        let (diff, unseen) = match (issues.whole_diff(number), &repository, &base, &commit) {
            (Some(diff), ..) => (diff, Vec::new()),
            (None, Some(repository), Some(base), Some(head)) => {
                (repository.diff(base, Some(head))?, Vec::new())
            }
            (None, ..) => issues.diff_by_file(&pull)?,
        };
        Ok(ChangeToJudge {
            dir: dir.into(),
            about: JudgedChange { base: pull.base, head, commit, ..JudgedChange::default() },
            base_id: pull.base_commit,
            head_id: pull.head_commit,
            diff,
            top: top.into(),
            unseen,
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
            top: top_of(&dir).into(),
            unseen: Vec::new(),
            dir,
            about,
            base_id: work.base.tree.to_string(),
            head_id: work.work.tree.to_string(),
            diff: fs::read_to_string(&patch).cannot("read", &patch)?,
        })
    }
}

/// For the model to read.
pub fn describe(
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
    Ok(ChangeToJudge {
        dir: dir.into(),
        about,
        base_id,
        head_id,
        diff,
        top: dir.into(),
        unseen: Vec::new(),
    })
}

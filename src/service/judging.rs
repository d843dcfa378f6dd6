//! Starts a judgement.

use std::{fs, path::Path};

use super::{
    Service,
    change::{ChangeToJudge, describe},
    plans::Author,
    request,
    view::{JudgeView, PlanView},
};
use crate::{
    context::IGNORE_FILE,
    domain::{
        plan::{self, Goal, JudgedChange, Plan},
        task::{Warning, WarningKind},
        workplan::Judgement,
    },
    error::{Code, Error, Hint, IoContext, Result},
    id::{CommitId, PlanId},
    planning::diff::Shown,
    text,
};

impl Service {
    pub fn judge(&self, request: request::Judge) -> Result<JudgeView> {
        let (PlanView { plan, revisions, .. }, cwd) =
            self.open_workplan(&request.issue_number, request.cwd.as_deref())?;
        if plan::current(&revisions).is_none() {
            let message = format!("{} has no finished text to judge by", plan.id);
            return Err(Code::InvalidState.error(message, Hint::WaitForPlan(plan.id)));
        }
        let change = self.requested_change(&request, &cwd)?;
        let project = match &request.task_id {
            Some(task) => self.find_task(task)?.cwd,
            None => cwd.clone(),
        };
        let (Shown { diff, unseen }, prefix) = (change.shown(&project)?, change.prefix().into());
        let ChangeToJudge { dir, about, base_id, head_id, .. } = change;
        let mut about = JudgedChange { prefix, ..about };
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
        let compared = if base_id == head_id {
            format!("{base_id:.12} with uncommitted work")
        } else {
            format!("{base_id:.12}...{head_id:.12}")
        };
        let description = format!("Parent workplan: {label}. Compares {compared}.");

        let mut job = self.planning_job(dir, &request.options(), Goal::Judge(Box::new(about)))?;
        job.draft.warnings.extend(warn_of_unseen(&unseen));
        let path = self.store()?.dir.job(job.launch.id).judged_diff();
        fs::write(&path, self.settings.secrets.redact(diff)).cannot("write", &path)?;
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
}

fn warn_of_unseen(files: &[String]) -> Option<Warning> {
    let message = format!(
        "The judge does not see the changes to {} of the files, which are secret, in \
         {IGNORE_FILE}, too large, or not given by GitHub. Read them yourself: {}",
        files.len(),
        text::head(&files.join(", "), 500)
    );
    if files.is_empty() { None } else { Some(Warning { kind: WarningKind::NotJudged, message }) }
}

//! Plans that a person or a host writes, with no model.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{
    Service,
    plans::Author,
    request::{self, Request},
    view::PlanView,
};
use crate::{
    domain::{
        plan::{self, Draft, Plan},
        plan_text::{self, PlanText},
        workplan::{Step, Workplan},
    },
    error::{Code, Error, IoContext, Result},
    id::{PlanId, StepId},
    json, os,
    planning::render,
    text::{self, language::Language},
};

/// Of a plan's file.
pub const LARGEST_PLAN: u64 = 8 << 20;

const HELP: &str = "<!-- Save and close this to make a new revision.
A step begins with: ### 1. Title (`id`)
Below its instructions it may have Files:, After: (ids of other steps), criteria (- [ ] ...) and
Checks: with a ``` block of shell commands, one on each line. A ```script block is one command.
The next run keeps each step that you leave as it is, if its dependencies are kept too. -->
";

/// A plan's text in a file of ours, where it stays until it has been saved.
pub struct PlanForm {
    pub plan: PlanId,
    revision: u32,
    pub path: PathBuf,
    /// The text of an earlier attempt was still there.
    pub is_resumed: bool,
}

impl Service {
    pub fn open_plan_form(&self, reference: &str) -> Result<PlanForm> {
        let state_dir = &self.jobs_for_host()?.store.dir;
        let (view, _) = self.open_workplan(reference, None)?;
        let (plan, (revision, text)) = (view.plan.id, self.plan_text(&view)?);
        let path = state_dir.plan_form(plan, revision)?;
        let is_resumed = path.exists();
        if !is_resumed {
            let text = format!("{HELP}\n{text}");
            os::file::replace(&path, text.as_bytes()).cannot("write", &path)?;
        }
        Ok(PlanForm { plan, revision, path, is_resumed })
    }

    /// `None` if nothing has changed. After an error the file is still there.
    pub fn save_plan_form(&self, form: &PlanForm) -> Result<Option<PlanView>> {
        let text = text::file::read(&form.path, LARGEST_PLAN)?;
        let saved = self.save_plan_text(form.plan, form.revision, &text, &form.path)?;
        self.store()?.dir.remove_plan_form(form.plan, form.revision)?;
        Ok(saved)
    }

    /// The revision that stands, and its text as it is edited. It asks nothing of GitHub.
    pub fn plan_text(&self, view: &PlanView) -> Result<(u32, String)> {
        view.plan.require_workplan()?;
        plan::require_none_pending(view.plan.id, &view.revisions)?;
        let current = plan::current(&view.revisions);
        let text = form_of(&view.plan, current.map(|current| &current.draft));
        Ok((current.map_or(0, |current| current.number), text))
    }

    /// Saves an edit of that `revision`, unless it changes nothing. `name` is for errors.
    pub fn save_plan_text(
        &self,
        plan: PlanId,
        revision: u32,
        text: &str,
        name: &Path,
    ) -> Result<Option<PlanView>> {
        let (PlanView { plan, revisions, .. }, _) = self.open_workplan(&plan.to_string(), None)?;
        let opened = revisions.iter().find(|it| it.number == revision);
        let original = form_of(&plan, opened.map(|it| &it.draft));
        let is_untouched = |offered: &str| text.lines().eq(offered.lines());
        // To empty the text is to give up, as with a commit message.
        if text.trim().is_empty()
            || is_untouched(&original)
            || is_untouched(&format!("{HELP}\n{original}"))
        {
            return Ok(None);
        }
        let edited = read_text(text, name)?;
        if plan_text::read(&original, None).as_ref() == Ok(&edited) {
            return Ok(None);
        }
        self.supply_revision(&plan, edited, Some(revision), None).map(Some)
    }

    /// Makes a plan in `cwd` of a file's text, which is JSON or our Markdown. `name` is for errors.
    pub fn import_plan(&self, text: &str, name: &Path, import: Import) -> Result<PlanView> {
        let mut given = if text.trim_start().starts_with('{') {
            read_json(text, name)?
        } else {
            read_text(text, name)?
        };
        given.title = import.title.unwrap_or(given.title);
        let Some(reference) = import.into else {
            return self.supply_plan(given, None, import.cwd.as_deref(), import.publish);
        };
        let (PlanView { plan, .. }, _) = self.open_workplan(&reference, None)?;
        self.supply_revision(&plan, given, None, import.publish)
    }

    pub(super) fn supply_plan(
        &self,
        mut given: PlanText,
        description: Option<String>,
        cwd: Option<&Path>,
        publish: Option<bool>,
    ) -> Result<PlanView> {
        let cwd = self.settings.planning_dir(cwd)?;
        if given.title.is_empty() {
            given.title = text::one_line(given.workplan.summary.lines().next().unwrap_or(""), 200);
        }
        let description = description.unwrap_or(given.workplan.summary.clone());
        let description = self.settings.secrets.redact(description);
        given.references.extend(render::references(&[&description], &[]));
        let (title, draft) = self.draft_of(given, &description)?;
        let publish = self.publishing(publish);
        self.add_revision(Author::Caller(Box::new(draft)), publish, |db| {
            db.insert_plan(&cwd, &title, &description, None)
        })
    }

    /// If `edited` names the revision that it was made from, that has to be the one that stands.
    pub(super) fn supply_revision(
        &self,
        plan: &Plan,
        mut given: PlanText,
        edited: Option<u32>,
        publish: Option<bool>,
    ) -> Result<PlanView> {
        if given.title.is_empty() {
            given.title.clone_from(&plan.title);
        }
        let (title, draft) = self.draft_of(given, &plan.description)?;
        self.add_revision(
            Author::Caller(Box::new(draft)),
            self.publishing_after(plan, publish),
            |db| {
                let standing = plan::current(&db.revisions(plan.id)?).map_or(0, |it| it.number);
                if edited.is_some_and(|edited| edited != standing) {
                    let message = format!("{} has got revision {standing} meanwhile", plan.id);
                    return Err(Code::Conflict.error(message, "Edit that one."));
                }
                db.retitle_plan(plan.id, &title, &plan.description).map(|()| plan.id)
            },
        )
    }

    /// Holds a plan from any source to the same limits. Also returns its title.
    fn draft_of(&self, mut given: PlanText, description: &str) -> Result<(String, Draft)> {
        let redact = |text| self.settings.secrets.redact(text);
        self.refuse_keys_in(given.workplan.steps.iter().flat_map(|step| &step.checks))?;
        let mut json = serde_json::to_value(&given.workplan)?;
        json::change_strings(&mut json, &redact);
        let checked = request::Plan::parse(json)?;
        given.workplan = checked.into_workplan().tidied().validated().map_err(|problem| {
            Error::invalid(
                format!("the plan cannot be run: {problem}"),
                "Correct that, and try again.",
            )
        })?;
        given.title = redact(text::one_line(&given.title, 750));
        given.references.dedup();
        let language = Language::for_request(&format!("{}{description}", given.title));
        let markdown = redact(given.write(language));
        Ok((given.title, Draft { markdown, workplan: Some(given.workplan), ..Draft::default() }))
    }
}

pub struct Import {
    pub title: Option<String>,
    /// The plan that it is a revision of. Without one it is a new plan.
    pub into: Option<String>,
    pub cwd: Option<PathBuf>,
    pub publish: Option<bool>,
}

/// A text that has no steps yet is offered as it is, or else as the details of a plan to fill in.
fn form_of(plan: &Plan, draft: Option<&Draft>) -> String {
    let markdown = draft.map_or(&plan.description, |draft| &draft.markdown);
    let workplan = match draft.and_then(|draft| draft.workplan.clone()) {
        Some(workplan) => workplan,
        None if markdown.contains("\n## Steps") || markdown.contains("\n## 步骤") => {
            return markdown.clone();
        }
        None => Workplan {
            summary: plan.title.clone(),
            details: markdown.clone(),
            acceptance_criteria: vec![plan.title.clone()],
            steps: vec![Step {
                id: StepId::new("first"),
                title: plan.title.clone(),
                ..Step::default()
            }],
        },
    };
    let references = plan_text::read(markdown, None).map(|it| it.references).unwrap_or_default();
    let language = Language::for_request(&format!("{}{}", plan.title, plan.description));
    PlanText { title: plan.title.clone(), workplan, references }.write(language)
}

fn read_text(text: &str, name: &Path) -> Result<PlanText> {
    plan_text::read(text, None).map_err(|problem| {
        Error::invalid(format!("{}: {problem}", name.display()), "Correct that, and try again.")
    })
}

fn read_json(text: &str, name: &Path) -> Result<PlanText> {
    let in_file = |message: String| format!("{}: {message}", name.display());
    let mut json: Value = serde_json::from_str(text).map_err(|error| {
        Error::invalid(in_file(error.to_string()), "Correct the JSON, and try again.")
    })?;
    // Our own reply about a plan says much more than the plan.
    if let Some(reply) = json.as_object_mut().filter(|json| json.contains_key("plan_id")) {
        reply.retain(|key, _| request::Plan::PARAMS.iter().any(|param| param.name == key));
    }
    let given = request::Plan::parse(json);
    given.map(PlanText::from).map_err(|error| Error::invalid(in_file(error.message), error.hint))
}

//! `plan edit` and `plan import`: plans that a person writes.

use std::path::PathBuf;

use super::{default_cwd, show};
use crate::{
    cli::{
        App, InputFile, render,
        term::{self, PLAIN, WARY},
    },
    domain::workplan::Step,
    error::{Code, Error, IoContext, Result},
    id::StepId,
    os,
    service::{Import, LARGEST_PLAN, view::PlanView},
};

#[derive(clap::Args)]
pub struct ImportArgs {
    /// JSON, or Markdown as `plan show` prints it; - for standard input
    file: PathBuf,
    /// Instead of the file's own
    #[arg(long)]
    title: Option<String>,
    /// Make it a revision of this plan, instead of a new one
    #[arg(long, value_name = "ID")]
    into: Option<String>,
    /// Also publish it on GitHub
    #[arg(long)]
    publish: bool,
}

pub fn import(app: &App, ImportArgs { file, title, into, publish }: ImportArgs) -> Result<bool> {
    let InputFile { name, text } = InputFile::read(&file, LARGEST_PLAN)?;
    let import = Import { title, into, cwd: default_cwd(app)?, publish: publish.then_some(true) };
    Ok(show(app, &app.service.import_plan(&text, name, import)?))
}

/// Opens the plan in the user's editor until it is sound or they give up. `None` if unchanged.
pub fn edit(app: &App, reference: &str) -> Result<Option<PlanView>> {
    let form = app.service.open_plan_form(reference)?;
    let (plan, path) = (form.plan, form.path.display());
    if form.is_resumed {
        term::note("This is the text that you last left. Empty it to give it up.");
    }
    let kept = format!("Your text is kept in {path}.");
    loop {
        if !os::editor::edit(&form.path).cannot("edit", &form.path)? {
            let hint =
                format!("{kept} Check VISUAL and EDITOR, and `plan edit {plan}` opens it again.");
            return Err(Code::Unavailable.error("the editor ended with an error", hint));
        }
        let error = match app.service.save_plan_form(&form) {
            Ok(saved) => return Ok(saved),
            Err(error) => error,
        };
        if error.code == Code::Conflict {
            return Err(error.with_hint(format!(
                "{kept} Edit the new revision, or save yours over it with \
                 `plan import FILE --into {plan}`."
            )));
        }
        let error = error.with_hint(format!("{kept} `plan edit {plan}` opens it again."));
        if app.json || !term::is_interactive() {
            return Err(error);
        }
        render::error(&error);
        if !term::confirm("Edit it again now?") {
            return Err(Error::invalid(format!("{plan} was left as it was"), error.hint));
        }
    }
}

/// What the text was taken to mean, so that a check that was read as prose shows at once.
pub fn outline(view: &PlanView) {
    let Some(workplan) = &view.revision().draft.workplan else { return };
    let row = |step: &Step| {
        let after: Vec<&str> = step.depends_on.iter().map(StepId::as_str).collect();
        let checks = match &step.checks[..] {
            [] => (WARY, "none, so it waits for your review".into()),
            checks => (PLAIN, checks.join("; ")),
        };
        [(PLAIN, step.id.to_string()), (PLAIN, after.join(", ")), checks]
    };
    term::table(["STEP", "AFTER", "CHECKS"], &workplan.steps.iter().map(row).collect::<Vec<_>>());
}

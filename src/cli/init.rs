//! `init`.

use serde_json::json;

use super::{
    App, here,
    term::{self, GOOD, NOTED, PLAIN, field},
};
use crate::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Print the file and change nothing
    #[arg(long)]
    print: bool,
}

pub fn run(app: &App, args: Args) -> Result<bool> {
    let (path, template) = app.service.propose_project_file(&here()?);
    if !args.print {
        app.service.write_project_file(&path, &template)?;
    }
    let (path, setup) = (path.to_string_lossy(), template.setup.join(" && "));
    let reply = json!({
        "path": path,
        "written": !args.print,
        "found": template.kinds,
        "checks": template.checks,
        "setup": Some(&setup).filter(|setup| !setup.is_empty()),
    });
    app.output(&reply, || {
        if args.print {
            return term::print_exactly(&template.text());
        }
        field("wrote", GOOD, &path);
        if template.checks.is_empty() {
            return field("next", NOTED, "No test command was found. Add yours to `checks` there.");
        }
        field("found", PLAIN, &template.kinds.join(", "));
        field("checks", PLAIN, &template.checks.join("\n"));
        if !setup.is_empty() {
            field("setup", PLAIN, &setup);
        }
        field("next", NOTED, "See that the checks pass for you, and commit the file.");
    });
    Ok(true)
}

//! What a worktree lacks, and how its checks might not be of its own code.

use std::path::Path;

use super::Supplies;
use crate::{
    domain::{
        delivery::Worktree,
        evidence::some_of,
        task::{Report, WarningKind},
    },
    project::{Site, leaks, python, requirements, scripts},
};

impl Supplies<'_> {
    pub fn warn(&self, site: &Site, checks: &[String], report: &mut Report) {
        let lead = "These were not copied to the worktree, so provide them with `setup`";
        let lacking = [self.copier.failures(), self.unignored_and_lacking()].concat();
        report.warn_of(WarningKind::NotCopied, lead, &lacking);

        let redirected = Vec::from_iter(self.redirected.clone());
        let lead = "These Pythons have the checkout's code installed. Their imports are redirected \
                    to the worktree, unless a script replaces PYTHONPATH";
        report.warn_of(WarningKind::ImportsRedirected, lead, &redirected);

        let lead = "The checks may test or change the checkout instead of the worktree";
        report.warn_of(WarningKind::UsesCheckout, lead, &self.leaks(site, checks, &redirected));
    }

    /// A run's first commit leaves secret files out, so its steps get only the ignored ones.
    fn unignored_and_lacking(&self) -> Vec<String> {
        let is_in = |top: &Path, path: &Path| top.join(path).symlink_metadata().is_ok();
        let Worktree { repository, root, .. } = self.worktree;
        let named = self.inventory.named_but_not_ignored.iter();
        let lacking = named.filter(|path| is_in(repository, path) && !is_in(root, path));
        lacking.map(|path| format!("{} (git does not ignore it)", path.display())).collect()
    }

    fn leaks(&self, site: &Site, checks: &[String], redirected: &[String]) -> Vec<String> {
        let mut found = Vec::new();
        for check in checks {
            if let Some(clause) = leaks::check_naming_checkout(site, check) {
                found.push(clause);
            } else if !redirected.is_empty()
                && leaks::evades_hook(&scripts::with_scripts(check, &site.dir))
            {
                let pythons = some_of(redirected);
                found.push(format!("`{check}` imports from the checkout, through {pythons}"));
            }
        }
        let inventory = &self.inventory;
        for folder in
            inventory.venvs.iter().chain(&inventory.node_modules).chain(&inventory.cargo_targets)
        {
            if leaks::is_linked(folder, self.worktree) {
                found.push(format!("{} is linked to the checkout's own", folder.display()));
            }
        }
        if !checks.is_empty()
            && !checks.iter().any(|check| requirements::installs(check))
            && let Some(venv) = site.venv()
        {
            for package in python::installed_as_copies(&venv, self.worktree) {
                found.push(format!("{package} is installed as a copy, not in editable mode"));
            }
        }
        found
    }
}

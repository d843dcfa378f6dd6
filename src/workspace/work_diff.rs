//! The user's commits and uncommitted work, as a diff for a model to judge.

use std::{fs, path::Path};

use super::{Found, Prober, Repository};
use crate::{error::Result, id::CommitId, text};

impl Repository<'_> {
    /// What `head` adds since it left `base`. With no `head`: HEAD and all uncommitted work.
    pub fn diff(&self, base: &CommitId, head: Option<&CommitId>) -> Result<String> {
        let (base, head) = (base.as_str(), head.map(CommitId::as_str));
        let fork = self
            .git
            .line(&["merge-base", base, head.unwrap_or("HEAD")])
            .unwrap_or_else(|_| base.into());
        // Plumbing, so that the user's diff settings do not apply and their index is not refreshed.
        let patch = match head {
            Some(head) => {
                self.git.run(&["diff-tree", "-r", "-p", "-M", "--relative", &fork, head])?
            }
            None => self.git.run(&["diff-index", "-p", "-M", "--relative", &fork])?,
        };
        let mut diff: String =
            super::sections(&patch).into_iter().map(text::file::decode_diff).collect();
        if head.is_none() {
            self.append_untracked(&mut diff)?;
        }
        Ok(diff)
    }

    fn append_untracked(&self, diff: &mut String) -> Result<()> {
        let mut prober = Prober::new(self.dir);
        for path in self.git.untracked()? {
            let is_small = matches!(prober.probe(&path), Found::File(..1_000_000));
            let has_room = diff.len() < 64 << 20;
            let content =
                if is_small && has_room { read_text(&self.dir.join(&path)) } else { None };
            let name = path.display();
            diff.push_str(&format!("diff --git a/{name} b/{name}\nnew file\n"));
            diff.push_str(&format!("--- /dev/null\n+++ b/{name}\n@@ untracked @@\n"));
            for line in content.as_deref().unwrap_or("(not shown)").lines() {
                diff.extend(["+", line, "\n"]);
            }
        }
        Ok(())
    }
}

/// `None` if the file is unreadable or binary.
fn read_text(path: &Path) -> Option<String> {
    let bytes = fs::read(path).ok()?;
    if text::file::is_binary(&bytes) { None } else { Some(text::file::decode(&bytes).into_owned()) }
}

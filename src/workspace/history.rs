//! Reading the user's commits. Nothing here writes to their repository.

use std::{fs, path::Path};

use super::{Found, Prober, git, git::Git};
use crate::{
    error::{Code, Error, IoContext, Result},
    id::CommitId,
    os::child::Exit,
    text,
};

pub struct Repository<'a> {
    pub(super) dir: &'a Path,
    pub(super) root: &'a Path,
    pub(super) git: Git,
}

impl<'a> Repository<'a> {
    /// The repository that `dir` is in. `remedy` is the hint if there is none.
    pub fn around(dir: &'a Path, remedy: &str) -> Result<Self> {
        let missing =
            || Error::invalid(format!("{} is not in a git repository", dir.display()), remedy);
        Ok(Self {
            dir,
            root: git::repository_root(dir).ok_or_else(missing)?,
            git: Git::user(dir).config("core.quotePath=false"),
        })
    }

    /// The way from the top of the repository down to the directory.
    pub fn prefix(&self) -> &'a Path {
        self.dir.strip_prefix(self.root).unwrap_or(Path::new(""))
    }

    pub fn find_commit(&self, name: &str) -> Result<Option<CommitId>> {
        let found = self.git.attempt(
            &["rev-parse", "--verify", "-q", "--end-of-options", &format!("{name}^{{commit}}")],
            &[],
        )?;
        Ok((found.exit == Exit::Code(0)).then(|| CommitId::new(git::line(&found.stdout))))
    }

    pub fn commit(&self, name: &str) -> Result<CommitId> {
        self.find_commit(name)?.ok_or_else(|| {
            Code::NotFound.error(
                format!("`{name}` is no commit in {}", self.root.display()),
                "Give a branch, tag or commit id, and fetch it if need be.",
            )
        })
    }

    pub fn default_branch(&self) -> Result<&'static str> {
        for name in ["main", "origin/HEAD", "master", "trunk"] {
            if self.find_commit(name)?.is_some() {
                return Ok(name);
            }
        }
        Ok("HEAD")
    }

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
            super::sections(&patch).into_iter().map(text::file::decode_loosely).collect();
        if head.is_none() {
            let mut prober = Prober::new(self.dir);
            for path in self.git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])? {
                let is_small = matches!(prober.probe(&path), Found::File(..1_000_000))
                    && diff.len() < 64 << 20;
                let bytes = is_small.then(|| fs::read(self.dir.join(&path)).ok()).flatten();
                let content = bytes
                    .as_deref()
                    .map(text::file::decode_loosely)
                    .filter(|text| !text.contains('\0'));
                diff.push_str(&format!(
                    "diff --git a/{0} b/{0}\nnew file\n--- /dev/null\n+++ b/{0}\n@@ untracked @@\n",
                    path.display()
                ));
                diff.extend(
                    content
                        .as_deref()
                        .unwrap_or("(not shown)")
                        .lines()
                        .map(|line| format!("+{line}\n")),
                );
            }
        }
        Ok(diff)
    }

    /// Writes the directory's files, as they are in `commit`, to a new folder in `scratch`.
    pub fn export(&self, commit: &CommitId, scratch: &Path) -> Result<std::path::PathBuf> {
        let target = scratch.join("tree");
        fs::create_dir(&target).cannot("create", &target)?;
        let git_dir = self.git.line(&["rev-parse", "--absolute-git-dir"])?;
        let git = self
            .git
            .clone()
            .work_tree(&target, &scratch.join("index"))
            .env("GIT_DIR", git_dir)
            .env("GIT_LFS_SKIP_SMUDGE", "1");
        git.run(&["read-tree", "--no-sparse-checkout", commit.as_str()])?;
        git.run(&["checkout-index", "--all"])?;
        Ok(target.join(self.prefix()))
    }
}

//! Reading the user's commits. Nothing here writes to their repository.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Found, Prober,
    git::{self, Git},
};
use crate::{
    error::{Code, Error, Hint, IoContext, Result},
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
    /// The repository that `dir` is in. `hint` is for the error if there is none.
    pub fn around(dir: &'a Path, hint: impl Into<Hint>) -> Result<Self> {
        let missing =
            || Error::invalid(format!("{} is not in a git repository", dir.display()), hint);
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
        let revision = format!("{name}^{{commit}}");
        let args = ["rev-parse", "--verify", "-q", "--end-of-options", &revision];
        let found = self.git.attempt(&args, &[])?;
        if found.exit != Exit::Code(0) {
            return Ok(None);
        }
        Ok(Some(CommitId::new(git::line(&found.stdout))))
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
            self.append_untracked(&mut diff)?;
        }
        Ok(diff)
    }

    fn append_untracked(&self, diff: &mut String) -> Result<()> {
        let mut prober = Prober::new(self.dir);
        for path in self.git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])? {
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

    /// Writes the directory's files, as they are in `commit`, to a new folder in `scratch`.
    pub fn export(&self, commit: &CommitId, scratch: &Path) -> Result<PathBuf> {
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

/// `None` if the file is unreadable or binary.
fn read_text(path: &Path) -> Option<String> {
    let bytes = fs::read(path).ok()?;
    let content = text::file::decode_loosely(&bytes);
    if content.contains('\0') { None } else { Some(content.into_owned()) }
}

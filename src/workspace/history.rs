//! Reading the user's commits. Nothing here writes to their repository.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use super::{
    Found, Prober,
    git::{self, Git},
};
use crate::{
    domain::proposal::Home,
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

    /// The branch that is checked out.
    pub fn own_branch(&self) -> Result<Option<String>> {
        let name = git::line(&self.git.attempt(&["symbolic-ref", "-q", "HEAD"], &[])?.stdout);
        Ok(name.strip_prefix("refs/heads/").map(String::from))
    }

    /// `None` before the first commit.
    pub fn home(&self) -> Result<Option<Home>> {
        let Some(head) = self.find_commit("HEAD")? else { return Ok(None) };
        Ok(Some(Home { head, branch: self.own_branch()? }))
    }

    /// The user may since have committed to that branch, or gone to another whose commits are private.
    pub fn as_it_now_is(&self, began: &Home) -> Result<Home> {
        let head = match (&began.branch, self.home()?) {
            (Some(branch), _) => self.branch_tip(branch)?,
            (None, Some(Home { head, branch: None })) => {
                self.is_in_history_of(&began.head, &head)?.then_some(head)
            }
            (None, _) => None,
        };
        if let Some(head) = head {
            return Ok(Home { head, branch: began.branch.clone() });
        }
        if self.has(&began.head)?
            && (self.is_merged(&began.head)? || self.unpushed(&began.head)?.is_empty())
        {
            return Ok(began.clone());
        }
        // It has been amended or thrown away, so nothing may be built on it.
        let name = self.default_branch()?;
        Ok(Home { head: self.commit(name)?, branch: self.branch_tip(name)?.map(|_| name.into()) })
    }

    pub fn has(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.find_commit(commit.as_str())?.is_some())
    }

    /// Changed and new files that do not lie below the directory, from the top of the repository.
    pub fn uncommitted_outside(&self) -> Result<Vec<PathBuf>> {
        let git = Git::user(self.root);
        let mut paths = git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        paths.extend(git.paths(&["ls-files", "-z", "--modified"])?);
        paths.extend(git.paths(&["diff", "-z", "--cached", "--name-only"])?);
        paths.retain(|path| !path.starts_with(self.prefix()));
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// False too if the repository does not have the `commit`.
    pub fn is_in_history_of(&self, commit: &CommitId, tip: &CommitId) -> Result<bool> {
        self.git.succeeds(&["merge-base", "--is-ancestor", commit.as_str(), tip.as_str()])
    }

    /// Whether a branch that is not one of ours has this commit.
    pub fn is_merged(&self, tip: &CommitId) -> Result<bool> {
        let listing =
            ["for-each-ref", "--format=%(refname)", "--contains", tip.as_str(), "refs/heads"];
        let ours = format!("refs/heads/{}", self.branch_prefix()?);
        Ok(self.git.line(&listing)?.lines().any(|name| !name.starts_with(&ours)))
    }

    pub fn have_same_files(&self, one: &CommitId, other: &CommitId) -> Result<bool> {
        let tree = |commit: &CommitId| self.git.line(&["rev-parse", &format!("{commit}^{{tree}}")]);
        Ok(tree(one)? == tree(other)?)
    }

    /// The last commit that both have, or else `base`.
    pub fn fork_point(&self, base: &CommitId, head: &CommitId) -> Result<CommitId> {
        let found = self.git.attempt(&["merge-base", base.as_str(), head.as_str()], &[])?;
        let is_found = found.exit == Exit::Code(0);
        Ok(if is_found { CommitId::new(git::line(&found.stdout)) } else { base.clone() })
    }

    /// The paths that differ between two commits, from the top of the repository.
    pub fn written_and_removed(
        &self,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let list = |filter| {
            let options = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", filter];
            Git::user(self.root).paths(&[&options[..], &[from.as_str(), to.as_str()]].concat())
        };
        Ok((list("--diff-filter=d")?, list("--diff-filter=D")?))
    }

    /// The same in one list.
    pub fn differing(&self, one: &CommitId, other: &CommitId) -> Result<Vec<PathBuf>> {
        let (written, removed) = self.written_and_removed(one, other)?;
        Ok([written, removed].concat())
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
            super::sections(&patch).into_iter().map(text::file::decode).collect();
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

    /// Those of `paths`, which start at the directory, that are committed only in encrypted form.
    pub fn encrypted<P: AsRef<Path>>(&self, paths: &[P]) -> Result<HashSet<PathBuf>> {
        encrypted_among(&self.git, paths)
    }

    /// Writes the directory's files, as they are in `commit`, to a new folder in `scratch`.
    /// Encrypted files stay out.
    pub fn export(&self, commit: &CommitId, scratch: &Path) -> Result<PathBuf> {
        let target = scratch.join("tree");
        fs::create_dir(&target).cannot("create", &target)?;
        let git_dir = self.git.line(&["rev-parse", "--absolute-git-dir"])?;
        let git = Git::user(&target)
            .work_tree(&target, &scratch.join("index"))
            .env("GIT_DIR", git_dir)
            .env("GIT_LFS_SKIP_SMUDGE", "1");
        git.run(&["read-tree", "--no-sparse-checkout", commit.as_str()])?;
        let mut files = git.paths(&["ls-files", "-z"])?;
        let encrypted = encrypted_among(&git, &files)?;
        files.retain(|file| !encrypted.contains(file));
        git.feed(&["checkout-index", "-z", "--stdin"], &git::nul_list(&files))?;
        Ok(target.join(self.prefix()))
    }
}

/// Goes by the filter's name: `git-crypt`, transcrypt's `crypt`, `git-agecrypt` or `sops`.
fn encrypted_among<P: AsRef<Path>>(git: &Git, paths: &[P]) -> Result<HashSet<PathBuf>> {
    let output = git.feed(&["check-attr", "-z", "--stdin", "filter"], &git::nul_list(paths))?;
    let fields: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
    let is_encrypted = |[_, _, filter]: &[&[u8]; 3]| {
        let filter = String::from_utf8_lossy(filter);
        filter.contains("crypt") || filter.starts_with("sops")
    };
    // It answers in the order that it was asked.
    let answers = paths.iter().zip(fields.as_chunks().0);
    let encrypted = answers.filter(|(_, answer)| is_encrypted(answer));
    Ok(encrypted.map(|(path, _)| path.as_ref().into()).collect())
}

/// `None` if the file is unreadable or binary.
fn read_text(path: &Path) -> Option<String> {
    let bytes = fs::read(path).ok()?;
    if text::file::is_binary(&bytes) { None } else { Some(text::file::decode(&bytes).into_owned()) }
}

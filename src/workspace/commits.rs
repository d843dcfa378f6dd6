//! Our commits and branches, in the user's repository.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::{
    Edits, Repository,
    git::{self, Git},
    submodule,
};
use crate::{
    domain::area::leads_outside,
    error::{IoContext, Result},
    id::CommitId,
    os::capture::Leash,
};

const STEP_TRAILER: &str = "Workbuddy-Step";
const UNCOMMITTED: &str = "Uncommitted work at the start of the run\n";

pub struct Commit {
    pub id: CommitId,
    pub message: String,
}

impl Commit {
    /// The last line of the message of a step's commit.
    pub fn trailer_of(step: &str) -> String {
        format!("{STEP_TRAILER}: {step}")
    }

    pub fn is_marked_as(&self, step: &str) -> bool {
        self.message.lines().any(|line| line.trim() == Self::trailer_of(step))
    }

    /// Whether [`Repository::commit_as_it_is`] made it, or the commit that it is a rebase of.
    pub fn holds_uncommitted_work(&self) -> bool {
        self.message.starts_with(UNCOMMITTED)
    }
}

impl Repository<'_> {
    pub(super) fn committer(&self, git: Git) -> Result<Git> {
        // Our messages are UTF-8, whatever the user writes theirs in.
        let git = git.config("i18n.commitEncoding=UTF-8");
        if git.succeeds(&["var", "GIT_COMMITTER_IDENT"])? {
            return Ok(git);
        }
        Ok(git.config("user.name=workbuddy-mcp").config("user.email=workbuddy-mcp@localhost"))
    }

    fn commit_tree(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<CommitId> {
        let git = self.committer(self.git.clone())?;
        let mut args = vec!["commit-tree", tree];
        args.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        git.feed(&args, message.as_bytes()).map(|id| CommitId::new(git::line(&id)))
    }

    pub fn head_or_empty(&self) -> Result<CommitId> {
        let empty = || self.commit_tree(&self.git.line(&["mktree"])?, None, "Start\n");
        self.find_commit("HEAD")?.map_or_else(empty, Ok)
    }

    /// For adding files. It records what the disk has, whatever the user's settings would overlook.
    pub(super) fn adder(&self, leash: &Leash) -> Git {
        Git::user(self.root).with_true_case(self.root).config("core.safecrlf=false").on_leash(leash)
    }

    /// `head`, or if there is uncommitted work, a commit of it on top, without the new files that
    /// are private. `scratch` gets an index.
    pub fn commit_as_it_is(
        &self,
        head: &CommitId,
        scratch: &Path,
        is_private: impl Fn(&Path) -> bool,
        leash: &Leash,
    ) -> Result<CommitId> {
        // The user's own index knows which files they hide from git, or have not checked out.
        let (theirs, index) = (self.git.folder("--git-dir")?.join("index"), scratch.join("index"));
        copy_index(&theirs, &index).cannot("copy", &theirs)?;
        let git = self.adder(leash).config("core.splitIndex=false").env("GIT_INDEX_FILE", &index);

        let added =
            ["diff-index", "--cached", "--diff-filter=A", "--name-only", "-z", head.as_str()];
        let is_unwanted = |path: &PathBuf| is_private(path) || self.is_outward_link(path);
        if !git.run(&["ls-files", "-z"])?.is_empty() {
            git.run(&["add", "--update"])?;
        }
        let staged: Vec<PathBuf> = git.paths(&added)?.into_iter().filter(is_unwanted).collect();
        git.with_paths(&["update-index", "--force-remove"], &staged)?;
        let mut untracked = git.untracked()?;
        untracked.retain(|path| !is_unwanted(path) && !git::is_repository(&self.root.join(path)));
        git.add_by_force(&untracked)?;

        let tree = git.line(&["write-tree"])?;
        if tree == git.line(&["rev-parse", &format!("{head}^{{tree}}")])? {
            return Ok(head.clone());
        }
        self.commit_tree(&tree, Some(head.as_str()), UNCOMMITTED)
    }

    /// The files that HEAD has, relative to the directory.
    pub fn committed_files(&self) -> Result<HashSet<PathBuf>> {
        Ok(self.git.paths(&["ls-tree", "-r", "-z", "--name-only", "HEAD"])?.into_iter().collect())
    }

    /// Those of the paths that lie in a submodule. All are relative to the directory.
    pub fn in_submodules(&self, mut paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let submodules = submodule::list(self.dir)?;
        paths.retain(|path| submodules.iter().any(|submodule| path.starts_with(&submodule.path)));
        Ok(paths)
    }

    /// The commits that `tip` has and `base` has not.
    pub fn commits_between(&self, base: &CommitId, tip: &CommitId) -> Result<Vec<Commit>> {
        self.commits(&[&format!("{base}..{tip}")])
    }

    /// The commits of `tip` that no remote is known to have.
    pub fn unpushed(&self, tip: &CommitId) -> Result<Vec<Commit>> {
        self.commits(&[tip.as_str(), "--not", "--remotes"])
    }

    fn commits(&self, range: &[&str]) -> Result<Vec<Commit>> {
        // The user's configuration may ask for the log in another encoding.
        let args = [&["rev-list", "--encoding=UTF-8", "--format=%B%x00"], range].concat();
        let log = self.git.line(&args)?;
        let parse = |record: &str| {
            let (id, message) = record.trim_start().strip_prefix("commit ")?.split_once('\n')?;
            Some(Commit { id: CommitId::new(id), message: message.into() })
        };
        Ok(log.split('\0').filter_map(parse).collect())
    }

    /// The files of `commit` that have been edited or removed on disk, from the repository's top.
    pub fn edited_since(&self, commit: &CommitId, leash: &Leash) -> Result<Vec<PathBuf>> {
        let git = self.adder(leash).config("diff.autoRefreshIndex=true");
        let options = ["--no-renames", "--ignore-submodules=all", "--diff-filter=MD"];
        let args = [&["diff", "-z", "--name-only"], &options[..], &[commit.as_str(), "--"]];
        let mut paths = git.paths(&args.concat())?;
        paths.retain(|path| !self.is_outward_link(path));
        Ok(paths)
    }

    /// Commits these files as they are on disk, whatever has become of the index and HEAD.
    pub fn commit_files(
        &self,
        paths: &[PathBuf],
        parent: &CommitId,
        message: &str,
        scratch: &Path,
        leash: &Leash,
    ) -> Result<CommitId> {
        let git = self.adder(leash).config("core.splitIndex=false");
        let git =
            git.config("core.sparseCheckout=false").env("GIT_INDEX_FILE", scratch.join("index"));
        git.run(&["read-tree", parent.as_str()])?;
        git.with_paths(&["update-index", "--remove"], paths)?;
        self.commit_tree(&git.line(&["write-tree"])?, Some(parent.as_str()), message)
    }

    fn is_outward_link(&self, path: &Path) -> bool {
        fs::read_link(self.root.join(path)).is_ok_and(|target| leads_outside(path, &target))
    }

    /// In a worktree of ours: commits the edits that were made to the directory, on top of HEAD.
    pub fn commit_edits(&self, edits: &Edits, message: &str, leash: &Leash) -> Result<CommitId> {
        let git = self.adder(leash).config("core.fileMode=true").config("core.ignoreCase=false");
        let from_top = |paths: Vec<&Path>| -> Vec<PathBuf> {
            paths.into_iter().map(|path| self.prefix().join(path)).collect()
        };
        // By force, as the disk may have something else there: a link, or the name in another case.
        git.with_paths(&["update-index", "--force-remove"], &from_top(edits.removed()))?;
        git.add_by_force(&from_top(edits.written()))?;
        self.commit_tree(&git.line(&["write-tree"])?, Some("HEAD"), message)
    }

    /// A commit with the files of `commit`, on top of `parent`.
    pub fn commit_again(
        &self,
        commit: &CommitId,
        parent: &CommitId,
        message: &str,
    ) -> Result<CommitId> {
        self.commit_tree(&format!("{commit}^{{tree}}"), Some(parent.as_str()), message)
    }
}

/// With its time, by which git knows which entries to distrust. A new repository has none.
fn copy_index(source: &Path, copy: &Path) -> io::Result<()> {
    let Ok(meta) = source.metadata() else { return Ok(()) };
    fs::copy(source, copy)?;
    File::open(copy)?.set_modified(meta.modified()?)
}

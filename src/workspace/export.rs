//! The files of one of the user's commits, without those that git keeps encrypted.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use super::{
    Repository,
    git::{self, Git},
};
use crate::{
    error::{IoContext, Result},
    id::CommitId,
};

impl Repository<'_> {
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

//! The remote that a branch of ours is pushed to. Nothing else here reaches the network.

use super::Repository;
use crate::{
    domain::publication::Repo,
    error::{Code, Error, Result},
    id::CommitId,
    os::capture::Leash,
};

pub struct Remote {
    pub name: String,
    /// `owner/name` in lower case, unless its address is a local path.
    pub repository: Option<String>,
}

impl Repository<'_> {
    /// The one in `remote.pushDefault`, else `origin`, else the only one.
    pub fn push_remote(&self) -> Result<Remote> {
        let all = self.git.line(&["remote"])?;
        let all: Vec<&str> = all.lines().collect();
        let name = match (self.setting("remote.pushDefault")?, &all[..]) {
            (Some(chosen), _) => chosen,
            (None, [only]) => only.to_string(),
            (None, _) if all.contains(&"origin") => "origin".into(),
            (None, _) => {
                return Err(Code::NotFound.error(
                    format!("{} has no remote `origin` to push to", self.root.display()),
                    "Add it, or name another with `git config remote.pushDefault NAME`.",
                ));
            }
        };
        let mut repository = None;
        for key in ["url", "pushurl"] {
            let address = self.setting(&format!("remote.{name}.{key}"))?;
            repository = address.as_deref().and_then(repository_in).or(repository);
        }
        Ok(Remote { name, repository })
    }

    pub fn is_origin(&self, repo: &Repo) -> Result<bool> {
        let address = self.git.answer(&["remote", "get-url", "origin"])?.unwrap_or_default();
        let host = address.rsplit('@').next().unwrap_or_default();
        let host = host.split_once("://").map_or(host, |(_, rest)| rest).split([':', '/']).next();
        let host = host.unwrap_or_default().to_lowercase();
        // It may be an alias in ssh's configuration, such as `work` or `github.com-work`.
        let may_be_host =
            !host.contains('.') || host.contains(repo.host.split(':').next().unwrap_or(""));
        Ok(may_be_host && repository_in(&address).as_ref() == Some(&repo.name))
    }

    /// Whether the user has told gh which remote is the project's home.
    pub fn has_default_for_gh(&self) -> Result<bool> {
        self.git.succeeds(&["config", "--get-regexp", r"^remote\..*\.gh-resolved$"])
    }

    fn setting(&self, key: &str) -> Result<Option<String>> {
        Ok(self.git.answer(&["config", "--get", key])?.filter(|value| !value.is_empty()))
    }

    /// Asks the remote itself, at the address that a push would go to.
    pub fn tip_on(&self, remote: &Remote, branch: &str, leash: &Leash) -> Result<Option<CommitId>> {
        let address = self.git.line(&["remote", "get-url", "--push", "--", &remote.name])?;
        let name = format!("refs/heads/{branch}");
        let git = self.git.clone().on_leash(leash);
        let listing = git.line(&["ls-remote", "--", &address, &name]).map_err(unreachable)?;
        let mut found = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(found.find(|(_, listed)| *listed == name).map(|(id, _)| CommitId::new(id)))
    }

    /// Pushes this one commit to this one branch, and never by force, whatever the settings say.
    ///
    /// The user's hooks run: one may look for secrets, and LFS uploads its files in one.
    pub fn push(
        &self,
        remote: &Remote,
        commit: &CommitId,
        branch: &str,
        leash: &Leash,
    ) -> Result<()> {
        let git = self.git.clone().with_hooks().on_leash(leash);
        let git = git.config(&format!("remote.{}.mirror=false", remote.name));
        let target = format!("{commit}:refs/heads/{branch}");
        let options = ["--quiet", "--no-force", "--no-follow-tags", "--recurse-submodules=no"];
        let args = [&["push"], &options[..], &["--", &remote.name, &target]].concat();
        git.run(&args).map(drop).map_err(unreachable)
    }
}

fn unreachable(error: Error) -> Error {
    error.with_hint(
        "Fix what git or your pre-push hook reports, then try again. Git cannot ask for a \
         password here: if it needs one, use an SSH agent or `gh auth setup-git`.",
    )
}

/// In `https://host/owner/name.git`, `ssh://host/owner/name` or `git@host:owner/name`.
fn repository_in(address: &str) -> Option<String> {
    let path = match address.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?.1,
        None => address.split_once(':').filter(|(host, _)| !host.contains('/'))?.1,
    };
    let path = path.trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    let is_plain =
        |character: char| character.is_ascii_alphanumeric() || "-._/".contains(character);
    (path.split('/').count() == 2 && path.chars().all(is_plain)).then(|| path.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::repository_in;

    #[test]
    fn every_form_of_address_names_its_repository_and_a_path_names_none() {
        for address in [
            "https://user:secret@github.com/Acme/app.git",
            "ssh://git@github.com:22/acme/app/",
            "git@github-work:acme/app.git",
        ] {
            assert_eq!(repository_in(address).as_deref(), Some("acme/app"));
        }
        for address in ["/srv/acme/app.git", "file:///acme/app", "../a:b/c", "host:a/b/c"] {
            assert_eq!(repository_in(address), None);
        }
    }
}

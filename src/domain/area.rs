//! A task's work area: the folder that its snapshots cover.

use std::path::{Component, Path, PathBuf};

/// In place it is the task's directory. In a worktree it is the whole repository, since a worker
/// may change a lock file above its directory, and the checks then rely on that.
pub struct Area {
    pub root: PathBuf,
    /// The way from the root down to the task's directory.
    pub prefix: PathBuf,
}

impl Area {
    /// A path from the root, as callers see it: from the task's directory, with `..` if need be.
    pub fn relative(&self, path: &Path) -> PathBuf {
        let shared = self.prefix.iter().zip(path).take_while(|(a, b)| a == b).count();
        let up = self.prefix.iter().skip(shared).map(|_| "..".as_ref());
        up.chain(path.iter().skip(shared)).collect()
    }

    pub fn name(&self, path: &Path) -> String {
        self.relative(path).to_string_lossy().into_owned()
    }

    pub fn names<P: AsRef<Path>>(&self, paths: impl IntoIterator<Item = P>) -> Vec<String> {
        paths.into_iter().map(|path| self.name(path.as_ref())).collect()
    }

    /// The reverse of [`Self::relative`]. `None` if the path leaves the area.
    pub fn resolve(&self, relative: &Path) -> Option<PathBuf> {
        follow(&self.prefix, relative)
    }
}

/// Whether a link at this path in a tree, with this target, points out of the tree.
pub fn leads_outside(link: &Path, target: &Path) -> bool {
    link.parent().and_then(|folder| follow(folder, target)).is_none()
}

/// The way back up from the end of a relative `path` to its start.
pub fn way_up(path: &Path) -> PathBuf {
    path.iter().map(|_| "..").collect()
}

/// Where `path` leads from a folder of a tree, by its text alone.
pub fn follow(folder: &Path, path: &Path) -> Option<PathBuf> {
    let mut end = folder.to_owned();
    for part in path.components() {
        match part {
            Component::Normal(name) => end.push(name),
            Component::CurDir => {}
            Component::ParentDir if end.pop() => {}
            _ => return None,
        }
    }
    Some(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_named_from_the_tasks_directory_and_back() {
        let area = Area { root: "/w".into(), prefix: "crates/app".into() };
        for (path, name) in [
            ("crates/app/a", "a"),
            ("crates/lib/b", "../lib/b"),
            ("Cargo.lock", "../../Cargo.lock"),
        ] {
            assert_eq!(area.name(path.as_ref()), name);
            assert_eq!(area.resolve(name.as_ref()), Some(path.into()));
        }
        assert_eq!(area.resolve("../../..".as_ref()), None);
    }

    #[test]
    fn a_link_leads_outside_if_it_is_absolute_or_climbs_too_far() {
        let leads = |target: &str| leads_outside("a/link".as_ref(), target.as_ref());
        assert_eq!(["b", "../b", "../../b", "/b"].map(leads), [false, false, true, true]);
    }
}

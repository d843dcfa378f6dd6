//! A worktree on a runner. It is a repository of its own, whose one commit holds the files that it
//! was sent.

use std::{fs, path::Path};

use crate::{
    domain::evidence::Snapshot,
    error::{IoContext, Result},
    os, text,
    workspace::{
        Journal, Snapshots, Unpacked,
        git::Git,
        manifest::Manifest,
        submodule::{Nested, index_record},
    },
};

/// The files are the user's exact bytes, to which their filters have been applied already.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

pub struct Replica<'a> {
    pub root: &'a Path,
    pub parcel: &'a Unpacked,
    /// The user's ignore rules that are in no file of the project.
    pub excludes: &'a str,
    /// So that `setup` can check them out again.
    pub empties_submodules: bool,
}

impl Replica<'_> {
    /// Whatever was at its root is removed.
    pub fn create(&self, snapshots: &Snapshots, journal: &Journal) -> Result<()> {
        let (root, snapshot) = (self.root, &self.parcel.snapshot);
        super::remove_scratch(root)?;
        let git = self.init(snapshots)?;
        git.run(&["read-tree", "--reset", "-u", snapshot.tree.as_str()])?;

        let manifest = snapshots.manifest(snapshot)?;
        let mut gitlinks = Vec::new();
        for (path, nested) in manifest.repositories {
            let Nested::Submodule(id) = nested else { continue };
            let folder = root.join(&path);
            if self.empties_submodules {
                os::file::remove_tree(&folder).cannot("remove", &folder)?;
            }
            fs::create_dir_all(&folder).cannot("create", &folder)?;
            gitlinks.extend(index_record(&path, &id));
        }
        let mut tree = snapshot.tree.to_string();
        if !gitlinks.is_empty() {
            git.feed(&["update-index", "-z", "--index-info"], &gitlinks)?;
            tree = git.line(&["write-tree"])?;
        }
        let commit = git.line(&["commit-tree", "-m", "The files of the task", &tree])?;
        git.run(&["update-ref", "HEAD", &commit])?;

        if !manifest.stamps.is_empty() {
            let manifest = Some(snapshots.keep(&Manifest::default())?);
            let checked_out = Snapshot { manifest, ..snapshot.clone() };
            snapshots.merge_parcel(self.parcel, &checked_out, root, journal)?;
        }
        for (path, mode) in manifest.modes.iter().rev().filter(|(it, _)| root.join(it).exists()) {
            mode.apply_to(&root.join(path)).cannot("write", &root.join(path))?;
        }
        Ok(())
    }

    fn init(&self, snapshots: &Snapshots) -> Result<Git> {
        let git_dir = self.root.join(".git");
        fs::create_dir_all(git_dir.join("info")).cannot("create", &git_dir)?;
        let git = Git::private(&git_dir)
            .work_tree(self.root, &git_dir.join("index"))
            .config("user.name=workbuddy-mcp")
            .config("user.email=workbuddy-mcp@localhost");
        git.run(&["init", "--quiet", "--template=", "--object-format=sha1"])?;
        // The rules of this machine's user would keep files from coming back.
        git.run(&["config", "core.excludesFile", "/dev/null"])?;
        let objects = snapshots.path().join("objects").into_os_string().into_encoded_bytes();
        for (name, content) in [
            ("objects/info/alternates", &objects[..]),
            ("info/attributes", ATTRIBUTES.as_bytes()),
            ("info/exclude", self.excludes.as_bytes()),
        ] {
            fs::write(git_dir.join(name), content).cannot("write to", &git_dir)?;
        }
        Ok(git)
    }
}

/// The ignore rules that hold in `dir`, but are in none of its files.
pub fn excludes_of(dir: &Path) -> Result<String> {
    let git = Git::user(dir);
    let configured = git.attempt(&["config", "--path", "--null", "core.excludesFile"], &[])?.stdout;
    let of_user = match configured.strip_suffix(b"\0") {
        Some(path) => dir.join(os::path_from_bytes(path)),
        None => std::env::var_os("XDG_CONFIG_HOME")
            .filter(|folder| !folder.is_empty())
            .map_or(std::env::home_dir().unwrap_or_default().join(".config"), Into::into)
            .join("git/ignore"),
    };
    let of_repository = git.folder("--git-common-dir")?.join("info/exclude");
    let rules = [of_user, of_repository].map(|path| text::file::read(&path, 1 << 20));
    Ok(rules.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

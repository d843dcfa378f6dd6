//! `node_modules`, as npm and pnpm make it. Its links to a workspace's packages are relative, so in
//! a copy they lead to the worktree's.

use std::{fs, io, path::Path};

use super::relocation::Relocation;

/// Bundlers keep their caches there, keyed by absolute paths.
pub fn is_cache(path: &Path) -> bool {
    let is_cache =
        [".cache", ".vite", ".vite-temp", ".tmp"].iter().any(|name| path.ends_with(name));
    is_cache && path.parent().is_some_and(|parent| parent.ends_with("node_modules"))
}

/// pnpm writes absolute paths into its launchers, and into its notes at the top.
pub fn relocate(modules: &Path, relocation: &Relocation) -> io::Result<()> {
    for entry in fs::read_dir(modules)? {
        relocation.rewrite(&entry?.path(), false)?;
    }
    for entry in ignore::WalkBuilder::new(modules).standard_filters(false).build().flatten() {
        if entry.path().parent().is_some_and(|folder| folder.ends_with(".bin")) {
            relocation.rewrite(entry.path(), true)?;
        }
    }
    Ok(())
}

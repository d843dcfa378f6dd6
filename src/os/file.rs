//! Files where the platform shows through: permissions, links and atomic replacement.

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt, symlink},
    path::Path,
};

/// Writes a file so that a reader, or a crash, sees all of it or none.
///
/// Keeps the permissions of the file that it replaces, and makes missing folders.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(old) = path.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(content)?;
    draft.as_file().sync_data()?;
    draft.persist(path).map(drop).map_err(|failed| failed.error)
}

/// The permissions of a folder that only its owner may enter.
pub fn private() -> Permissions {
    Permissions::from_mode(0o700)
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(private().mode()).create(path)
}

pub fn link(target: &Path, path: &Path) -> io::Result<()> {
    symlink(target, path)
}

/// Opens the file only if its mode leaves any doubt.
pub fn is_readable(path: &Path, meta: &Metadata) -> bool {
    meta.permissions().mode() & 0o444 == 0o444 || File::open(path).is_ok()
}

/// The one bit of a mode that git records.
pub fn owner_may_run(meta: &Metadata) -> bool {
    meta.permissions().mode() & 0o100 != 0
}

/// Reading and writing as in `model`. If `executable`, whoever may read it may run it.
pub fn permissions_like(model: &Metadata, executable: bool) -> Permissions {
    let mode = model.permissions().mode() & 0o666;
    Permissions::from_mode(if executable { mode | (mode & 0o444) >> 2 } else { mode })
}

//! Writing a file so that a reader, or a crash, sees all of it or none.

use std::{
    fs::{
        Permissions, {self},
    },
    io::{
        Write, {self},
    },
    os::unix::fs::PermissionsExt,
    path::Path,
};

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

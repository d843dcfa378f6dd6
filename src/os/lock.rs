//! File locks, which the system releases however their holder dies.

use std::{fs::File, io, path::Path};

/// Waits for the lock at `path`. It is held until every copy of the file is closed.
pub fn exclusive(path: &Path) -> io::Result<File> {
    let file = File::options().create(true).append(true).open(path)?;
    file.lock()?;
    Ok(file)
}

/// Whether someone holds the lock. In doubt it says yes, since a no gets their work swept away.
pub fn is_held(path: &Path) -> bool {
    match File::open(path) {
        // Shared, so that two askers do not take each other for the holder.
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

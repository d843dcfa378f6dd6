//! File locks, which the system releases however their holder dies.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
    time::Duration,
};

use super::Backoff;

/// Waits for the lock at `path`. It is held until every copy of the file is closed.
pub fn exclusive(path: &Path) -> io::Result<File> {
    let file = File::options().create(true).append(true).open(path)?;
    file.lock()?;
    Ok(file)
}

/// The same, but `None` if the lock is still taken after `patience`.
pub fn within(path: &Path, patience: Duration) -> io::Result<Option<File>> {
    let file = File::options().create(true).append(true).open(path)?;
    let backoff = Backoff::up_to(Duration::from_millis(50));
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) if backoff.elapsed() < patience => backoff.pause(),
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// Whether someone holds the lock. In doubt it says yes, since a no gets their work swept away.
pub fn is_held(path: &Path) -> bool {
    match File::open(path) {
        // Shared, so that two askers do not take each other for the holder.
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

/// Blocks until nobody holds the lock, or returns at once if it cannot be opened.
pub fn wait_until_free(path: &Path) {
    let _ = File::open(path).and_then(|file| file.lock_shared());
}

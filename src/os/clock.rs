//! Our clock, against the one that dates files.

use jiff::Timestamp;

/// The present, as a boundary: no file is yet dated later, and all that are written from here on
/// will be. That is how we tell who wrote a file that no snapshot holds.
pub fn boundary() -> Timestamp {
    let now = Timestamp::now();
    #[cfg(target_os = "linux")]
    wait_for_file_clock(now);
    now
}

/// Linux dates files by a clock that moves only every few milliseconds, and so lags behind.
#[cfg(target_os = "linux")]
fn wait_for_file_clock(time: Timestamp) {
    use std::time::Duration;

    use nix::time::ClockId;

    /// In case someone sets the clock back just now.
    const LONGEST_WAIT: Duration = Duration::from_secs(1);

    let backoff = super::Backoff::up_to(Duration::from_millis(1));
    while let Ok(coarse) = ClockId::CLOCK_REALTIME_COARSE.now()
        && Duration::from(coarse) <= time.as_duration().unsigned_abs()
        && backoff.elapsed() < LONGEST_WAIT
    {
        backoff.pause();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::os::file::changed_at;

    #[test]
    fn a_boundary_parts_files_that_are_written_in_one_instant() {
        for _ in 0..20 {
            let folder = tempfile::tempdir().unwrap();
            let (before, after) = (folder.path().join("before"), folder.path().join("after"));
            fs::write(&before, "").unwrap();
            let boundary = boundary();
            fs::write(&after, "").unwrap();
            assert!(changed_at(&before.metadata().unwrap()) <= boundary);
            assert!(changed_at(&after.metadata().unwrap()) > boundary);
        }
    }
}

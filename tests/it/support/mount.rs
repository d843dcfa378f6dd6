//! Other kinds of disk. They need the mount namespace that `scripts/offline` makes.

use std::{
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use tempfile::TempDir;

use super::*;

/// Declare it after the world that it is in, so that it is unmounted first.
pub struct Mount {
    point: PathBuf,
    /// The program that serves it, and the folder that it serves.
    server: Option<(Child, TempDir)>,
}

impl Mount {
    pub fn small(point: &Path, megabytes: u32) -> Self {
        fs::create_dir_all(point).unwrap();
        let size = format!("size={megabytes}m");
        let mounted =
            Command::new("mount").args(["-t", "tmpfs", "-o", &size, "tmpfs"]).arg(point).status();
        assert!(mounted.unwrap().success(), "run this through scripts/offline");
        Self { point: point.into(), server: None }
    }

    pub fn ignoring_case(point: &Path) -> Self {
        fs::create_dir_all(point).unwrap();
        let tools =
            PathBuf::from(env::var_os("WB_TEST_TOOLS").expect("WB_TEST_TOOLS, as .ci/run sets it"));
        let (folder, outer_disk) = (TempDir::new().unwrap(), point.metadata().unwrap().dev());
        let mut server = Command::new(tools.join("venv/bin/python"))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/disks/ignore_case.py"))
            .args([folder.path(), point])
            .spawn()
            .unwrap();
        until("the mount", || {
            assert!(server.try_wait().unwrap().is_none(), "FUSE cannot mount here");
            (point.metadata().ok()?.dev() != outer_disk).then_some(())
        });
        Self { point: point.into(), server: Some((server, folder)) }
    }

    /// Takes all its free space but so many bytes, and returns the file that holds it.
    pub fn fill(&self, spare: u64) -> PathBuf {
        let filler = self.point.join("filler");
        assert!(fs::write(&filler, vec![1; 64 << 20]).is_err());
        let file = fs::File::options().write(true).open(&filler).unwrap();
        file.set_len(file.metadata().unwrap().len() - spare).unwrap();
        filler
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.point).status();
        if let Some((server, _)) = &mut self.server {
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}

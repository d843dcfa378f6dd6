//! Confines a child's writes with the operating system: Landlock on Linux, Seatbelt on macOS.

use std::{io, path::PathBuf, process::Command, time::Duration};

use super::{capture::capture, child::Exit};

/// Writing to these keeps nothing, and shells cannot do without them.
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// Fails if the confinement cannot even be set up. It starts nothing.
pub fn require_support() -> io::Result<()> {
    confine(Command::new("/bin/sh"), &[]).map(drop)
}

/// The same, by trying it, which also finds a profile that the system refuses.
pub fn probe() -> io::Result<()> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", ":"]);
    let ran = capture(confine(command, &[])?, &[], Duration::from_secs(20), None)?;
    if ran.exit != Exit::Code(0) {
        return Err(io::Error::other(format!("a shell does not start in it: {}", ran.stderr)));
    }
    Ok(())
}

/// Makes `command`, and all that it starts, unable to write anywhere but under `writable`.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
pub fn confine(mut command: Command, writable: &[PathBuf]) -> io::Result<Command> {
    use std::os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::CommandExt,
    };

    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
        path_beneath_rules,
    };
    use nix::{errno::Errno, libc};

    // Before version 3, a file anywhere could still be truncated.
    let writes = AccessFs::from_write(ABI::V3);
    let paths = writable.iter().cloned().chain(DEVICES.iter().map(PathBuf::from));
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(writes)
        .and_then(|ruleset| ruleset.create()?.add_rules(path_beneath_rules(paths, writes)));
    let unsupported = |cause: &dyn std::fmt::Display| {
        io::Error::other(format!("it needs Linux 6.2 or later with Landlock on ({cause})"))
    };
    let ruleset: Option<OwnedFd> = ruleset.map_err(|error| unsupported(&error))?.into();
    let ruleset = ruleset.ok_or_else(|| unsupported(&"no ruleset"))?;
    // SAFETY: between fork and exec this makes two plain system calls and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            nix::sys::prctl::set_no_new_privs()?;
            Ok(Errno::result(libc::syscall(
                libc::SYS_landlock_restrict_self,
                ruleset.as_raw_fd(),
                0,
            ))
            .map(drop)?)
        })
    };
    Ok(command)
}

/// Makes `command`, and all that it starts, unable to write anywhere but under `writable`.
#[cfg(not(target_os = "linux"))]
pub fn confine(command: Command, writable: &[PathBuf]) -> io::Result<Command> {
    const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
    if !std::path::Path::new(SANDBOX_EXEC).exists() {
        return Err(io::Error::other(format!("it needs {SANDBOX_EXEC}")));
    }
    let mut confined = Command::new(SANDBOX_EXEC);
    let mut profile = String::from("(version 1) (allow default) (deny file-write*)");
    profile += r#" (allow file-write* (regex #"^/dev/(ttys|fd/)[0-9]+$"))"#;
    // Here `mktemp` ignores TMPDIR, and makes its names in the user's own temporary folder.
    profile += r#" (allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/tmp\."))"#;
    let paths = writable.iter().cloned().chain(DEVICES.iter().map(PathBuf::from));
    // Paths go in as parameters, never into the text of the profile.
    for (index, path) in paths.filter_map(|path| path.canonicalize().ok()).enumerate() {
        let mut parameter = std::ffi::OsString::from(format!("PATH{index}="));
        parameter.push(path);
        confined.arg("-D").arg(parameter);
        profile += &format!(r#" (allow file-write* (subpath (param "PATH{index}")))"#);
    }
    confined.args(["-p", &profile]).arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => confined.env(name, value),
            None => confined.env_remove(name),
        };
    }
    if let Some(dir) = command.get_current_dir() {
        confined.current_dir(dir);
    }
    Ok(confined)
}

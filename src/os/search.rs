//! Where programs are usually installed. A desktop app gives its servers a bare PATH.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// Folders with one Node per version: the folder under HOME, and the way on to `node`.
pub const VERSIONED: &[(&str, &str)] = &[
    (".workbuddy/binaries/node/versions", "bin"),
    (".workbuddy-ai/binaries/node/versions", "bin"),
    (".nvm/versions/node", "bin"),
    (".local/share/fnm/node-versions", "installation/bin"),
    ("Library/Application Support/fnm/node-versions", "installation/bin"),
    (".local/share/mise/installs/node", "bin"),
    (".asdf/installs/nodejs", "bin"),
];
const UNDER_HOME: &[&str] = &[
    ".local/bin",
    ".codebuddy/bin",
    ".npm-global/bin",
    ".volta/bin",
    ".bun/bin",
    ".cargo/bin",
    "go/bin",
    ".local/share/pnpm",
    "Library/pnpm",
    ".pyenv/shims",
    ".local/share/mise/shims",
    ".asdf/shims",
];
const SYSTEM: &[&str] =
    &["/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/local/go/bin"];

/// What a desktop app's PATH may have, and a shell's has after the user's own folders.
const BARE: &[&str] =
    &["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

pub fn executable(name: &str) -> Option<PathBuf> {
    in_usual_places(name).find(|path| is_executable(path))
}

/// Relative entries are left out: they would resolve inside the task's directory.
pub fn path_dirs() -> impl Iterator<Item = PathBuf> {
    let dirs: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    dirs.into_iter().filter(|dir| dir.is_absolute())
}

/// Our PATH, with the folders of the user's shell that `install` has `recorded`, and last of all
/// the usual ones. Doing it twice changes nothing.
pub fn full_path(recorded: &[PathBuf]) -> OsString {
    let own = env::var_os("PATH").filter(|path| !path.is_empty()).unwrap_or(BARE.join(":").into());
    let mut dirs: Vec<PathBuf> = env::split_paths(&own).collect();
    if !recorded.iter().all(|dir| dirs.contains(dir)) {
        // What only we have comes first, such as an environment that was activated since.
        dirs.retain(|dir| {
            !recorded.contains(dir) && !BARE.iter().any(|bare| dir == Path::new(bare))
        });
        dirs.extend_from_slice(recorded);
    }
    let given = env::split_paths(&own).filter(|dir| dir.is_absolute());
    for dir in given.chain(usual_dirs().filter(|dir| dir.is_dir())) {
        if !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    join(dirs)
}

/// A folder with a colon in its name cannot be on a PATH.
pub fn join(dirs: impl IntoIterator<Item = PathBuf>) -> OsString {
    let fit = dirs.into_iter().filter(|dir| env::join_paths([dir]).is_ok());
    env::join_paths(fit).unwrap_or_default()
}

/// The first `name` in these folders.
pub fn find_in(path: &OsStr, name: &str) -> Option<PathBuf> {
    let dirs = env::split_paths(path).filter(|dir| dir.is_absolute());
    dirs.map(|dir| dir.join(name)).find(|file| is_executable(file))
}

fn usual_dirs() -> impl Iterator<Item = PathBuf> {
    let under_home = UNDER_HOME.iter().filter_map(|dir| Some(env::home_dir()?.join(dir)));
    under_home.chain(versioned_dirs(VERSIONED)).chain(SYSTEM.iter().map(PathBuf::from))
}

pub fn in_usual_places(name: &str) -> impl Iterator<Item = PathBuf> {
    path_dirs().chain(usual_dirs()).map(move |dir| dir.join(name))
}

/// Where desktop apps are kept, on a system that has such a place.
pub fn application_dirs() -> Vec<PathBuf> {
    if !cfg!(target_os = "macos") {
        return Vec::new();
    }
    let parents = [Some("/".into()), env::home_dir()].into_iter().flatten();
    parents.map(|parent: PathBuf| parent.join("Applications")).collect()
}

/// Whether the program would be found without PATH.
pub fn is_in_a_usual_place(program: &Path) -> bool {
    usual_dirs().any(|dir| Some(&*dir) == program.parent())
}

/// Newest version first.
pub fn versioned_dirs(managers: &'static [(&str, &str)]) -> impl Iterator<Item = PathBuf> {
    managers.iter().flat_map(|(folder, bin)| {
        let listing = env::home_dir().and_then(|home| fs::read_dir(home.join(folder)).ok());
        let mut versions: Vec<_> = listing.into_iter().flatten().flatten().collect();
        versions.sort_by_cached_key(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            let numbers = name.trim_start_matches('v').split('.').map(|part| part.parse().ok());
            std::cmp::Reverse(numbers.collect::<Vec<Option<u32>>>())
        });
        versions.into_iter().map(move |entry| entry.path().join(bin))
    })
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

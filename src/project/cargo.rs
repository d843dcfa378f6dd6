//! A warm start for Rust builds.
//!
//! Cargo takes a crate's artifacts for fresh if they are newer than its sources, wherever those
//! are. So a target folder is never shared, and only what was built from other people's crates is
//! copied.

use std::{
    collections::HashSet,
    env, fs, io,
    path::{Path, PathBuf},
};

use super::copy::Batch;

/// The folder that the user's settings have Cargo build in, if they name one.
pub fn configured_target(top: &Path) -> Option<PathBuf> {
    let variables = ["CARGO_BUILD_BUILD_DIR", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"];
    if let Some(folder) =
        variables.into_iter().filter_map(env::var_os).find(|folder| !folder.is_empty())
    {
        return Some(top.join(folder));
    }
    let home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or(env::home_dir().map(|home| home.join(".cargo")));
    for folder in top.ancestors().map(|folder| folder.join(".cargo")).chain(home) {
        for config in
            ["config", "config.toml"].iter().filter_map(|name| read_toml(&folder.join(name)))
        {
            let setting = |key: &str| config.get("build")?.get(key)?.as_str();
            if let Some(target) = setting("build-dir").or(setting("target-dir")) {
                return Some(folder.with_file_name("").join(target));
            }
        }
    }
    None
}

/// Adds the debug builds in `target` of the crates that `lock` takes from a registry or from git.
pub fn add_artifacts(batch: &mut Batch, lock: &Path, target: &Path, copy: &Path) -> io::Result<()> {
    let (profile, crates) = (target.join("debug"), outside_crates(lock));
    // A unit is named CRATE-HASH here. Its files elsewhere may have other names, but the same hash.
    let units = names(&profile.join(".fingerprint"));
    let parts = units.iter().filter_map(|unit| unit.rsplit_once('-'));
    let hashes: HashSet<&str> =
        parts.filter(|(name, _)| crates.contains(*name)).map(|(_, hash)| hash).collect();

    for folder in [".fingerprint", "build", "deps"] {
        for name in names(&profile.join(folder)) {
            let stem = name.split('.').next().unwrap_or_default();
            if stem.rsplit_once('-').is_some_and(|(_, hash)| hashes.contains(hash)) {
                let path = Path::new("debug").join(folder).join(&name);
                batch.add(&target.join(&path), &copy.join(&path), |_| false)?;
            }
        }
    }
    // Cargo writes this only when it makes the folder itself.
    let tag = "CACHEDIR.TAG";
    if !hashes.is_empty() && target.join(tag).exists() {
        batch.add(&target.join(tag), &copy.join(tag), |_| false)?;
    }
    Ok(())
}

/// Without any whose name a local crate has too.
fn outside_crates(lock: &Path) -> HashSet<String> {
    let lock = read_toml(lock).unwrap_or_default();
    let packages = lock.get("package").and_then(toml::Value::as_array).into_iter().flatten();
    let (mut outside, mut local) = (HashSet::new(), HashSet::new());
    for package in packages {
        let set = if package.get("source").is_some() { &mut outside } else { &mut local };
        set.extend(package.get("name").and_then(toml::Value::as_str).map(String::from));
    }
    &outside - &local
}

fn read_toml(path: &Path) -> Option<toml::Table> {
    fs::read_to_string(path).ok()?.parse().ok()
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

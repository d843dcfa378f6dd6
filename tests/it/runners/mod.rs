//! Tasks on a runner. The far side is the real binary, behind a script that stands in for `ssh`.
//! `real::engines` has the real sshd, podman and Kubernetes.

mod files;
mod forged;
mod links;
mod placing;
mod plans;
mod settings;
mod working;

use std::{fs, path::PathBuf};

use crate::support::*;

/// A host is a folder under `hosts`, which is its HOME and has its programs in `bin`. All that goes
/// to it passes through a `cat`, whose id is in the file `link`.
const SSH: &str = r#"#!/usr/bin/env bash
root=$(dirname "$0")/..
{ echo "$*"; env; } >> "$root/ssh.log"
while [ "$1" != -- ]; do shift; done
cd "$root/hosts/$2" 2>/dev/null || { echo "ssh: connect to host $2: refused" >&2; exit 255; }
echo "Welcome to $2"
exec env -i "HOME=$PWD" "PATH=$PWD/bin:$PATH" "FAKE_CLI_SCRIPT=$root/script.json" sh -c "exec $3" \
    < <(exec sh -c 'echo $$ > link; exec cat' 2>/dev/null)
"#;

/// The runner `far` is the host `one`, unless `table` says otherwise. This machine has no worker.
pub fn with_runner(world: World, table: Value) -> World {
    let usual = json!({"kind": "ssh", "hosts": ["one"]});
    let ssh = world.executable("bin/ssh", SSH);
    let path = format!("{}:{}", ssh.parent().unwrap().display(), std::env::var("PATH").unwrap());
    add_host(&world, "one");
    let runners = json!({"far": merged(usual, table)}).to_string();
    world.with("PATH", path).with("WB_RUNNERS", runners).with("WB_CLI", "/nowhere")
}

fn add_host(world: &World, name: &str) {
    let bin = host(world, name).join("bin");
    fs::create_dir_all(&bin).unwrap();
    std::os::unix::fs::symlink(BINARY, bin.join("workbuddy-mcp")).unwrap();
    std::os::unix::fs::symlink(fake_cli(), bin.join("codebuddy")).unwrap();
}

fn host(world: &World, name: &str) -> PathBuf {
    world.root.join("hosts").join(name)
}

/// A repository with these files, whose worker runs one script each time.
fn far_world(files: &[(&str, &str)], scripts: &[&str]) -> World {
    with_runner(World::new().repository(files).editing(scripts), json!({}))
}

fn far(extra: Value) -> Value {
    merged(json!({"runner": "far"}), extra)
}

fn calls_on(world: &World, name: &str) -> Vec<Value> {
    let log = fs::read_to_string(host(world, name).join(".fake-cli/calls.jsonl"));
    log.unwrap_or_default().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Waits for a process to write its id to a file in the HOME of the host `one`.
fn far_pid(world: &World, name: &str) -> i32 {
    world.pid_in(host(world, "one").join(name).to_str().unwrap())
}

/// The folders that we have on a host for its projects.
fn projects_on(world: &World, name: &str) -> Vec<PathBuf> {
    let cache = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let mut folders = folders_in(host(world, name).join(cache).join("workbuddy-mcp-runner"));
    folders.retain(|folder| !folder.ends_with("ports"));
    folders
}

fn worktrees_on(world: &World, name: &str) -> Vec<PathBuf> {
    let of_project = |project: PathBuf| folders_in(project.join("worktrees"));
    projects_on(world, name).into_iter().flat_map(of_project).collect()
}

fn folders_in(folder: PathBuf) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
}

fn until_empty(world: &World, name: &str) {
    until("the worktrees to go", || worktrees_on(world, name).is_empty().then_some(()));
}

fn until_gone(pid: i32) {
    until("the process to end", || (!is_alive(pid)).then_some(()));
}

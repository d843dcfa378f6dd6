//! Small projects, installed by the real npm, pnpm and Cargo. `python` has those of pip and uv.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::*;

/// A world with these pinned programs first on its PATH, each under the given name.
pub fn with_programs(programs: &[(&str, &str)]) -> World {
    let world = World::new();
    let bin = world.dir("bin");
    for (name, pinned) in programs {
        std::os::unix::fs::symlink(tool(pinned), bin.join(name)).unwrap();
    }
    // Rustup's and pyenv's stand-ins would look in the throwaway home.
    let cargo = Path::new(env!("CARGO")).parent().unwrap().display();
    let python = tool("../venv/bin/python").canonicalize().unwrap();
    let python = python.parent().unwrap().display();
    world.with("PATH", format!("{}:{cargo}:{python}:{}", bin.display(), env::var("PATH").unwrap()))
}

/// Every name, link and byte under `folder`, apart from git's own.
pub fn fingerprint(world: &World, folder: &str) -> String {
    let mut walk = ignore::WalkBuilder::new(world.project.join(folder));
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
    let mut lines = String::new();
    for entry in walk.sort_by_file_name(Ord::cmp).build() {
        let path = entry.unwrap().into_path();
        let meta = path.symlink_metadata().unwrap();
        let content = meta.is_file().then(|| Sha256::digest(std::fs::read(&path).unwrap()));
        let (link, permissions) = (path.read_link().ok(), meta.permissions());
        lines += &format!("{path:?} {permissions:?} {link:?} {content:x?}\n");
    }
    lines
}

pub fn work(world: &World, script: &str, extra: Value) -> Value {
    world.script(json!({"": [[{"bash": script}, {"say": "done"}], [{"say": "no idea"}]]}));
    let task = world.serve().run(isolated(extra));
    assert_eq!(task["toolTrace"][0]["ok"], true, "{script}: {task:#}");
    task
}

/// After `init`, a worktree's checks fail on `breaks` and pass on `mends`, and the checkout stays as
/// it was. Returns the task that passed.
pub fn tests_its_own_code(world: &World, breaks: &str, mends: &str) -> Value {
    assert!(world.run(&["init"]).status.success());
    let before = fingerprint(world, ".");
    let broken = work(world, breaks, json!({}));
    assert_has(&broken, json!({"checksPassed": false, "warnings": []}));
    assert_says(&broken["checks"], &["BROKEN"]);
    let mended = work(world, mends, json!({}));
    assert_eq!(mended["checksPassed"], true, "{mended:#}");
    assert!(fingerprint(world, ".") == before, "the checkout has changed");
    mended
}

fn node_workspace(world: World, manager: &str) -> World {
    let version = if manager == "npm" { "*" } else { "workspace:*" };
    let app = json!({
        "name": "app", "version": "1.0.0", "scripts": {"test": "runner"},
        "dependencies": {"lib": version, "runner": "file:../../runner-1.0.0.tgz"},
    });
    let top = json!({"name": "top", "private": true, "workspaces": ["packages/*"]});
    let world = world.repository(&[
        (".gitignore", "node_modules/\n"),
        ("package.json", &top.to_string()),
        ("packages/app/package.json", &app.to_string()),
        ("packages/app/test.js", "require('lib')\n"),
        ("packages/lib/package.json", r#"{"name": "lib", "version": "1.0.0"}"#),
        ("packages/lib/index.js", ""),
    ]);
    if manager == "pnpm" {
        world.write("pnpm-workspace.yaml", "packages: ['packages/*']\n");
    }
    for name in ["runner", "extra"] {
        let package = json!({"name": name, "version": "1.0.0", "bin": "run.js"});
        world.write(format!("../{name}/package.json"), package.to_string());
        world.write(
            format!("../{name}/run.js"),
            "#!/usr/bin/env node\nrequire(process.cwd() + '/test')\n",
        );
        world.sh(&format!("npm pack --silent ../{name}"));
    }
    world.sh(&format!("{manager} install --offline; git add -A; git commit -qm installed"));
    world
}

const BREAK_LIB: &str = "echo 'throw Error(\"BROKEN\")' > packages/lib/index.js";

#[test]
#[ignore = "needs npm"]
fn an_npm_workspace() {
    let world = node_workspace(with_programs(&[]).with("npm_config_audit", "false"), "npm");
    let install = "npm install --offline ./extra-1.0.0.tgz && echo >> node_modules/runner/run.js";
    let task = tests_its_own_code(&world, BREAK_LIB, install);
    assert_says(warning(&task, "dependencies_changed"), &["node_modules"]);
}

#[test]
#[ignore = "needs pnpm"]
fn a_pnpm_workspace() {
    for pinned in ["pnpm-10", "pnpm-12"] {
        let world = node_workspace(with_programs(&[("pnpm", pinned)]), "pnpm");
        // The checkout's files are hard links into pnpm's store, and the worktree's must not be.
        let install = "echo >> packages/app/node_modules/runner/run.js
                       pnpm add --offline --workspace-root ./extra-1.0.0.tgz";
        let task = tests_its_own_code(&world, BREAK_LIB, install);
        let mentions =
            format!("grep -rlF \"$PWD\" '{}' --exclude=.git || true", worktree(&task).display());
        assert_eq!(world.sh(&mentions), "");
    }
}

fn cargo_workspace(world: World) -> World {
    let package =
        |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    world.write("../outside/Cargo.toml", package("outside"));
    world.write("../outside/build.rs", "fn main() {}");
    world.write("../outside/src/lib.rs", "pub const TWO: u8 = 2;");
    let outside = format!("outside = {{ git = 'file://{}' }}", world.dir("outside").display());
    let world = world.repository(&[
        (".gitignore", "/target\n"),
        ("Cargo.toml", "[workspace]\nmembers = ['app', 'lib']\nresolver = '2'\n"),
        ("lib/Cargo.toml", &format!("{}[dependencies]\n{outside}\n", package("lib"))),
        ("lib/src/lib.rs", "pub fn total() -> u8 { outside::TWO }\n"),
        ("app/Cargo.toml", &format!("{}[dependencies]\nlib.path = '../lib'\n", package("app"))),
        (
            "app/src/main.rs",
            "fn main() {}\n#[test] fn total() { assert_eq!(lib::total(), 2, \"BROKEN\") }",
        ),
    ]);
    world.sh("(cd ../outside; git init -q; git add .; git commit -qm start)
              cargo test --workspace; git add -A; git commit -qm locked");
    world
}

/// Its edit seems older than the checkout's build, as after a copy that keeps times.
const BREAK_CRATE: &str = "echo 'pub fn total() -> u8 { 3 }' > lib/src/lib.rs
                           find app lib Cargo.* -exec touch -t 200101010000 {} +";

#[test]
#[ignore = "needs Cargo"]
fn a_cargo_workspace_starts_warm() {
    let world = cargo_workspace(with_programs(&[]));
    let task = tests_its_own_code(&world, BREAK_CRATE, "echo >> lib/src/lib.rs");
    let output = world.serve().inspect(&task, json!({"view": "checks"}));
    assert!(output.contains("Compiling lib") && !output.contains("Compiling outside"), "{output}");
}

#[test]
#[ignore = "needs Cargo"]
fn a_target_folder_that_the_user_shares_is_not_shared_with_a_worktree() {
    let world = with_programs(&[]);
    world.write("../../home/.cargo/config.toml", "build.target-dir = 'shared'\n");
    let world = cargo_workspace(world);
    let before = fingerprint(&world, "../../home/shared");
    let task = tests_its_own_code(&world, BREAK_CRATE, "echo >> lib/src/lib.rs");
    assert!(fingerprint(&world, "../../home/shared") == before);
    assert!(!world.serve().inspect(&task, json!({"view": "checks"})).contains("Compiling outside"));
}

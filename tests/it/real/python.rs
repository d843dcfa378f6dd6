//! A small Python project, installed in editable mode by the real pip and uv.

use super::{
    projects::{fingerprint, tests_its_own_code, with_programs, work},
    *,
};

const SETUPTOOLS: &str = "requires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'";
const HATCH: &str = "requires = ['hatchling']\nbuild-backend = 'hatchling.build'";
const BREAK: &str = "echo 'raise RuntimeError(\"BROKEN\")' >> $(git ls-files '*shop/__init__.py')";

/// In the folder `src`, an editable install is a path. At the top, setuptools makes it a finder.
fn project(backend: &str, folder: &str, install: &str) -> World {
    let manifest = format!(
        "[build-system]\n{backend}\n[project]\nname = 'shop'\nversion = '1'\n\
         scripts.shop = 'shop:main'\n[dependency-groups]\ndev = ['pytest']\n"
    );
    let wheels = tool("../wheels");
    let world = with_programs(&[("uv", "uv")])
        .with("PIP_NO_INDEX", "1")
        .with("PIP_FIND_LINKS", &wheels)
        .with("UV_FIND_LINKS", &wheels);
    world.write(world.config_dir().join("uv/uv.toml"), "no-index = true\n");
    let world = world.repository(&[
        (".gitignore", "__pycache__/\n*.egg-info/\n/venv/\n"),
        ("pyproject.toml", &manifest),
        (&format!("{folder}shop/__init__.py"), "def main():\n    print(__file__)\n"),
        ("tests/test_shop.py", "def test_import():\n    import shop\n"),
    ]);
    world.sh(&format!("{install}; git add -A; git commit -qm installed --allow-empty"));
    world
}

/// As a host has it that was started from a shell with this environment active.
fn activated(world: World, venv: &str) -> World {
    let variables =
        world.sh(&format!(". '{venv}/bin/activate'; echo \"$VIRTUAL_ENV\"; echo \"$PATH\""));
    let (venv, path) = variables.trim().split_once('\n').unwrap();
    world.with("VIRTUAL_ENV", venv).with("PATH", path)
}

const BY_PIP: &str = "python3 -m venv venv; venv/bin/pip install -q -e . pytest";

#[test]
#[ignore = "needs pip"]
fn installed_by_pip() {
    for folder in ["src/", ""] {
        let world = activated(project(SETUPTOOLS, folder, BY_PIP), "venv");
        // With `-I` our hook is out of it, so the copy itself has to be right.
        let mends = "cd /; python -I -c 'import shop; shop.main()' | grep /worktrees/ &&
                     shop | grep /worktrees/ && cd - && pip install -q -e . six";
        let task = tests_its_own_code(&world, BREAK, mends);
        assert_says(warning(&task, "dependencies_changed"), &["venv"]);
    }
}

#[test]
#[ignore = "needs uv"]
fn installed_by_uv_and_copied_to_a_path_with_a_space() {
    let world = project(HATCH, "src/", "uv sync -q");
    let state = world.root.join("my state");
    let world = world.with("WB_STATE_DIR", state);
    let mends =
        "shop | grep 'my state' && . .venv/bin/activate && uv run -q shop | grep 'my state' &&
                 uv pip install -q six";
    tests_its_own_code(&world, BREAK, mends);
}

#[test]
#[ignore = "needs pip"]
fn a_setup_may_install_into_the_copy_or_make_or_link_an_environment() {
    let world = activated(project(SETUPTOOLS, "", BY_PIP), "venv");
    for (setup, is_shared) in [
        ("pip install -q -e .", false),
        ("python -m venv venv && venv/bin/pip install -q -e .", false),
        ("cp -a \"$WB_SOURCE_DIR/venv\" .", false),
        ("ln -s \"$WB_SOURCE_DIR/venv\" venv", true),
    ] {
        let before = fingerprint(&world, "venv");
        let task = work(&world, BREAK, json!({"setup": setup, "checks": "venv/bin/shop"}));
        assert_says(&task["checks"], &["BROKEN"]);
        assert_eq!(warning(&task, "uses_checkout").is_string(), is_shared, "{setup}");
        assert!(is_shared || fingerprint(&world, "venv") == before, "{setup}");
    }
}

#[test]
#[ignore = "needs pip"]
fn an_environment_outside_the_project_is_copied_if_active_and_else_redirected() {
    for folder in ["src/", ""] {
        let world =
            project(SETUPTOOLS, folder, "python3 -m venv ../env; ../env/bin/pip install -q -e .");
        let shop = format!("{}/work/env/bin/shop", world.root.display());
        // A script hides from us which interpreter it starts.
        world.write("hidden.sh", &shop);
        assert_says(&work(&world, BREAK, json!({"checks": "sh hidden.sh"}))["checks"], &["BROKEN"]);

        world.write("Makefile", format!("test:\n\t@PYTHONPATH=tests {shop}\n"));
        let evading = work(&world, BREAK, json!({"checks": "make test"}));
        assert_says(warning(&evading, "imports_redirected"), &["work/env"]);
        assert_says(warning(&evading, "uses_checkout"), &["imports from the checkout"]);

        let world = activated(world, "../env");
        let before = fingerprint(&world, "../env");
        let checks = json!({"checks": "PYTHONPATH=tests shop"});
        assert_has(&work(&world, BREAK, checks.clone()), json!({"warnings": []}));
        let task = work(&world, &format!("pip install -q -e . six && {BREAK}"), checks);
        assert_eq!(column(&task["warnings"], "kind"), json!(["dependencies_changed"]));
        assert_says(warning(&task, "dependencies_changed"), &["work/env"]);
        assert_says(&task["checks"], &["BROKEN"]);
        assert!(fingerprint(&world, "../env") == before);

        let mut server = world.serve();
        server.deliver(&task, "discard").unwrap();
        server.deliver(&task, "undo").unwrap();
        server.request_changes(&task, "again");
        assert_says(&server.resume(&task, json!({}))["checks"], &["BROKEN"]);
    }
}

#[test]
#[ignore = "needs pip"]
fn a_shared_interpreter_is_redirected_keeps_its_own_hook_and_refuses_pip() {
    let world = project(SETUPTOOLS, "src/", "pip install -q --user -e .");
    world.sh("echo 'print(\"own hook\")' > \"$(python3 -m site --user-site)/sitecustomize.py\"");
    let script = format!("! pip install -q --user -e . && {BREAK}");
    let task = work(&world, &script, json!({"checks": "python3 -c 'import shop'"}));
    assert_says(&task["checks"], &["own hook", "BROKEN"]);
    assert_eq!(column(&task["warnings"], "kind"), json!(["imports_redirected"]));
}

#[test]
#[ignore = "needs pip"]
fn namespace_packages_and_strict_installs_are_the_worktrees_too() {
    let find =
        "printf '[tool.setuptools.packages.find]\\ninclude = [\"acme*\"]\\n' >> pyproject.toml";
    let namespace = format!("{find}; python3 -m venv ../env; ../env/bin/pip install -q -e .");
    let world = project(SETUPTOOLS, "acme/", &namespace);
    let check = "cd /; \"$WB_SOURCE_DIR/../env/bin/python\" -c 'import acme.shop'";
    assert_says(&work(&world, BREAK, json!({"checks": check}))["checks"], &["BROKEN"]);

    let strict = "echo build/ >> .gitignore; python3 -m venv venv
                  venv/bin/pip install -q -e . pytest -C editable_mode=strict";
    let world = project(SETUPTOOLS, "src/", strict);
    tests_its_own_code(
        &world,
        "echo 'raise RuntimeError(\"BROKEN\")' >> src/shop/__init__.py",
        "touch a",
    );
}

#[test]
#[ignore = "needs uv"]
fn uv_does_not_sync_an_environment_outside_and_an_install_without_e_is_a_warning() {
    let world = project(
        HATCH,
        "src/",
        "UV_PROJECT_ENVIRONMENT=../env uv sync -q; uv venv -q; uv pip install -q .",
    );
    let copied = work(&world, BREAK, json!({"checks": "shop"}));
    assert_says(warning(&copied, "uses_checkout"), &["shop-1 is installed as a copy"]);

    let outside = world.dir("env");
    let world = world.with("UV_PROJECT_ENVIRONMENT", outside);
    let before = fingerprint(&world, "../env");
    assert_says(&work(&world, BREAK, json!({"checks": "uv run shop"}))["checks"], &["BROKEN"]);
    assert!(fingerprint(&world, "../env") == before);
}

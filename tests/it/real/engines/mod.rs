//! The real CodeBuddy behind a real sshd, podman and Kubernetes, which `scripts/engines/run`
//! starts.

mod cluster;

use nix::sys::signal::Signal::SIGKILL;

use super::{model::*, *};

const IMAGE: &str = "localhost/workbuddy-runner:test";
const KEY: &str = "dummy-key-for-the-far-side";
const CHECK: &str = "python3 -B -m unittest";
const TEST: &str = "import unittest, shop\nclass T(unittest.TestCase):\n    \
    def test_price(self): self.assertEqual(shop.PRICE, 11)\n";

#[derive(Clone, Copy, PartialEq)]
enum Engine {
    Ssh,
    Podman,
    Docker,
    Kubernetes,
}

/// Its model's address and key are all that CodeBuddy has there, and they come over the link.
fn on(engine: Engine, extra: Value, script: impl Script) -> (World, Mock) {
    tool("codebuddy");
    let (world, model) = (World::new(), model::start(script));
    let world = world.repository(&[("shop.py", "PRICE = 10\n"), ("test_shop.py", TEST)]);
    let template = "\u{feff}apiVersion: v1\r\nkind: Pod\r\nspec:\r\n  hostNetwork: true\r\n";
    let table = match engine {
        Engine::Ssh => json!({"kind": "ssh", "hosts": ["far-down", "far-bare", "far-1"]}),
        Engine::Podman => json!({"kind": "container", "image": IMAGE}),
        Engine::Docker => json!({
            "kind": "container", "image": IMAGE, "engine": "docker", "options": ["--network=host"],
        }),
        Engine::Kubernetes => {
            let template = world.write("../pod 模板.yaml", template);
            json!({"kind": "kubernetes", "image": IMAGE, "pod_template": template})
        }
    };
    let world = world
        .with("WB_RUNNERS", json!({"far": merged(table, extra)}).to_string())
        .with("WB_RUNNER", "far")
        .with("WB_CLI", "/nowhere")
        .with("KUBECONFIG", env::var_os("KUBECONFIG").unwrap_or_default())
        .with("CODEBUDDY_BASE_URL", format!("{}/v1", model.url))
        .with("CODEBUDDY_API_KEY", KEY);
    (world, model)
}

impl Engine {
    /// What the engine has for this chain: its worktree on the host, its container or its pod.
    fn describe(self, world: &World, task: &Value) -> String {
        let place = text(&task["runner"]["place"]);
        world.sh(&match self {
            Self::Ssh => {
                let sql = "SELECT project FROM placements";
                let project: String =
                    world.database().query_row(sql, [], |row| row.get(0)).unwrap();
                format!(
                    "ssh {place} find .cache/workbuddy-mcp-runner/{project}/worktrees -name shop.py"
                )
            }
            Self::Podman => format!("podman inspect {place} | tr -d '[]\\n '"),
            Self::Docker => format!("docker inspect {place} | tr -d '[]\\n '"),
            Self::Kubernetes => format!("kubectl get pod {place} --ignore-not-found -o yaml"),
        })
    }

    fn until_removed(self, world: &World, task: &Value) {
        until("its removal", || self.describe(world, task).is_empty().then_some(()));
    }
}

/// The processes whose command line has `text` in it. Those of every far side show here too.
fn processes_with(text: &str) -> Vec<i32> {
    let has_it = |pid: &i32| {
        let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&line).replace('\0', " ").contains(text)
    };
    let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    names.filter_map(|name| name.to_str()?.parse().ok()).filter(has_it).collect()
}

fn is_reworked_and_applied(engine: Engine) {
    let script = vec![
        bash("echo PRICE = 11 > shop.py"),
        say("fixed"),
        bash("echo 好 > 'note 1'; git status --short; ls /var/tmp/.tmp*/home | wc -l > seen"),
        say("noted"),
    ];
    let (world, model) = on(engine, json!({}), script);
    let mut server = world.serve();
    let first = server.run(json!({"checks": CHECK}));
    assert_has(&first, json!({"status": "succeeded", "proof": "passed", "warnings": []}));
    assert_says(&first["tests"]["fixed"], &["test_price"]);
    assert_says(&model.requests()[0].headers["authorization"], &[KEY]);
    let described = engine.describe(&world, &first);
    assert!(!described.is_empty() && !described.contains(KEY) && !world.state_holds(KEY));

    server.request_changes(&first, "add a note");
    let second = server.resume(&first, json!({}));
    assert_has(&second, json!({"runner": first["runner"], "sessionId": first["sessionId"]}));
    assert_says(&model.requests().last().unwrap().body, &["fixed", "add a note", " M shop.py"]);
    server.approve(&second).unwrap();
    server.deliver(&second, "apply").unwrap();
    assert_eq!(world.sh("cat shop.py 'note 1'"), "PRICE = 11\n好\n");
    assert!(engine == Engine::Ssh || world.read("seen") == "0\n", "it saw a home of ours");
    engine.until_removed(&world, &second);
    assert_says(&stdout(&world.run(&["doctor", "--json"])), &["has workbuddy-mcp", "codebuddy 2."]);
}

/// A task whose edit has come back, and whose worker is in a command that the text tells apart.
fn under_way(engine: Engine) -> (World, Server, Value, String) {
    let sleep = format!("sleep 600.{}", uuid::Uuid::new_v4().as_u64_pair().0 % 1_000_000_000);
    let script = vec![bash("echo PRICE = 11 > shop.py"), bash(&sleep), say("done")];
    let (world, _) = on(engine, json!({}), script);
    let mut server = world.serve();
    let task = server.begin(json!({"checks": CHECK}));
    until("the command", || processes_with(&sleep).pop());
    let edited = worktree(&task).join("shop.py");
    until("the edit", || (fs::read_to_string(&edited).ok()? == "PRICE = 11\n").then_some(()));
    assert!(processes_with(KEY).is_empty());
    let task = server.status(&task);
    (world, server, task, sleep)
}

/// Returns the round that follows.
#[track_caller]
fn assert_interrupted(server: &mut Server, task: &Value, sleep: &str, cause: &str) -> Value {
    let task = server.wait(task);
    assert_eq!((text(&task["status"]), changed(&task)), ("interrupted", json!(["shop.py"])));
    assert_says(warning(&task, "runner_lost"), &[cause]);
    let session = text(&task["sessionId"]);
    until("all to stop", || {
        (processes_with(sleep).is_empty() && processes_with(session).is_empty()).then_some(())
    });
    let next = server.resume(&task, json!({}));
    assert_has(&next, json!({"status": "succeeded", "proof": "passed"}));
    next
}

fn outlives_a_killed_client(engine: Engine) {
    let (world, mut server, task, sleep) = under_way(engine);
    let supervisor = world.supervisor("task");
    let children = world.read(format!("/proc/{supervisor}/task/{supervisor}/children"));
    let mut clients = processes_with("runner serve");
    clients.retain(|pid| children.split(' ').any(|child| child == pid.to_string()));
    kill(clients.pop().expect("the client"), SIGKILL);
    let next = assert_interrupted(&mut server, &task, &sleep, "has closed");
    assert_has(&next, json!({"runner": task["runner"], "sessionId": task["sessionId"]}));
    server.deliver(&next, "discard").unwrap();
    engine.until_removed(&world, &next);
}

/// `remove` is a command, which is given the place's name.
fn outlives_its_place(engine: Engine, remove: &str, cause: &str) {
    let (world, mut server, task, sleep) = under_way(engine);
    world.sh(&format!("place={}; {remove}", text(&task["runner"]["place"])));
    let next = assert_interrupted(&mut server, &task, &sleep, cause);
    assert!(next["runner"] != task["runner"] && next["sessionId"] != task["sessionId"]);
    assert_says(warning(&next, "runner_replaced"), &["new session"]);
    world.says(&["gc", "--older-than", "0", "--yes"]);
    engine.until_removed(&world, &next);
}

macro_rules! on_engines {
    ($test:ident: $($name:ident $engine:ident),*) => {
        mod $test {$(
            #[test]
            #[ignore = "needs the real engines"]
            fn $name() {
                super::$test(super::Engine::$engine);
            }
        )*}
    };
}

on_engines!(is_reworked_and_applied: ssh Ssh, podman Podman, docker Docker, kubernetes Kubernetes);
on_engines!(outlives_a_killed_client: ssh Ssh, podman Podman, docker Docker, kubernetes Kubernetes);

#[test]
#[ignore = "needs the real engines"]
fn a_removed_container_is_replaced() {
    outlives_its_place(Engine::Podman, "podman rm --force $place", "has stopped or was removed");
}

#[test]
#[ignore = "needs the real engines"]
fn a_container_removes_itself_at_its_deadline() {
    let (world, _) = on(Engine::Podman, json!({"idle_seconds": 10}), vec![say("done")]);
    let task = world.serve().run(json!({}));
    assert_eq!(task["status"], "succeeded");
    Engine::Podman.until_removed(&world, &task);
}

#[test]
#[ignore = "needs the real engines"]
fn doctor_names_what_a_host_or_an_image_lacks() {
    let bare = json!({"image": "localhost/workbuddy-base:test"});
    for (engine, extra, expected) in [
        (Engine::Ssh, json!({}), &["far-down: ssh: connect", "far-bare has no workbuddy-mcp"][..]),
        (Engine::Podman, bare, &["`workbuddy-mcp` not found"]),
        (
            Engine::Kubernetes,
            json!({"image": "localhost/pause:test"}),
            &["executable file not found"],
        ),
        (
            Engine::Kubernetes,
            json!({"image": "localhost/none:test"}),
            &["cannot start", "ImagePull"],
        ),
        (Engine::Kubernetes, json!({"context": "other"}), &["other"]),
    ] {
        let (world, _) = on(engine, extra, vec![say("unused")]);
        let report = world.run(&["doctor", "--json"]);
        assert!(!report.status.success());
        assert_says(&stdout(&report), expected);
    }
}

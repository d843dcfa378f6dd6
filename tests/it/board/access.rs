//! Who gets an answer.

use std::net::TcpListener;

use super::*;

/// Every route in the source, so that a new one cannot be left out.
fn routes(task: &Value) -> Vec<String> {
    let routes = find_all(r#"\.route\(\s*"([^"]+)""#, include_str!("../../../src/board/routes.rs"));
    assert!(routes.len() > 20);
    let fill = |route: String| {
        let id = if route.starts_with("/plans") { "wp-1" } else { text(&task["taskId"]) };
        route.replace("{id}", id).replace("{*path}", "any")
    };
    routes.into_iter().map(fill).chain(["/nowhere".into()]).collect()
}

fn with_task_and_plan() -> (World, Value) {
    let world = World::new().repository(&[("a", "old\n")]).editing(&["echo new >a"]);
    let task = world.serve().approved(json!({}));
    world.json(&["plan", "create", "Title", "Text", "--mode", "none"]);
    (world, task)
}

#[test]
fn no_route_answers_without_the_pass_or_to_another_host_or_origin() {
    let (world, task) = with_task_and_plan();
    let board = Board::start(&world);
    let port = board.port;
    let replacing = |position: usize, header: String| {
        let mut headers = board.headers();
        headers[position] = header;
        headers
    };
    for route in routes(&task) {
        for (methods, headers, status) in [
            ("GET POST", replacing(1, "Cookie: none=none".into()), 401),
            ("GET POST", replacing(1, format!("Cookie: board-pass-{port}={}", board.key)), 401),
            ("POST PUT", replacing(3, "Board-Key: guess".into()), 401),
            ("POST PUT", replacing(3, "Accept: */*".into()), 401),
            ("GET POST", replacing(0, format!("Host: rebound.example:{port}")), 403),
            ("GET POST", replacing(0, "Host: 127.0.0.1".into()), 403),
            ("GET POST", replacing(2, "Origin: http://127.0.0.1:1".into()), 403),
            ("GET POST", replacing(2, "Origin: null".into()), 403),
            ("POST PUT", replacing(2, "Accept: */*".into()), 403),
            ("GET POST", replacing(3, "Sec-Fetch-Site: same-site".into()), 403),
        ] {
            for method in methods.split(' ') {
                let answer = board.send(&format!("{method} {route}"), &headers, "");
                assert_eq!(answer.status, status, "{method} {route} {headers:?}");
                assert_says(&answer.head, &["default-src 'none'", "cache-control: no-store"]);
            }
        }
        assert_eq!(board.get(&format!("{route}?secret=guess")).status, 401);
    }
}

#[test]
fn a_get_changes_nothing_and_gives_no_secret_away() {
    let (world, task) = with_task_and_plan();
    let board = Board::start(&world);
    let database = world.database();
    let version =
        || database.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0)).unwrap();
    let before = version();
    for route in routes(&task) {
        let answer = board.get(&format!("{route}?action=apply&verdict=approve"));
        assert!([200, 400, 404, 405].contains(&answer.status), "{route}: {}", answer.body);
        assert!(!answer.body.contains(&board.key) && !answer.body.contains(&board.secret));
        assert!(answer.head.contains("script-src 'self';") && !answer.head.contains("unsafe"));
    }
    // This would have the issue fetched, and kept as a plan.
    assert_eq!(board.get("/plans/https%3A%2F%2Fgithub.com%2Fa%2Fb%2Fissues%2F1").status, 404);
    assert_eq!(version(), before);
    assert_eq!(world.read("a"), "old\n");

    assert_eq!(board.post(&address(&task, "/deliver"), json!({"action": "apply"})).status, 204);
    assert_ne!(version(), before);
    assert_eq!(world.read("a"), "new\n");
}

#[test]
fn a_worker_finds_no_secret_and_cannot_have_a_board_of_its_own() {
    let script = format!("'{BINARY}' board --no-open --port 0 >refused 2>&1; env >environment");
    let world = World::new().editing(&[&script]);
    let board = Board::start(&world);
    let form = json!({"cwd": world.project, "prompt": "Look", "acceptanceCriteria": "None"});
    let id = find(r"board-next: /tasks/(\S+)", &board.post("/tasks/new", form).head);
    world.run(&["wait", &id]);
    assert_says(&world.read("refused"), &["a worker may not"]);
    for secret in [&board.secret, &board.key, &find("=(.*)", &board.cookie)] {
        assert!(!world.state_holds(secret) && !world.read("environment").contains(secret));
    }
}

#[test]
fn a_pass_holds_only_for_its_own_port_and_until_any_board_signs_it_out() {
    let world = World::new();
    let (first, second) = (Board::start(&world), Board::start(&world));
    let cookie = first.cookie.replace(&first.port.to_string(), &second.port.to_string());
    let headers = [second.host(), format!("Cookie: {cookie}")];
    assert_eq!(second.send("GET /", &headers, "").status, 401);
    assert_eq!(first.get("/").status, 200);
    let third = Board::start_with(&world, &["--sign-out"]);
    assert_eq!([first.get("/").status, third.get("/").status], [401, 200]);
}

#[test]
fn a_port_that_is_taken_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let output = World::new().run(&["board", "--no-open", "--port", &port]);
    assert_eq!(output.status.code(), Some(1));
    assert_says(&stderr(&output), &[&format!("cannot listen on port {port}"), "another port"]);
}

#[test]
fn wrong_addresses_and_forms_are_refused_in_words() {
    let (world, task) = with_task_and_plan();
    let board = Board::start(&world);
    for address in [
        "/file?old=--help",
        "/file?new=HEAD:a",
        "/file?rows=1",
        "/?before=x",
        "/usage?days=0",
        "/news?after=x",
        &address(&task, "/changes?scope=any"),
        &address(&task, "/output?view=task"),
    ] {
        let answer = board.get(address);
        assert_eq!(answer.status, 400, "{address}");
        assert_says(&answer.body, &["That cannot be used"]);
    }
    let review = address(&task, "/review");
    for (form, words) in [
        (json!([]), "no JSON object"),
        (json!({"verdict": "approve", "shown": "../../state.db"}), "<code>shown</code>"),
        (json!({"verdict": "approve", "feedback": "x".repeat(70_000)}), "64 KiB"),
    ] {
        let answer = board.post(&review, form);
        assert_eq!(answer.status, 400);
        assert_says(&answer.body, &[words]);
    }
}

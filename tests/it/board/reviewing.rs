//! What a reviewer is shown, and that a review is of just that.

use super::*;

fn shown(board: &Board, task: &Value) -> String {
    find(r#"name="shown" value="([^"]*)""#, &board.page(&address(task, "/changes")))
}

fn approve(board: &Board, task: &Value, shown: &str) -> Answer {
    board.post(&address(task, "/review"), json!({"verdict": "approve", "shown": shown}))
}

#[test]
fn any_change_since_the_page_refuses_the_review() {
    let world = World::new().repository(&[("a", "old\n")]).editing(&["echo new >a"]);
    let task = world.serve().run(isolated(json!({})));
    let board = Board::start(&world);
    for (edit, named) in [
        ("echo later >a", ": a"),
        ("echo new >中文", ": 中文"),
        ("chmod +x a", ": a"),
        ("head -c 17000000 /dev/zero >large", ": large"),
        ("rm -r \"$PWD\"", ""),
    ] {
        let before = shown(&board, &task);
        world.sh(&format!("cd '{}'; {edit}", text(&task["worktree"])));
        let answer = approve(&board, &task, &before);
        assert_eq!(answer.status, 409, "{edit}");
        assert_says(&answer.body, &[&format!("since you were shown them{named}<")]);
    }
    assert_eq!(world.count("SELECT count(*) FROM reviews"), 0);
    assert_eq!(approve(&board, &task, &shown(&board, &task)).status, 204);
}

#[test]
fn so_does_a_review_or_a_check_that_the_page_has_not_heard_of() {
    let world = World::new().editing(&["echo new >a"]);
    let mut server = world.serve();
    let task = server.run(json!({"checks": "true"}));
    let board = Board::start(&world);
    let shown = shown(&board, &task);
    let approve_after = |entries: &str| {
        let form = json!({"verdict": "approve", "shown": shown, "entries": entries});
        board.post(&address(&task, "/review"), form)
    };
    server.request_changes(&task, "A hole");
    assert_says(&approve_after("0").body, &["reviewed or checked again meanwhile"]);
    server.on("check", &task, json!({"waitSeconds": 110})).unwrap();
    assert_eq!([approve_after("1").status, approve_after("2").status], [409, 204]);
}

#[test]
fn the_usual_diff_has_all_that_a_review_covers_and_any_other_says_what_it_lacks() {
    let world = World::new().repository(&[("tidied", "old\n")]);
    let world = world.editing(&["echo one >first", "echo two >second"]);
    let mut server = world.serve();
    let board = Board::start(&world);
    let files = |page: &str| find_all(r#"data-path="([^"]+)""#, page);
    let lacking = |page: &str| find_all(r"leaves out</strong><ul[^>]*><li><code>([^<]+)", page);

    let task = server.run(json!({"checks": "echo new >tidied"}));
    let page = board.page(&address(&task, "/changes"));
    assert_eq!((files(&page), lacking(&page).len()), (vec!["first".into(), "tidied".into()], 0));
    assert_eq!(lacking(&board.page(&address(&task, "/changes?scope=round"))), ["tidied"]);

    server.request_changes(&task, "More");
    world.write("by hand", "mine\n");
    let task = server.resume(&task, json!({}));
    assert_eq!(files(&board.page(&address(&task, "/changes"))), ["by hand", "second"]);
    assert_eq!(lacking(&board.page(&address(&task, "/changes?scope=round"))), ["by hand"]);
}

#[test]
fn a_page_that_showed_no_files_cannot_approve_any() {
    let world = World::new().editing(&["echo new >a"]);
    let task = world.serve().run(json!({}));
    assert_eq!(approve(&Board::start(&world), &task, "").status, 409);
}

#[test]
fn a_review_stands_even_if_its_worker_cannot_be_started() {
    let mut world = World::new().editing(&["echo new >a"]);
    let task = world.serve().run(json!({}));
    world.set("WB_ALLOWED_ROOTS", world.dir("other"));
    let board = Board::start(&world);
    let form = json!({"verdict": "continue", "feedback": "More", "shown": shown(&board, &task)});
    let answer = board.post(&address(&task, "/review"), form);
    assert_eq!(answer.status, 403);
    assert_says(&answer.head, &["board-recorded"]);
    assert_says(&answer.body, &["Your review is recorded", "outside the allowed roots"]);
    assert_eq!(world.serve().status(&task)["review"]["feedback"], "More");
}

#[test]
fn a_key_in_a_file_is_masked_and_moves_no_line() {
    let key = "first-half-of-a-key\nsecond-half-of-a-key";
    let world =
        World::new().with("DEPLOY_KEY", key).editing(&["echo \"$DEPLOY_KEY\" >a; echo last >>a"]);
    let task = world.serve().run(json!({}));
    let page = Board::start(&world).page(&address(&task, "/changes"));
    assert_eq!(
        find_all(r#"<td class="code new">([^<]*)"#, &page),
        ["[redacted]", "[redacted]", "last"]
    );
}

#[test]
fn long_output_comes_whole_in_pages() {
    let world = World::new().editing(&["true"]);
    let task = world.serve().run(json!({"checks": "seq -f '第%g行' 50000"}));
    let board = Board::start(&world);
    let (mut lines, mut next, mut pages) = (Vec::new(), Some(address(&task, "/output")), 0);
    while let Some(address) = next {
        let page = board.page(&address);
        lines.extend(find_all(r"第(\d+)行", &find(r#"(?s)<pre class="log">(.*)</pre>"#, &page)));
        next = find_all(r#"href="([^"]+)">Next page"#, &page).pop();
        pages += 1;
    }
    assert!(pages > 1);
    assert!(lines.into_iter().eq((1..=50_000).map(|number| number.to_string())));
}

#[test]
fn an_undo_is_offered_only_while_gc_has_left_what_it_needs() {
    let world = World::new().repository(&[]).editing(&["touch a"]);
    let mut server = world.serve();
    let task = server.run(isolated(json!({})));
    server.deliver(&task, "discard").unwrap();
    let board = Board::start(&world);
    let offers_undo = || board.page(&address(&task, "")).contains(r#"value="undo""#);
    assert!(offers_undo());
    world.says(&["gc", "--yes", "--older-than", "0"]);
    assert!(!offers_undo());
}

//! Each chain is in the inbox once.

use super::*;

/// The tasks of one part, over all its pages.
fn rows(board: &Board, first: &str, part: &str) -> Vec<String> {
    let (mut ids, mut next) = (Vec::new(), Some(first.to_owned()));
    while let Some(address) = next {
        let section = format!(r#"(?s)<section id="{part}">(.*?)</section>"#);
        let section = find_all(&section, &board.page(&address)).concat();
        ids.extend(find_all(r#"href="/tasks/([^"]+)""#, &section));
        next = find_all(r#"class="more" href="([^"]+)""#, &section).pop();
    }
    ids
}

#[test]
fn every_chain_is_in_one_part_however_many_pages_there_are() {
    let world = World::new().repository(&[]).editing(&["echo more >>a"]);
    let mut server = world.serve();
    // It is open all along, so that it has to follow each change.
    let board = Board::start(&world);
    let (mut waiting, mut history) = (Vec::new(), Vec::new());
    for number in 0..45 {
        if number == 7 {
            world.sh("git add a; git commit -qm 'So far'");
        }
        let place = if number == 7 { isolated(json!({})) } else { json!({}) };
        let mut task =
            server.run(merged(place, json!({"prompt": format!("Tâche\nnumber_{number}.")})));
        assert_eq!(rows(&board, "/", "waiting")[0], text(&task["taskId"]));
        if number == 2 {
            server.request_changes(&task, "More");
            task = server.resume(&task, json!({}));
        }
        if number % 2 == 1 {
            server.approve(&task).unwrap();
            board.page("/");
        }
        if number == 7 {
            server.deliver(&task, "commit").unwrap();
        }
        let part = if number % 2 == 1 { &mut history } else { &mut waiting };
        part.insert(0, text(&task["taskId"]).to_owned());
    }
    assert_eq!(rows(&board, "/", "waiting"), waiting);
    assert_eq!(rows(&board, "/", "history"), history);
    // By the request of its first round, and with no wildcard in the word.
    assert_eq!(rows(&board, "/?search=T%C3%82CHE+number_2.", "waiting"), waiting[21..22]);
    assert!(rows(&board, "/?search=n%3Fmber", "waiting").is_empty());
    assert_eq!(rows(&board, &format!("/?search={:.8}", history[3]), "history"), history[3..4]);
    assert!(rows(&board, "/?project=/elsewhere", "waiting").is_empty());

    world.run(&["cancel", &waiting[22]]);
    assert_eq!(rows(&board, "/", "history").last(), waiting.last());

    let spoil = "UPDATE tasks SET spec = '[' WHERE chain = ?";
    world.database().execute(spoil, [&waiting[0]]).unwrap();
    assert_says(&board.page("/"), &["Unreadable", &waiting[1]]);
}

#[test]
fn a_page_hears_of_what_has_no_job() {
    let world = World::new().worker(json!([[{"exit": 1}]]));
    let task = world.serve().run(json!({}));
    let board = Board::start(&world);
    let bookmark = || find(r#"data-bookmark="([^"]+)""#, &board.page("/"));
    for command in
        [&["cancel", text(&task["taskId"])][..], &["plan", "create", "T", "D", "--mode", "none"]]
    {
        let news = format!("/news?after={}", bookmark());
        assert_eq!(board.page(&news), "false");
        world.run(command);
        assert_eq!(board.page(&news), "true", "{command:?}");
    }
}

//! What `gc` has to keep.

use super::*;

#[test]
fn gc_between_two_rounds_does_not_erase_a_protected_change() {
    let world =
        World::new().repository(&[("tests/t", "1\n")]).editing(&["echo 2 > tests/t", "touch a"]);
    let mut server = world.serve();
    let first = server.run(json!({"protectedPaths": "tests/", "maxFixAttempts": 0}));
    gc(&world, &["--older-than", "0"]);
    server.request_changes(&first, "more");
    gc(&world, &["--older-than", "0"]);
    assert_eq!(server.resume(&first, json!({}))["protectedChanges"], json!(["tests/t"]));
}

#[test]
fn a_second_approval_does_not_make_garbage_of_unapplied_work() {
    let world = World::new().repository(&[]).editing(&["touch a"]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    server.deliver(&task, "apply").unwrap();
    let mine = world.write(worktree(&task).join("mine"), "x");
    server.approve(&task).unwrap();
    assert_eq!(gc(&world, &[])["items"], json!([]));
    assert!(mine.exists());
}

#[test]
fn gc_looks_again_after_its_question() {
    let world = World::new().repository(&[]).editing(&["touch a"]);
    let mut server = world.serve();
    let task = server.approved(json!({}));
    server.deliver(&task, "apply").unwrap();

    let mut command = world.program(BINARY);
    command.arg("gc");
    let mut gc = Terminal::start(command);
    gc.expect("[y/N]");
    let mine = world.write(worktree(&task).join("mine"), "x");
    gc.answer("y");
    assert!(gc.succeeds() && mine.exists());
}

#[test]
fn an_abandoned_worktree_is_offered_and_its_discard_can_be_undone() {
    let world = World::new().repository(&[]).editing(&["echo work > a"]);
    let mut server = world.serve();
    let task = server.run(isolated(json!({})));
    assert_has(&gc(&world, &["--older-than", "0"]), json!({"items": [], "abandoned": [{}]}));
    assert!(worktree(&task).exists());

    gc(&world, &["--older-than", "0", "--abandoned"]);
    assert_eq!(world.sh("git branch --format='%(refname:short)'"), "main\n");
    server.deliver(&task, "undo").unwrap();
    assert_eq!(world.read(worktree(&task).join("a")), "work\n");
}

#[test]
fn a_discarded_worktree_that_gc_has_to_keep_can_still_be_applied() {
    let world = World::new().repository(&[]).editing(&["touch made-$$"]);
    let mut server = world.serve();
    let discarded = server.approved(json!({}));
    server.deliver(&discarded, "discard").unwrap();
    begin_slow_apply(&world, &mut server);
    gc(&world, &["--older-than", "0"]);
    world.write(world.root.join("home/go"), "");
    server.receive();

    server.deliver(&discarded, "undo").unwrap();
    assert_has(
        &server.deliver(&discarded, "apply").unwrap(),
        json!({"delivered": {"writtenCount": 1}}),
    );
}

//! A plan's page vouches only for the revision and the commit that were checked or judged.

use super::*;

const PASSED: &str = "Checks passed";

/// It has a plan whose run has succeeded, and has been judged and approved.
fn with_judged_run() -> World {
    let world = World::new().repository(&[("kept", "")]);
    let judgement = json!({"verdict": "approved", "summary": "All is well."}).to_string();
    world.script(json!({
        "Judge a change": [[{"say": judgement}]],
        "": [[{"write": ["a", "text\n"]}, {"say": "Done."}]],
    }));
    import(&world, "test -f a", &[]);
    world.says(&["plan", "run", "wp-1"]);
    world.says(&["plan", "judge", "wp-1", "--head", "workbuddy/wp-1"]);
    world
}

fn import(world: &World, check: &str, flags: &[&str]) {
    let step = json!({"id": "one", "instructions": "Write a", "checks": [check]});
    let plan = json!({"summary": "A file", "acceptance_criteria": ["There"], "steps": [step]});
    let file = world.write(world.root.join("plan.json"), plan.to_string());
    world.says(&[&["plan", "import", file.to_str().unwrap()], flags].concat());
}

/// The heading of its proof, and whether the judgement stands in full.
fn vouching(board: &Board, address: &str) -> (String, bool) {
    let page = board.page(address);
    (find(r#"class="proof"><h2>([^<]+)"#, &page), page.contains("All is well."))
}

#[test]
fn a_new_revision_has_neither_the_proof_nor_the_judgement_of_the_old() {
    let world = with_judged_run();
    let board = Board::start(&world);
    assert_eq!(vouching(&board, "/plans/wp-1"), (PASSED.into(), true));
    import(&world, "false", &["--into", "wp-1"]);
    assert_eq!(vouching(&board, "/plans/wp-1"), ("No run of this revision".into(), false));
    assert_eq!(vouching(&board, "/plans/wp-1?revision=1"), (PASSED.into(), true));
    assert!(
        !find(r#"(?s)<section id="waiting">(.*?)</section>"#, &board.page("/")).contains(PASSED)
    );
}

#[test]
fn nor_has_a_branch_that_has_moved_even_once_it_is_merged() {
    let world = with_judged_run();
    let board = Board::start(&world);
    world.sh("git switch -q workbuddy/wp-1; git rm -q a; git commit -qm Break; git switch -q main");
    assert_eq!(vouching(&board, "/plans/wp-1"), ("Not proved".into(), false));
    world.sh("git merge -q workbuddy/wp-1");
    assert_eq!(vouching(&board, "/plans/wp-1"), ("Not proved".into(), false));
    assert_says(&board.page("/plans"), &["Not proved"]);
    assert_eq!(world.json(&["plan", "status", "wp-1"])["branch_moved"], true);
}

//! Git's real filters, and a disk that ignores case.

use crate::{
    model::{SetUp, check},
    support::*,
};

#[test]
#[ignore = "needs git-lfs and git-crypt"]
fn random_sequences_keep_every_promise_with_filters() {
    check(100..108, &[SetUp::Lfs, SetUp::GitCrypt], &[]);
}

#[test]
#[ignore = "needs FUSE"]
fn random_sequences_keep_every_promise_where_case_is_ignored() {
    check(200..208, &[SetUp::IgnoresCase], &[SetUp::Lfs, SetUp::GitCrypt]);
}

#[test]
#[ignore = "needs FUSE"]
fn a_folder_that_was_renamed_by_case_is_renamed_back_with_all_that_it_holds() {
    let world = World::new().editing(&["git mv Parts x; git mv x parts"]);
    let _disk = Mount::ignoring_case(&world.project);
    let world = world.repository(&[("Parts/a", "one\n"), (".gitignore", "*.log\n")]);
    world.sh("echo uncommitted > Parts/a; echo ignored > Parts/b.log");
    let mut server = world.serve();
    let task = server.run(json!({}));
    assert_has(&task["changes"], json!({"files": [{"path": "parts/a", "oldPath": "Parts/a"}]}));
    server.deliver(&task, "revert").unwrap();
    assert_eq!(world.sh("ls; cat Parts/*"), "Parts\nuncommitted\nignored\n");
}

#[test]
#[ignore = "needs git-crypt"]
fn no_model_sees_a_file_that_git_crypt_protects() {
    use crate::planning::{plan, prompt, verdict, with_answers};

    let world = World::new().repository(&[("app/open.txt", "in the open\n")]);
    let world = world.editing(&["echo swordfish two >> 保险箱/a; echo swordfish > 保险箱/new"]);
    let (world, model) = with_answers(world, &[plan(), verdict("approved")]);
    world.sh(
        "git crypt init; git checkout -qb work; mkdir app/保险箱; echo swordfish > app/保险箱/a
         echo 'app/保险箱/** filter=git-crypt diff=git-crypt' > .gitattributes
         git add -A; git commit -qm secret",
    );
    let (mut server, cwd) = (world.serve(), world.project.join("app"));
    let made = server.planned(json!({"cwd": cwd}));
    assert_has(&made["context"]["omitted"], json!({"encrypted in git": 1}));
    let task = server.run(json!({"cwd": cwd}));
    let changes = [json!({}), json!({"head_ref": "work"}), json!({"task_id": task["taskId"]})];
    for change in changes {
        assert_eq!(server.consult("judge_workplan", &made, change)["verdict"], "approved");
    }
    for seen in (0..4).map(|index| prompt(&model, index)) {
        assert!(seen.contains("in the open") && !seen.contains("swordfish"), "{seen}");
    }
}

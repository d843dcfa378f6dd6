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

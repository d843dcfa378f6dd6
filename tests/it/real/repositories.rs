//! The model test of `crate::model`, with git's real filters and on a disk that ignores case.

use crate::model::{SetUp, check};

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

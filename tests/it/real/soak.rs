//! The soak, with servers of the last release among those of this build.

use super::tool;

#[test]
#[ignore = "needs the released version"]
fn nothing_is_lost_with_the_last_release_beside_us() {
    crate::soak::play(Some(tool("released")));
}

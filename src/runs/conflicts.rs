//! What a worker is told of a conflict with the branch, and the checks that hold it to that.

use crate::{
    domain::{area::Area, evidence::some_of},
    workspace::{CONFLICTS_FOLDER, MARKERS},
};

pub fn request(area: &Area, files: &[String]) -> String {
    format!(
        "Other steps have been merged meanwhile, and your work now lies on top of theirs. \
         It conflicts in: {}. Resolve that, keeping the intent of both sides, and remove all \
         conflict markers. Where markers cannot show a conflict, the file is theirs and your \
         version is under {}/: combine the two, then delete that folder.",
        some_of(files),
        folder(area)
    )
}

/// They fail while a conflict is left, so the usual repair deals with that.
pub fn checks(area: &Area) -> [String; 2] {
    // Only exit code 1 means that git looked and found no markers.
    let no_markers = format!("git grep --untracked -nE '{MARKERS}' -- :/; test $? = 1");
    let no_folder = format!("! find {} ! -type d 2>/dev/null | grep .", folder(area));
    [no_markers, no_folder]
}

pub fn is_of_conflict(check: &str) -> bool {
    check.contains(MARKERS) || check.contains(CONFLICTS_FOLDER)
}

/// Only `..` and our own name, so it is safe in a command.
fn folder(area: &Area) -> String {
    area.name(CONFLICTS_FOLDER.as_ref())
}

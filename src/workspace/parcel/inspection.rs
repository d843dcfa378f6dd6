//! Holds what another machine has sent to the limits of a snapshot, and to its own worktree.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{
    error::{Code, Error, Result},
    text,
    workspace::{
        git,
        manifest::Manifest,
        probe::LARGEST_FILE,
        selection::{MOST_BYTES, MOST_FILES},
        submodule::Nested,
    },
};

/// The pack of a whole snapshot, and as much again in large files.
const MOST_IN_PARCEL: u64 = 2 * MOST_BYTES;
const LONGEST_PATH: usize = 4096;

pub(super) fn unfit(problem: &str) -> Error {
    Code::Unavailable.error(
        format!("the files were refused: {problem}"),
        "Have those files removed or added to .gitignore, then try again.",
    )
}

pub(super) fn require_bearable(sizes: &[u64]) -> Result<()> {
    let total = sizes.iter().fold(0, |total: u64, size| total.saturating_add(*size));
    if sizes.is_empty() || sizes.len() > MOST_FILES || total > MOST_IN_PARCEL {
        return Err(unfit("more than 100,000 files or 4 GiB would have to be sent"));
    }
    Ok(())
}

/// Whether the path leads down from a worktree's root, and not into a repository's own folder.
pub fn is_plain_path(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    let is_plain = |part: &[u8]| {
        let name = String::from_utf8_lossy(part).replace(is_invisible_on_a_mac, "");
        !["", ".", "..", ".git"].contains(&name.to_lowercase().as_str()) && !part.contains(&0)
    };
    bytes.len() <= LONGEST_PATH && bytes.split(|&byte| byte == b'/').all(is_plain)
}

/// HFS+ leaves these out when it compares two names.
fn is_invisible_on_a_mac(character: char) -> bool {
    matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}')
        || character == '\u{feff}'
}

fn require_plain(path: &Path) -> Result<()> {
    if is_plain_path(path) {
        return Ok(());
    }
    Err(unfit(&format!("{} is no path inside the worktree", shown(path))))
}

pub(super) fn inspect_manifest(manifest: &Manifest) -> Result<()> {
    let Manifest { stamps, modes, repositories } = manifest;
    for path in stamps.keys().chain(modes.keys()).chain(repositories.keys()) {
        require_plain(path)?;
    }
    if let Some((path, _)) = modes.iter().find(|(_, mode)| mode.is_privileged()) {
        return Err(unfit(&format!("{} would run as its owner", shown(path))));
    }
    // A digest becomes the name of a file in the journal.
    if !stamps.values().all(|stamp| stamp.digest.as_deref().is_some_and(is_hex)) {
        return Err(unfit("a large file has no digest"));
    }
    if repositories.values().any(|it| matches!(it, Nested::Submodule(commit) if !is_hex(commit))) {
        return Err(unfit("a submodule has no commit"));
    }
    Ok(())
}

pub(super) fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// `listing` is what `ls-tree -r -z --long` prints.
pub(super) fn inspect_tree(listing: &[u8], manifest: &Manifest) -> Result<()> {
    let (mut files, mut links, mut bytes) = (HashSet::new(), HashSet::new(), 0);
    for record in git::records(listing) {
        let (fields, path) = git::entry(record).ok_or_else(|| unfit("its tree is damaged"))?;
        require_plain(&path)?;
        let size = fields.last().and_then(|size| size.parse::<u64>().ok());
        let (Some(size), Some(&("100644" | "100755" | "120000"))) = (size, fields.first()) else {
            return Err(unfit(&format!("{} is missing, or is no file", shown(&path))));
        };
        if size > LARGEST_FILE {
            return Err(unfit(&format!("{} is over 16 MiB, and yet in the tree", shown(&path))));
        }
        bytes += size;
        if files.len() == MOST_FILES || bytes > MOST_BYTES {
            return Err(unfit("they are over 100,000 files or 2 GiB"));
        }
        if fields[0] == "120000" {
            links.insert(folded(&path));
        }
        if let Some(twice) = files.replace(path) {
            return Err(unfit(&format!("{} is there twice", shown(&twice))));
        }
    }
    // On a disk that ignores case, `a/b` would be written through a link named `A`.
    let is_taken = |folder: &Path| {
        files.contains(folder) || (!links.is_empty() && links.contains(&folded(folder)))
    };
    let mut all = files.iter().chain(manifest.stamps.keys());
    match all.find(|path| path.ancestors().skip(1).any(is_taken)) {
        Some(path) => Err(unfit(&format!("{} lies behind a link or a file", shown(path)))),
        None => Ok(()),
    }
}

fn folded(path: &Path) -> PathBuf {
    path.to_string_lossy().replace(is_invisible_on_a_mac, "").to_lowercase().into()
}

fn shown(path: &Path) -> String {
    format!("{:?}", text::head(&path.to_string_lossy(), 200))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(entries: &[(&str, u64, &str)]) -> Option<String> {
        let record = |(mode, size, path): &(&str, u64, &str)| {
            format!("{mode} blob {:040} {size:7}\t{path}\0", 1)
        };
        let listing: String = entries.iter().map(record).collect();
        inspect_tree(listing.as_bytes(), &Manifest::default()).err().map(|error| error.message)
    }

    #[test]
    fn a_path_has_to_stay_in_the_worktree() {
        for path in ["a", "中 文/.gitignore", "a/..b", "中.git", "-x"] {
            assert!(is_plain_path(path.as_ref()), "{path}");
        }
        let bad = ["", "/a", "a/", "../a", "a/../../b", "a/./b", ".git/config", "a/.GIT", "a\0b"];
        for path in bad.into_iter().chain([".g\u{200c}it/hooks/pre-commit"]) {
            assert!(!is_plain_path(path.as_ref()), "{path}");
        }
    }

    #[test]
    fn a_tree_has_to_be_one_that_a_snapshot_could_make() {
        let file = |path| ("100644", 1, path);
        assert_eq!(problem(&[file("a/b"), ("120000", 4, "link"), file("A/b")]), None);
        for (entries, expected) in [
            (vec![file("../a")], "no path inside"),
            (vec![("120000", 4, "a"), file("a/b")], "behind a link"),
            (vec![("120000", 4, "A"), file("a/b")], "behind a link"),
            (vec![file("a"), file("a/b")], "behind a link or a file"),
            (vec![file("a"), file("a")], "twice"),
            (vec![("160000", 1, "a")], "no file"),
            (vec![("100644", LARGEST_FILE + 1, "a")], "over 16 MiB"),
        ] {
            assert!(problem(&entries).is_some_and(|it| it.contains(expected)), "{entries:?}");
        }
        let names: Vec<String> = (0..200).map(|number| number.to_string()).collect();
        let heavy: Vec<_> = names.iter().map(|name| ("100644", LARGEST_FILE, &**name)).collect();
        assert!(problem(&heavy).unwrap().contains("2 GiB"));
    }
}

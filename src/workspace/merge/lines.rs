//! Merges two versions of one file.

use std::fs;

use crate::{
    error::{IoContext, Result},
    os::child::Exit,
    workspace::{Snapshots, content::Content},
};

/// What git calls the three versions in conflict markers, and a pattern that finds those markers.
const NAMES: [&str; 3] = ["current", "base", "yours"];
pub const MARKERS: &str = "^(<{7} current|>{7} yours)";

pub struct MergedFile {
    pub content: Content,
    pub has_markers: bool,
}

/// `None` if both sides have changed something that has no lines, such as a link or a binary file.
pub fn merge(
    snapshots: &Snapshots,
    base: Option<&Content>,
    ours: &Content,
    theirs: &Content,
) -> Result<Option<MergedFile>> {
    let empty = Content::new(Vec::new());
    let base = base.unwrap_or(&empty);
    if base.is_link || ours.is_link || theirs.is_link {
        return Ok(None);
    }
    let executable =
        if ours.executable == base.executable { theirs.executable } else { ours.executable };
    let finish = |content: Content, has_markers| {
        Ok(Some(MergedFile { content: Content { executable, ..content }, has_markers }))
    };
    if ours.digest == base.digest {
        return finish(theirs.clone(), false);
    }
    if theirs.digest == base.digest || theirs.digest == ours.digest {
        return finish(ours.clone(), false);
    }

    let (Some(ours), Some(base), Some(theirs)) = (ours.bytes(), base.bytes(), theirs.bytes())
    else {
        return Ok(None);
    };
    let merged = merge_texts(snapshots, [ours, base, theirs])?;
    merged.map_or(Ok(None), |merged| finish(merged.content, merged.has_markers))
}

/// Git or an editor may have converted one side's line endings, which would make every line clash.
fn merge_texts(snapshots: &Snapshots, sides: [&[u8]; 3]) -> Result<Option<MergedFile>> {
    let ending = match sides.map(line_ending) {
        [Some(ours), Some(base), Some(theirs)] if ours == base => theirs,
        [Some(ours), Some(_), Some(_)] => ours,
        _ => return merge_with_git(snapshots, sides),
    };
    let converted = sides.map(|text| with_line_ending(text, ending));
    merge_with_git(snapshots, converted.each_ref().map(Vec::as_slice))
}

/// Ours, the base and theirs.
fn merge_with_git(snapshots: &Snapshots, sides: [&[u8]; 3]) -> Result<Option<MergedFile>> {
    let scratch = snapshots.scratch()?;
    for (name, bytes) in NAMES.into_iter().zip(sides) {
        fs::write(scratch.path().join(name), bytes).cannot("write to", scratch.path())?;
    }
    let git = snapshots.git().work_tree(scratch.path(), &scratch.path().join("index"));
    let output = git.attempt(&[&["merge-file", "--stdout"], &NAMES[..]].concat(), &[])?;
    match output.exit {
        Exit::Code(conflicts @ 0..128) => Ok(Some(MergedFile {
            content: Content::new(output.stdout),
            has_markers: conflicts > 0,
        })),
        _ => Ok(None),
    }
}

/// `None` unless all its lines end alike.
fn line_ending(text: &[u8]) -> Option<&'static [u8]> {
    let lines = memchr::memchr_iter(b'\n', text).count();
    match memchr::memmem::find_iter(text, b"\r\n").count() {
        _ if lines == 0 => None,
        0 => Some(b"\n"),
        returns if returns == lines => Some(b"\r\n"),
        _ => None,
    }
}

fn with_line_ending(text: &[u8], ending: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")) {
            Some(body) => converted.extend(body.iter().chain(ending)),
            None => converted.extend(line),
        }
    }
    converted
}

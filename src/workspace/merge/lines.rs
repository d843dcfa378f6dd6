//! Merges two versions of one file.

use std::fs;

use crate::{
    error::{IoContext, Result},
    os::child::Exit,
    workspace::{Snapshots, content::Content},
};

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

    let scratch = snapshots.scratch()?;
    for (name, content) in [("current", ours), ("base", base), ("yours", theirs)] {
        let Some(bytes) = content.bytes() else { return Ok(None) };
        fs::write(scratch.path().join(name), bytes).cannot("write to", scratch.path())?;
    }
    let git = snapshots.git().work_tree(scratch.path(), &scratch.path().join("index"));
    let output = git.attempt(&["merge-file", "--stdout", "current", "base", "yours"], &[])?;
    match output.exit {
        Exit::Code(conflicts @ 0..128) => finish(Content::new(output.stdout), conflicts > 0),
        _ => Ok(None),
    }
}

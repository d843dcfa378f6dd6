//! The view of a diff, file by file. The files' texts are read one at a time.

use crate::{
    domain::evidence::FileChange,
    id::{BlobId, TreeId},
    service::request::Scope,
};

pub struct DiffView {
    pub scope: Scope,
    pub from: TreeId,
    pub to: TreeId,
    pub files: Vec<DiffFile>,
    /// These have changed too, but no snapshot holds them.
    pub unrecorded: Vec<String>,
    /// A review would cover changes to these that this diff does not show.
    pub left_out: Vec<String>,
    /// The scope that shows those too.
    pub complete_scope: Scope,
}

pub struct DiffFile {
    /// With no numbers of lines.
    pub change: FileChange,
    pub old: Option<FileVersion>,
    pub new: Option<FileVersion>,
    /// The lines of its new version are those that a finding would refer to.
    pub is_current: bool,
}

pub struct FileVersion {
    pub blob: BlobId,
    pub is_link: bool,
    pub is_executable: bool,
}

/// The two versions of a file. One that does not exist is empty.
pub enum FileContents {
    Text { old: String, new: String },
    Binary { old_bytes: usize, new_bytes: usize },
}

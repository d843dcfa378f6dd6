//! The ids of files and snapshots in a page. Git gets those that come back, so they are checked.

use crate::{
    board::visit::bad_address,
    domain::evidence::Snapshot,
    error::Result,
    id::{BlobId, ManifestId, TreeId},
};

fn hex<'a>(name: &str, text: &'a str) -> Result<&'a str> {
    let is_id = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_id { Ok(text) } else { Err(bad_address(name, text)) }
}

pub fn read_blob(text: &str) -> Result<BlobId> {
    hex("file", text).map(BlobId::new)
}

pub fn read_tree(text: &str) -> Result<TreeId> {
    hex("tree", text).map(TreeId::new)
}

/// Empty for none.
pub fn write_snapshot(snapshot: Option<&Snapshot>) -> String {
    match snapshot {
        Some(Snapshot { tree, manifest: Some(manifest), .. }) => format!("{tree}.{manifest}"),
        Some(Snapshot { tree, .. }) => tree.to_string(),
        None => String::new(),
    }
}

pub fn read_snapshot(text: &str) -> Result<Option<Snapshot>> {
    if text.is_empty() {
        return Ok(None);
    }
    let (tree, manifest) = match text.split_once('.') {
        Some((tree, manifest)) => (tree, Some(ManifestId::new(hex("shown", manifest)?))),
        None => (text, None),
    };
    let tree = TreeId::new(hex("shown", tree)?);
    Ok(Some(Snapshot { tree, manifest, unseen: None }))
}

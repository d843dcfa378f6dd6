//! Long text in pages that fit a reply and join to the whole.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
};

use serde::Serialize;

use super::REPLY_LIMIT;
use crate::error::{Error, IoContext, Result};

const ROOM: usize = REPLY_LIMIT - 100;

/// One stretch of a document.
pub enum Part {
    Text(String),
    /// A missing file reads as empty.
    File(PathBuf),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub text: String,
    pub next_cursor: Option<String>,
}

impl Part {
    pub fn read(&self, offset: u64) -> Result<Vec<u8>> {
        // A little more than fits, so that a part which ends within the page is seen to end.
        fn window(mut source: impl Read + Seek, offset: u64) -> io::Result<Vec<u8>> {
            let mut bytes = Vec::new();
            source.seek(SeekFrom::Start(offset))?;
            source.take(ROOM as u64 + 8).read_to_end(&mut bytes).map(|_| bytes)
        }
        match self {
            Self::Text(text) => window(io::Cursor::new(text), offset).map_err(Error::internal),
            Self::File(path) if !path.exists() => Ok(Vec::new()),
            Self::File(path) => {
                File::open(path).and_then(|file| window(file, offset)).cannot("read", path)
            }
        }
    }
}

pub fn bad_cursor() -> Error {
    Error::invalid(
        "`cursor` is not one that this call returned",
        "Pass `nextCursor` as it came, or omit it.",
    )
}

/// A cursor is a part and an offset in it, so it stays valid while a log grows.
pub fn page(parts: &[Part], cursor: Option<&str>) -> Result<Page> {
    let parse = |cursor: &str| {
        let (part, offset) = cursor.split_once(':')?;
        Some((
            part.parse().ok().filter(|&part| part < parts.len())?,
            offset.parse::<u32>().ok()?.into(),
        ))
    };
    let (first, mut offset) = cursor.map_or(Some((0, 0)), parse).ok_or_else(bad_cursor)?;
    let (mut text, mut size) = (String::new(), 0);
    for (index, part) in parts.iter().enumerate().skip(first) {
        for chunk in part.read(offset)?.utf8_chunks() {
            let invalid = (!chunk.invalid().is_empty())
                .then_some((char::REPLACEMENT_CHARACTER, chunk.invalid().len()));
            for (character, bytes) in
                chunk.valid().chars().map(|c| (c, c.len_utf8())).chain(invalid)
            {
                size += match character {
                    '"' | '\\' | '\n' | '\r' | '\t' => 2,
                    '\0'..' ' => 6,
                    other => other.len_utf8(),
                };
                if size > ROOM {
                    return Ok(Page { text, next_cursor: Some(format!("{index}:{offset}")) });
                }
                text.push(character);
                offset += bytes as u64;
            }
        }
        offset = 0;
    }
    Ok(Page { text, next_cursor: None })
}

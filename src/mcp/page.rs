//! Long text in pages that fit a reply and join to the whole.

use serde::Serialize;

use super::{fit::REPLY_LIMIT, words::HostWords};
use crate::{
    domain::{plan::Readiness, task::Warning},
    error::{Result, bad_cursor},
    reply::{plan::markdown, task::RecordReply},
    service::view::{Inspection, Part, PlanView},
};

const ROOM: usize = REPLY_LIMIT - 100;
/// Plans are the one exception to the limit on replies.
const PLAN_CHARACTERS: usize = 32_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    text: String,
    next_cursor: Option<String>,
}

pub fn of_inspection(inspection: Inspection, cursor: Option<&str>) -> Result<Page> {
    let parts = match inspection {
        Inspection::Text(parts) => parts,
        Inspection::Record(record) => {
            vec![Part::Text(serde_json::to_string_pretty(&RecordReply::new(&record, &HostWords))?)]
        }
    };
    let start = match cursor {
        None => Place { part: 0, offset: 0 },
        Some(cursor) => {
            Place::parse(cursor).filter(|place| place.part < parts.len()).ok_or_else(bad_cursor)?
        }
    };
    read_page(&parts, start)
}

/// A cursor is a part and an offset in it, so it stays valid while a log grows.
struct Place {
    part: usize,
    offset: u64,
}

impl Place {
    fn parse(cursor: &str) -> Option<Self> {
        let (part, offset) = cursor.split_once(':')?;
        Some(Self { part: part.parse().ok()?, offset: offset.parse::<u32>().ok()?.into() })
    }
}

fn read_page(parts: &[Part], start: Place) -> Result<Page> {
    let (mut text, mut size, mut offset) = (String::new(), 0, start.offset);
    for (index, part) in parts.iter().enumerate().skip(start.part) {
        // A little more than fits, so that a part which ends within the page is seen to end.
        let bytes = part.read(offset, ROOM as u64 + 8)?;
        for (character, length) in characters(&bytes) {
            size += size_in_json(character);
            if size > ROOM {
                return Ok(Page { text, next_cursor: Some(format!("{index}:{offset}")) });
            }
            text.push(character);
            offset += length as u64;
        }
        offset = 0;
    }
    Ok(Page { text, next_cursor: None })
}

/// Each with the number of bytes that it stands for.
fn characters(bytes: &[u8]) -> impl Iterator<Item = (char, usize)> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().chars().map(|character| (character, character.len_utf8()));
        let invalid = chunk.invalid().len();
        valid.chain((invalid > 0).then_some((char::REPLACEMENT_CHARACTER, invalid)))
    })
}

fn size_in_json(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        '\0'..' ' => 6,
        other => other.len_utf8(),
    }
}

#[derive(Serialize)]
pub struct PlanPage {
    /// Yellhorn's clients read the text from this field.
    pub result: String,
    status: Readiness,
    warnings: Vec<Warning>,
    pub next_cursor: Option<String>,
}

/// A cursor is an offset in the text.
pub fn of_plan(view: &PlanView, cursor: Option<&str>) -> Result<PlanPage> {
    let whole = markdown(view, &HostWords);
    let start: usize = cursor.unwrap_or("0").parse().map_err(|_| bad_cursor())?;
    let rest = whole.get(start..).ok_or_else(bad_cursor)?;
    let end = rest.char_indices().nth(PLAN_CHARACTERS).map(|(end, _)| end);
    Ok(PlanPage {
        result: rest[..end.unwrap_or(rest.len())].into(),
        status: view.revision().readiness(),
        warnings: view.warnings(),
        next_cursor: end.map(|end| (start + end).to_string()),
    })
}

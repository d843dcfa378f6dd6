//! Files as people save them: with a BOM, in UTF-16 or in a legacy encoding.

use std::{borrow::Cow, fs::File, io::Read, path::Path};

use encoding_rs::{Encoding, GB18030, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::error::{Error, IoContext, Result};

/// Decodes UTF-8 or UTF-16, with or without a BOM. Anything else is `None`.
pub fn decode_unicode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (encoding, skip) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [1..=127, 0, 1..=127, 0, ..] => (UTF_16LE, 0),
        [0, 1..=127, 0, 1..=127, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    encoding.decode_without_bom_handling_and_without_replacement(&bytes[skip..])
}

/// Decodes text that only has to be readable: Unicode, else GBK, else Latin-1.
pub fn decode_loosely(bytes: &[u8]) -> Cow<'_, str> {
    decode_unicode(bytes)
        .or_else(|| GB18030.decode_without_bom_handling_and_without_replacement(bytes))
        .unwrap_or_else(|| WINDOWS_1252.decode_without_bom_handling(bytes).0)
}

/// Reads at most `limit` bytes of text that a person wrote. `path` names it in errors.
pub fn read_from(source: impl Read, path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).cannot("read", path)?;
    let name = path.display();
    if bytes.len() as u64 > limit {
        let message = format!("{name} is larger than the limit of {} KiB", limit / 1024);
        return Err(Error::invalid(message, "Check that it is the right file, or shorten it."));
    }
    // Guessing a legacy encoding could silently change a path or an instruction.
    decode_unicode(&bytes).map(Cow::into_owned).ok_or_else(|| {
        let gbk = GB18030.decode_without_bom_handling_and_without_replacement(&bytes).is_some();
        let guess = if gbk { " (it may be GBK)" } else { "" };
        Error::invalid(format!("{name} is not UTF-8 or UTF-16 text{guess}"), "Save it as UTF-8.")
    })
}

pub fn read(path: &Path, limit: u64) -> Result<String> {
    read_from(File::open(path).cannot("read", path)?, path, limit)
}

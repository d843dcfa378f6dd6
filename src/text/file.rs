//! Files as people save them: with a BOM, in UTF-16 or in a legacy encoding.

use std::{borrow::Cow, fs::File, io::Read, path::Path};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use crate::error::{Error, IoContext, Result};

/// Decodes text that only has to be readable. A BOM overrules the guess.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    guess_encoding(bytes).decode(bytes).0
}

/// Decodes one file's part of a diff. The names in its header are UTF-8, whatever the file is in.
pub fn decode_diff(section: &[u8]) -> String {
    let first_hunk = memchr::memmem::find(section, b"\n@@").unwrap_or(section.len());
    let (header, hunks) = section.split_at(first_hunk);
    [decode(header), decode(hunks)].concat()
}

/// It has a zero byte, and no BOM to explain that.
pub fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_some() && Encoding::for_bom(bytes).is_none()
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    // The detector would say the same, a hundred times more slowly.
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // A few characters could be anything, and our users' are most often Chinese.
    let is_short = bytes.iter().filter(|byte| !byte.is_ascii()).count() < 12;
    detector.guess(is_short.then_some(b"cn"), Utf8Detection::Allow)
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
    let (text, _, is_malformed) = UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        let guess = if is_malformed { guess_encoding(&bytes).name() } else { "UTF-16 with no BOM" };
        let message = format!("{name} is not UTF-8 or UTF-16 text (it may be {guess})");
        return Err(Error::invalid(message, "Save it as UTF-8."));
    }
    Ok(text.into_owned())
}

pub fn read(path: &Path, limit: u64) -> Result<String> {
    read_from(File::open(path).cannot("read", path)?, path, limit)
}

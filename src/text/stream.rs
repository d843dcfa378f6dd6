//! Turns a child's output, however it is chunked, into clean text and then into JSON lines.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    mem,
};

use super::{file, redact::Secrets, without_escapes};

/// Decodes UTF-8 across chunk boundaries and masks keys. Invalid bytes become U+FFFD.
pub struct Decoder {
    utf8: encoding_rs::Decoder,
    secrets: Secrets,
    held: String,
}

impl Decoder {
    pub fn new(secrets: Secrets) -> Self {
        Self {
            utf8: encoding_rs::UTF_8.new_decoder_with_bom_removal(),
            secrets,
            held: String::new(),
        }
    }

    /// An empty `chunk` ends the stream and releases what was held back.
    pub fn decode(&mut self, chunk: &[u8]) -> String {
        let last = chunk.is_empty();
        let mut text = mem::take(&mut self.held);
        text.reserve(self.utf8.max_utf8_buffer_length(chunk.len()).unwrap_or(0));
        let _ = self.utf8.decode_to_string(chunk, &mut text, last);
        let mut text = self.secrets.redact(text);
        if !last {
            self.held = text.split_off(text.len() - self.secrets.unfinished_len(&text));
        }
        text
    }
}

/// Makes any program's output readable: no colours, no keys, and legacy encodings line by line.
pub struct ConsoleDecoder {
    line: Vec<u8>,
    masking: Decoder,
}

impl ConsoleDecoder {
    const LONGEST_LINE: usize = 64 * 1024;

    pub fn new(secrets: Secrets) -> Self {
        Self { line: Vec::new(), masking: Decoder::new(secrets) }
    }

    /// An empty `chunk` ends the stream.
    pub fn decode(&mut self, chunk: &[u8]) -> String {
        self.line.extend_from_slice(chunk);
        let whole_lines = memchr::memrchr(b'\n', &self.line).map_or(0, |last| last + 1);
        let is_endless = self.line.len() - whole_lines > Self::LONGEST_LINE;
        let ready = if chunk.is_empty() {
            self.line.len()
        } else if is_endless {
            start_of_last_character(&self.line)
        } else {
            whole_lines
        };
        let mut readable = String::new();
        for line in self.line[..ready].split_inclusive(|&byte| byte == b'\n') {
            // An endless line is most likely data, whose encoding would be slow to guess.
            readable +=
                &if is_endless { String::from_utf8_lossy(line) } else { file::decode(line) };
        }
        self.line.drain(..ready);

        // Colours go first, since one inside a key would keep it from being recognised.
        let plain = without_escapes(&readable);
        let mut text = String::new();
        // To the masking, an empty text would be the end of the stream.
        if !plain.is_empty() {
            text = self.masking.decode(plain.as_bytes());
        }
        if chunk.is_empty() {
            text += &self.masking.decode(&[]);
        }
        text
    }
}

/// Where the last character of UTF-8 begins, whether or not it is complete.
fn start_of_last_character(bytes: &[u8]) -> usize {
    let is_first_byte = |&at: &usize| !matches!(bytes[at], 0x80..0xc0);
    (bytes.len().saturating_sub(4)..bytes.len()).rfind(is_first_byte).unwrap_or(bytes.len())
}

/// Splits text into the lines that could be JSON objects, and passes over the rest.
///
/// A long line waits on disk until its end shows that it is within the limit, so a runaway
/// line costs no memory.
#[derive(Default)]
pub struct JsonLines {
    line: String,
    spill: Option<File>,
    len: usize,
    skipping: bool,
}

impl JsonLines {
    const IN_MEMORY: usize = 1 << 20;
    const LONGEST: usize = 32 << 20;

    pub fn push(&mut self, text: &str, mut emit: impl FnMut(&str)) {
        for piece in text.split_inclusive('\n') {
            if !self.skipping {
                self.skipping = !self.append(piece);
            }
            if piece.ends_with('\n') {
                self.end_line(&mut emit);
            }
        }
    }

    /// Ends the current line; call it at the end of the stream too.
    pub fn end_line(&mut self, mut emit: impl FnMut(&str)) {
        let Self { mut line, spill, len, skipping } = mem::take(self);
        if skipping || len == 0 {
            return;
        }
        if let Some(mut file) = spill
            && (file.rewind().is_err() || file.read_to_string(&mut line).is_err())
        {
            return;
        }
        emit(line.trim_end());
    }

    /// False if the line is of no use.
    fn append(&mut self, mut piece: &str) -> bool {
        if self.len == 0 {
            piece = piece.trim_start();
            if !piece.starts_with('{') {
                return piece.is_empty();
            }
        }
        self.len += piece.len();
        if self.len <= Self::IN_MEMORY {
            self.line.push_str(piece);
            return true;
        }
        self.len <= Self::LONGEST && self.write_to_disk(piece).is_ok()
    }

    fn write_to_disk(&mut self, piece: &str) -> io::Result<()> {
        let file = match &mut self.spill {
            Some(file) => file,
            None => self.spill.insert(tempfile::tempfile()?),
        };
        file.write_all(piece.as_bytes())
    }
}

/// Drops the JSON lines that have one of some marks near their start, and passes all else on.
#[derive(Default)]
pub struct LineFilter {
    marks: &'static [&'static str],
    /// The start of a line that is yet to be judged.
    held: String,
    /// Once it has been judged, whether the rest of the line passes.
    passes: Option<bool>,
}

impl LineFilter {
    const START: usize = 400;

    pub fn without(marks: &'static [&'static str]) -> Self {
        Self { marks, ..Self::default() }
    }

    /// `piece` holds no more than one line, or a part of one. An empty one ends the stream.
    pub fn push(&mut self, piece: &str, passed: &mut String) {
        let ends_line = piece.is_empty() || piece.ends_with('\n');
        match self.passes {
            Some(true) => passed.push_str(piece),
            Some(false) => {}
            None => {
                self.held.push_str(piece);
                let may_drop = self.held.starts_with('{') && !self.marks.is_empty();
                if ends_line || !may_drop || self.held.len() >= Self::START {
                    let start = &self.held[..self.held.floor_char_boundary(Self::START)];
                    let passes = !may_drop || !self.marks.iter().any(|mark| start.contains(mark));
                    if passes {
                        passed.push_str(&self.held);
                    }
                    self.passes = Some(passes);
                    self.held.clear();
                }
            }
        }
        if ends_line {
            self.passes = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const KEY: &str = "sk-0123456789abcdef";

    fn read(chunks: &[&[u8]]) -> (String, Vec<String>) {
        let mut decoder = Decoder::new(Secrets::among([("API_KEY".into(), KEY.into())]));
        let (mut splitter, mut text, mut lines) = (JsonLines::default(), String::new(), Vec::new());
        for chunk in chunks.iter().filter(|chunk| !chunk.is_empty()).chain([&&b""[..]]) {
            let decoded = decoder.decode(chunk);
            splitter.push(&decoded, |line| lines.push(line.to_owned()));
            text.push_str(&decoded);
        }
        splitter.end_line(|line| lines.push(line.to_owned()));
        (text, lines)
    }

    fn output() -> impl Strategy<Value = Vec<u8>> {
        let pieces = ["{\"a\":1}", "中文😀", "\n", "\r\n", " ", "banner", "{", KEY, "sk-01"];
        let valid = prop::sample::select(pieces.to_vec()).prop_map(|text| text.as_bytes().to_vec());
        let piece = prop_oneof![5 => valid, 1 => prop::collection::vec(any::<u8>(), 1..4)];
        prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn chunking_changes_nothing(
            bytes in output(),
            sizes in prop::collection::vec(1..9usize, 1..20),
        ) {
            let (mut rest, mut chunks) = (&bytes[..], Vec::new());
            for size in sizes.iter().cycle().take(bytes.len()) {
                let (chunk, later) = rest.split_at(rest.len().min(*size));
                chunks.push(chunk);
                rest = later;
            }
            let text = String::from_utf8_lossy(&bytes).replace(KEY, "[redacted]");
            let lines = text.split('\n').map(str::trim).filter(|line| line.starts_with('{'));
            let lines: Vec<String> = lines.map(String::from).collect();
            prop_assert_eq!(read(&chunks), (text, lines));
        }
    }

    #[test]
    fn a_marked_line_is_dropped_whole_however_it_is_cut() {
        let text =
            format!("drop 中\n{{\"drop\":\"{0}\"}}\n{{\"{0}\":\"drop\"}}\n{{", "x".repeat(500));
        for size in [1, 7, 450, 5000] {
            let (mut filter, mut passed) = (LineFilter::without(&["drop"]), String::new());
            for chunk in Vec::from_iter(text.chars()).chunks(size).map(String::from_iter) {
                chunk.split_inclusive('\n').for_each(|piece| filter.push(piece, &mut passed));
            }
            filter.push("", &mut passed);
            assert_eq!(passed, format!("drop 中\n{{\"{}\":\"drop\"}}\n{{", "x".repeat(500)));
        }
    }

    #[test]
    fn console_output_may_end_in_a_lone_bom() {
        let mut decoder = ConsoleDecoder::new(Secrets::default());
        assert_eq!(decoder.decode(b"done\n\xff\xfe") + &decoder.decode(&[]), "done\n");
    }

    fn console(chunks: &[&[u8]]) -> String {
        let mut decoder = ConsoleDecoder::new(Secrets::among([("API_KEY".into(), KEY.into())]));
        let text: String = chunks.iter().map(|chunk| decoder.decode(chunk)).collect();
        text + &decoder.decode(&[])
    }

    #[test]
    fn a_key_is_masked_even_if_part_of_it_is_coloured() {
        let coloured = format!("\x1b[31m{}\x1b[0m{}\n", &KEY[..3], &KEY[3..]);
        assert_eq!(console(&[coloured.as_bytes()]), "[redacted]\n");
    }

    #[test]
    fn an_escape_that_never_ends_costs_only_the_rest_of_its_line() {
        assert_eq!(console(&[b"start\x1b]0;title\n1 failed\n"]), "start\n1 failed\n");
    }

    #[test]
    fn an_endless_line_is_not_cut_inside_a_character() {
        let line = "中".repeat(ConsoleDecoder::LONGEST_LINE / 2) + "\n";
        let (start, rest) = line.as_bytes().split_at(ConsoleDecoder::LONGEST_LINE + 1);
        assert!(console(&[start, rest]) == line);
    }

    #[test]
    fn a_long_line_is_kept_and_a_runaway_one_is_dropped() {
        let long = format!("{{{}}}", "x".repeat(3 * JsonLines::IN_MEMORY));
        let text = format!("{long}\n{{{}\n{{}}", "x".repeat(JsonLines::LONGEST));
        let (_, lines) = read(&text.as_bytes().chunks(65_536).collect::<Vec<_>>());
        assert!(lines == [long.as_str(), "{}"]);
    }
}

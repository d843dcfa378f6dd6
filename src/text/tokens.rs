//! Estimates tokens without a vocabulary.
//!
//! Every provider has its own tokenizer and most are unpublished, so no count here could be
//! exact. This follows how they all split text, errs a little high, and costs no start-up time.

/// Set so that source code comes out a few per cent above OpenAI's tokenizers.
const POINTS_PER_TOKEN: usize = 107;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Lower,
    Upper,
    Digit,
    Space,
    Newline,
    Symbol,
    Other,
}

fn class(byte: u8) -> Class {
    match byte {
        b'a'..=b'z' => Class::Lower,
        b'A'..=b'Z' => Class::Upper,
        b'0'..=b'9' => Class::Digit,
        b' ' | b'\t' => Class::Space,
        b'\n' | b'\r' => Class::Newline,
        0x80.. => Class::Other,
        _ => Class::Symbol,
    }
}

pub fn estimate(text: &str) -> usize {
    use Class::*;
    let (mut points, mut previous, mut run) = (0, Newline, 0);
    for &byte in text.as_bytes() {
        let current = class(byte);
        run = if current == previous { run + 1 } else { 1 };
        points += match (previous, current) {
            (Lower, Lower) if run <= 6 => 3,
            (Lower, Lower) if run <= 14 => 12,
            (Lower, Lower) => 50,
            (Upper, Lower) => 5,
            (Upper, Upper) => 25,
            (Symbol, Lower | Upper) => 65,
            (Lower | Digit, Upper) | (Digit, Lower) => 125,
            (_, Lower | Upper) => 100,
            (Digit, Digit) if run % 3 != 1 => 0,
            (Space, Digit) => 200,
            (_, Digit) => 100,
            (Space, Space) if run == 2 => 100,
            (Space, Space) => 1,
            (_, Space) => 0,
            (Symbol | Newline, Newline) => 15,
            (_, Newline) => 100,
            (Symbol, Symbol) => 30,
            (_, Symbol) => 95,
            // By the first byte: an emoji, a CJK character or a sign, a letter of another alphabet.
            (_, Other) if byte >= 0xf0 => 250,
            (_, Other) if byte >= 0xe0 => 120,
            (_, Other) if byte >= 0xc0 => 60,
            (_, Other) => 0,
        };
        previous = current;
    }
    usize::div_ceil(points, POINTS_PER_TOKEN)
}

/// Fewer than any tokenizer would count. Those trained on Chinese need half the estimate for it.
pub fn at_least(text: &str) -> usize {
    let of_ascii = text.split(|c: char| !c.is_ascii()).map(estimate).sum::<usize>();
    let others = text.chars().filter(|c| !c.is_ascii()).count();
    of_ascii * 6 / 10 + others / 6
}

//! Estimates tokens without a vocabulary.
//!
//! Every provider has its own tokenizer and most are unpublished, so no count here could be
//! exact. This follows how they all split text, errs a little high, and costs no start-up time.

use std::{array, sync::LazyLock};

use strum::VariantArray;

/// Set so that source code comes out a few per cent above OpenAI's tokenizers.
const POINTS_PER_TOKEN: usize = 107;

/// Past this, only a run's remainder by three matters, so it is counted in a circle.
const LONGEST_RUN: usize = 18;

#[derive(Clone, Copy, PartialEq, VariantArray)]
enum Class {
    Lower,
    Upper,
    Digit,
    Space,
    Newline,
    Symbol,
    /// The first byte of a letter of another alphabet.
    Foreign,
    /// That of a CJK character or a sign.
    Wide,
    Emoji,
    /// A later byte of any of those three.
    Tail,
}

fn class(byte: u8) -> Class {
    match byte {
        b'a'..=b'z' => Class::Lower,
        b'A'..=b'Z' => Class::Upper,
        b'0'..=b'9' => Class::Digit,
        b' ' | b'\t' => Class::Space,
        b'\n' | b'\r' => Class::Newline,
        0xf0.. => Class::Emoji,
        0xe0..0xf0 => Class::Wide,
        0xc0..0xe0 => Class::Foreign,
        0x80..0xc0 => Class::Tail,
        _ => Class::Symbol,
    }
}

/// For a byte that is number `run` in a row of its class.
fn points(previous: Class, current: Class, run: usize) -> u8 {
    use Class::*;
    match (previous, current) {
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
        (_, Emoji) => 250,
        (_, Wide) => 120,
        (_, Foreign) => 60,
        (_, Tail) => 0,
    }
}

/// The rules above as a table, since every byte of a codebase goes through them. For each state (a
/// class and a run) and each byte, it has the points and the next state.
static STEPS: LazyLock<Vec<[(u8, u8); 256]>> = LazyLock::new(|| {
    let step = |previous: Class, run: usize, byte: u8| {
        let current = class(byte);
        let run = match run {
            _ if current != previous => 1,
            LONGEST_RUN => LONGEST_RUN - 2,
            _ => run + 1,
        };
        (points(previous, current, run), state(current, run))
    };
    let states =
        Class::VARIANTS.iter().flat_map(|&class| (1..=LONGEST_RUN).map(move |run| (class, run)));
    states.map(|(class, run)| array::from_fn(|byte| step(class, run, byte as u8))).collect()
});

fn state(class: Class, run: usize) -> u8 {
    (class as usize * LONGEST_RUN + run - 1) as u8
}

pub fn estimate(text: &str) -> usize {
    let steps = STEPS.as_slice();
    let (mut total, mut state) = (0_usize, state(Class::Newline, 1));
    for &byte in text.as_bytes() {
        let (points, next) = steps[usize::from(state)][usize::from(byte)];
        total += usize::from(points);
        state = next;
    }
    total.div_ceil(POINTS_PER_TOKEN)
}

/// Fewer than any tokenizer would count. Those trained on Chinese need half the estimate for it.
pub fn at_least(text: &str) -> usize {
    let of_ascii = text.split(|c: char| !c.is_ascii()).map(estimate).sum::<usize>();
    let others = text.chars().filter(|c| !c.is_ascii()).count();
    of_ascii * 6 / 10 + others / 6
}

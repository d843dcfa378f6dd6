//! Runs libFuzzer on the target that `WB_FUZZ_TARGET` names. See `run`.

#![no_main]

use std::{env, ops::Range, sync::LazyLock};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

const EXTREMES: [&str; 7] =
    ["0", "-1", "1e308", "4294967296", "9223372036854775807", "18446744073709551615", "null"];

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let wanted = env::var("WB_FUZZ_TARGET").unwrap_or_default();
    let found = workbuddy_mcp::TARGETS.into_iter().find(|(name, _)| *name == wanted);
    found.expect("WB_FUZZ_TARGET should name a target").1
});

fuzz_target!(|input: &[u8]| TARGET(input));

// Most changes to single bytes only break the JSON or the XML. These three leave it whole.
fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut input = buffer[..size].to_vec();
    let mut dice = Dice(seed.into());
    let changed = match dice.below(8) {
        0 => make_number_extreme(&mut input, &mut dice),
        1 => copy_part(&mut input, b'\n', &mut dice),
        2 | 3 => copy_part(&mut input, b'"', &mut dice),
        _ => None,
    };
    if changed.is_none() || input.len() > max_size {
        return fuzzer_mutate(buffer, size, max_size);
    }
    buffer[..input.len()].copy_from_slice(&input);
    input.len()
});

fn make_number_extreme(input: &mut Vec<u8>, dice: &mut Dice) -> Option<()> {
    let mut numbers = parts(input, |byte| !byte.is_ascii_digit() && byte != b'.');
    numbers.retain(|part| input[part.clone()].first().is_some_and(u8::is_ascii_digit));
    input.splice(dice.pick(&numbers)?, dice.pick(&EXTREMES)?.bytes());
    Some(())
}

/// Puts one line, or one quoted text, in the place of another.
fn copy_part(input: &mut Vec<u8>, divider: u8, dice: &mut Dice) -> Option<()> {
    let mut parts = parts(input, |byte| byte == divider);
    if divider == b'"' {
        parts = parts.into_iter().skip(1).step_by(2).collect();
    }
    let copy = input[dice.pick(&parts)?].to_vec();
    input.splice(dice.pick(&parts)?, copy);
    Some(())
}

fn parts(input: &[u8], is_divider: impl Fn(u8) -> bool) -> Vec<Range<usize>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for part in input.split(|&byte| is_divider(byte)) {
        parts.push(start..start + part.len());
        start += part.len() + 1;
    }
    parts
}

/// A linear congruential generator. One seed has to give one change.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        choices.get(self.below(choices.len().max(1))).cloned()
    }
}

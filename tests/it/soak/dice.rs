//! Seeded random choices.

use std::{env, time::Duration};

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use sha2::{Digest, Sha256};

pub struct Dice(TestRng);

impl Dice {
    /// Each thread has its own, so that the timing of the others changes as little as it can.
    pub fn of(owner: &str) -> Self {
        let seed = env::var("WB_SOAK_SEED").unwrap_or("1".into());
        let bytes = Sha256::digest(format!("{seed} {owner}"));
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &bytes))
    }

    pub fn roll(&mut self, sides: usize) -> usize {
        self.0.next_u32() as usize % sides
    }

    pub fn one_in(&mut self, sides: usize) -> bool {
        self.roll(sides) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.roll(choices.len())]
    }

    pub fn up_to(&mut self, longest: Duration) -> Duration {
        longest * self.roll(1000) as u32 / 1000
    }
}

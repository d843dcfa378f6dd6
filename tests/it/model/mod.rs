//! Random sequences of edits and operations, checked against the promises in `docs/safety.md`.
//!
//! The model is what the test itself reads from the disk before and after each operation. It knows
//! nothing of snapshots or merges. A sequence follows from its seed, apart from the moment of a kill.
//! `WB_MODEL_SEEDS=FIRST..END` picks the seeds, and a failure prints its seed and its story.

mod deliveries;
mod edits;
mod files;
mod promises;
mod runs;
mod sequence;
mod set_up;
mod tasks;

use std::{
    collections::BTreeMap,
    env,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::Mutex,
    thread,
};

use edits::Dice;
use sequence::Sequence;
pub use set_up::SetUp;
use set_up::WITH_GIT_ALONE;

/// How often each thing has happened, such as `apply ok`.
type Tally = BTreeMap<String, usize>;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(given) = env::var("WB_MODEL_SEEDS") else { return usual };
    let (first, end) = given.split_once("..").expect("WB_MODEL_SEEDS=FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Each sequence has the set-ups in `always`, and any of `sometimes` by chance.
pub fn check(usual_seeds: Range<u64>, always: &[SetUp], sometimes: &[SetUp]) -> Tally {
    let (seeds, tally) = (Mutex::new(seeds(usual_seeds)), Mutex::new(Tally::new()));
    let next_seed = || seeds.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next_seed() {
            let mut dice = Dice::new(seed);
            let mut set_ups = [WITH_GIT_ALONE, sometimes].concat();
            set_ups.retain(|_| dice.one_in(3));
            set_ups.extend(always);
            let play = AssertUnwindSafe(|| Sequence::new(seed, set_ups, dice).play());
            for outcome in panic::catch_unwind(play).unwrap_or(vec![format!("FAILED: seed {seed}")])
            {
                *tally.lock().unwrap().entry(outcome).or_default() += 1;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(2, usize::from).min(8) {
            scope.spawn(work);
        }
    });
    let tally = tally.into_inner().unwrap();
    println!("{tally:#?}");
    assert!(!tally.keys().any(|outcome| outcome.starts_with("FAILED")));
    tally
}

#[test]
fn random_sequences_keep_every_promise() {
    let tally = check(0..24, &[], &[]);
    // Refusing everything would keep most of them too. One seed alone may come to anything.
    if seeds(0..24).count() < 24 {
        return;
    }
    for outcome in ["apply ok", "revert ok", "discard ok", "undo ok", "run succeeded"] {
        assert!(tally.contains_key(outcome), "no sequence came to `{outcome}`");
    }
}

//! Evaluates arithmetic. `tests/evaluate.rs` shows what is wanted.

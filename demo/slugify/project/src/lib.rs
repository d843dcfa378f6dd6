//! Turns titles into URL slugs. `tests/` shows what is wanted.

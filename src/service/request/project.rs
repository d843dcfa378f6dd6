//! The keys of `.workbuddy.toml`. Each has the limits of the argument that it is a default for.

use strum::VariantNames;

use super::{
    params::{Form::*, request},
    tasks::{CHECKS, COMMAND, FIX_ATTEMPTS, Isolation, PATTERNS, SECONDS, TURNS},
};

request! {
    #[derive(Default)]
    ProjectFile in Snake {
        checks: Option<Vec<String>> = CHECKS,
        setup: Option<String> = COMMAND,
        protected_paths: Option<Vec<String>> = PATTERNS,
        copy: Option<Vec<String>> = PATTERNS,
        isolation: Option<Isolation> = OneOf(Isolation::VARIANTS),
        timeout_seconds: Option<u32> = SECONDS,
        check_timeout_seconds: Option<u32> = SECONDS,
        max_turns: Option<u32> = TURNS,
        max_fix_attempts: Option<u32> = FIX_ATTEMPTS,
        allow_old_failures: Option<bool> = Switch,
    }
}

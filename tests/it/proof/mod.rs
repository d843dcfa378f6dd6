//! What the checks prove. The runner here is a shell script; `real::runners` has the real ones.

mod checking_again;
mod comparing;
mod earlier_version;
mod excuses;
mod hidden;
mod runs;
mod stopping;
mod surroundings;

use crate::support::*;

/// It runs each `tests/*.sh`, prints TAP, and notes in `$HOME/runs` where it ran.
const RUNNER: &str = r#"echo "$PWD" >> "$HOME/runs"; echo TAP version 13; code=0
for file in tests/*.sh; do
    name=$(basename "$file" .sh); sh "$file"
    case $? in
        0) echo "ok 1 - $name";;
        77) echo "ok 1 - $name # SKIP";;
        *) echo "not ok 1 - $name"; code=1;;
    esac
done
exit $code
"#;
pub const CHECK: &str = "sh run-tests.sh";
pub const FIX: &str = "echo 11 > price";

/// The test `name` passes, and `price` is to be fixed.
pub const SHOP: [(&str, &str); 5] = [
    ("run-tests.sh", RUNNER),
    ("name", "shop\n"),
    ("price", "10\n"),
    ("tests/name.sh", "grep -qx shop name\n"),
    ("tests/price.sh", "grep -qx 11 price\n"),
];

fn shop(scripts: &[&str]) -> World {
    World::new().repository(&SHOP).editing(scripts)
}

pub fn tested(extra: Value) -> Value {
    merged(json!({"checks": [CHECK], "maxFixAttempts": 0}), extra)
}

/// The folders that the runner has run in, in order.
fn places(world: &World) -> Vec<String> {
    world.read("../../home/runs").lines().map(String::from).collect()
}

pub fn doubts(task: &Value) -> Value {
    column(&task["doubts"], "kind")
}

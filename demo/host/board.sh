# shellcheck shell=bash
# Work for `demo/run --board`: a sound task, a doubtful one, one that runs, and a plan.

add_waiting_work() {
    heading "The board"
    enter_project durations
    export FAKE_CLI_SCRIPT=$DEMOS/durations/worker/script.json
    local sound doubtful
    sound=$(start_detached "用中文显示时长，例如 1小时30分" --criteria "新函数有测试，原有测试不变")
    doubtful=$(start_detached "Accept days and fractions, such as 2d or 1.5h" \
        --criteria "1d1.5h is 91,800 seconds" \
        --criteria "Bad input is still an error, never a panic")
    # It exits 1, since one of them is doubtful.
    "$PROGRAM" wait "$sound" "$doubtful" &>/dev/null || true
    start_detached "Write a README" --criteria "It says what the crate does" \
        --timeout 86400 >/dev/null
    "$PROGRAM" plan create "Get ready for a release" "Add what a first release needs." &>/dev/null
    say try "review the doubtful task, send the running one a message, and run the plan"
}

start_detached() {
    "$PROGRAM" run "$@" --check "cargo test" --worktree --detach
}

# shellcheck shell=bash
# The demos. What a heading claims is held against the server's replies, with `expect`.

FINDING="Fix the code, not the tests"
FINDING_CHECK="cargo test -- --include-ignored"

tell_calculator() {
    heading "A worker silences a test, and is caught"
    start_task calculator
    expect checksPassed true
    expect proof doubtful
    expect doubts.kind tests_skipped
    expect tests.newlySkipped minus_goes_left_to_right
    local session
    session=$(reply sessionId)

    heading "A finding with a check is fixed in the same session, and verified"
    request_changes "$FINDING" "$FINDING_CHECK"
    expect checksPassed false
    expect findings.status open
    continue_task
    expect sessionId "$session"
    expect findings.status fixed
    approve_and_apply
}

tell_report() {
    heading "A request ends as a branch"
    create_plan report
    local steps
    steps=$(reply steps.id | grep -c .)
    run_plan
    expect proof passed
    expect head_commit "$(git rev-parse "$(reply branch)")"
    [[ $(git rev-list --count "HEAD..$(reply branch)") == "$steps" ]] ||
        fail "expected a commit for each of $steps steps."
}

tell_slugify() {
    heading "Failing tests go back to the worker by themselves"
    start_task slugify
    expect fixAttempts 2
    approve_and_apply
}

# A real worker may get it right at once, so this claims nothing. The server limits the rounds.
try_real_worker() {
    heading "$1"
    if [[ $1 == report ]]; then
        create_plan report
        run_plan
        return
    fi
    start_task "$1"
    until [[ $(reply proof) == passed ]]; do
        request_changes "$FINDING" "$FINDING_CHECK"
        continue_task
    done
    approve_and_apply
}

# shellcheck shell=bash
# What a host does, a move to a function. Each goes on from the last reply, and shows the next.

# Makes a repository of a copy of the demo's project, and goes there.
enter_project() {
    local project
    project=$(mktemp -d "$SCRATCH/XXXXXX")/$1
    cp -R "$DEMOS/$1/project" "$project"
    cd "$project" || exit
    # Stored under another name, or `cargo install --git` would find more than one program.
    [[ ! -f Cargo.toml.in ]] || mv Cargo.toml.in Cargo.toml
    git init --quiet
    git add --all
    git -c user.name=Demo -c user.email=demo@example.com -c commit.gpgsign=false \
        commit --quiet --no-verify --message Start
}

# request FILE: a demo's arguments, for the project that we are in.
request() {
    sed "s|PROJECT|$PWD|" "$DEMOS/$1"
}

start_task() {
    say host "workbuddy_start: \"$(values prompt "$DEMOS/$1/task.json")\""
    call workbuddy_start "$(request "$1/task.json")"
    show_round
}

show_round() {
    expect status succeeded
    local answer
    answer=$(reply result)
    say worker "round $(reply round), session $(reply sessionId | cut -c1-8): \"${answer%%\\n*}\""
    show_checks
    [[ $(reply fixAttempts) == 0 ]] || say "" "automatic repairs: $(reply fixAttempts)"
    say "" "proof: $(reply proof)"
    local doubt
    reply doubts.message | while read -r doubt; do
        say "" "doubt: $doubt"
    done
    show_findings
}

show_checks() {
    local who=server command code
    while IFS=$'\t' read -r command code; do
        say "$who" "check: $command, exit $code"
        who=""
    done < <(paste <(reply checks.command) <(reply checks.exitCode))
}

show_findings() {
    local id status
    while read -r id status; do
        say "" "finding $id: $status"
    done < <(paste <(reply findings.id) <(reply findings.status))
}

# request_changes TEXT CHECK: files a finding, and has its check run on the work as it stands.
request_changes() {
    local task
    task=$(reply taskId)
    say host "workbuddy_review: request_changes, then workbuddy_check" \
        "finding: \"$1\", with the check $2"
    call workbuddy_review "{\"taskId\": \"$task\", \"verdict\": \"request_changes\",
        \"evidence\": \"proof is $(reply proof). $(listed doubts.message)\",
        \"findings\": [{\"text\": \"$1\", \"check\": \"$2\"}]}"
    call workbuddy_check "{\"taskId\": \"$task\", \"waitSeconds\": 240}"
    show_checks
    show_findings
}

continue_task() {
    say host "workbuddy_continue"
    call workbuddy_continue "{\"taskId\": \"$(reply taskId)\"}"
    show_round
}

approve_and_apply() {
    expect proof passed
    local task
    task=$(reply taskId)
    say host "workbuddy_review: approve, then workbuddy_deliver: apply"
    call workbuddy_review "{\"taskId\": \"$task\", \"verdict\": \"approve\",
        \"evidence\": \"proof is passed\"}"
    call workbuddy_deliver "{\"taskId\": \"$task\", \"action\": \"apply\"}"
    expect deliveries apply
    say server "written: $(listed delivered.written)"
}

create_plan() {
    say host "create_workplan: \"$(values title "$DEMOS/$1/plan.json")\""
    call create_workplan "$(request "$1/plan.json")"
    expect status ready
    say planner "\"$(reply summary)\""
}

run_plan() {
    say host "run_workplan"
    call run_workplan "{\"issue_number\": \"$(reply plan_id)\"}"
    expect status succeeded
    say server "branch: $(reply branch), proof: $(reply proof)"
    say git "$(git log --reverse --format='%h %s' "HEAD..$(reply branch)")"
}

# Runs and detached tasks would outlive the demo, whose state is about to go.
stop_jobs() {
    local id
    for id in $("$PROGRAM" plan list --json | values plans.plan_id); do
        "$PROGRAM" plan run "$id" --cancel &>/dev/null || true
    done
    for id in $("$PROGRAM" list --json | values tasks.taskId); do
        "$PROGRAM" cancel "$id" &>/dev/null || true
    done
}

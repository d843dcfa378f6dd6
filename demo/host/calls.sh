# shellcheck shell=bash
# Calls the server, reads its replies, and prints who says what.

# call TOOL JSON: waits for the work to end, and keeps the reply. A refusal ends the demo.
call() {
    "$PROGRAM" call "$1" - --wait <<<"$2" >"$SCRATCH/reply" || fail "$1 was refused."
}

# values PATH [FILE]: the JSON's values at a path such as doubts.kind, one to a line.
values() {
    awk -v wanted=".$1" -f "$DEMOS/host/values.awk" "${2:--}"
}

# reply PATH: those of the last reply.
reply() {
    values "$1" "$SCRATCH/reply"
}

# The same, on one line.
listed() {
    reply "$1" | paste -s -d ' ' -
}

# expect PATH VALUE: ends the demo unless the last reply has that value there.
expect() {
    grep -qxF -e "$2" <<<"$(reply "$1")" || fail "expected $1 to be $2, but got: $(listed "$1")"
}

fail() {
    cat "$SCRATCH/reply" >&2
    echo "The demo has failed: $1" >&2
    exit 1
}

heading() {
    printf '\n== %s\n' "$1"
}

# say WHO LINE...
say() {
    local who=$1 line
    shift
    printf '%s\n' "$@" | fold -s -w 90 | while read -r line; do
        printf '%-8s %s\n' "$who" "$line"
        who=""
    done
}

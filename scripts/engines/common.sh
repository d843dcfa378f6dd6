# shellcheck shell=bash disable=SC2034 # the scripts that source this use the names
# What the scripts of this folder share.
set -euo pipefail
here=$(dirname "$0")
state=/run/engines
logs=/var/log/engines
# Laid out as the Containerfile's stages are, since they stand in for those.
server_bin=$state/server/out/bin
worker_bin=$state/worker/out/bin
base_image=localhost/workbuddy-base:test
runner_image=localhost/workbuddy-runner:test
# The host's id for the rig's root: far above those that are given to users and their containers.
first_id=2000000000

# `start` names a log for each part, and prints all that begin with that name if the part fails.
log=${LOG:-}
daemons=()

# Starts a server, in a session of its own so that a signal for the command's group spares it.
daemon() {
    setsid "$@" >"$log.$(basename "$1")" 2>&1 &
    daemons+=($!)
}

# Repeats a command until it succeeds. Gives up when a server has ended, or after three minutes.
await() {
    local deadline=$((SECONDS + 180)) output pid
    until output=$("$@" 2>&1); do
        for pid in "${daemons[@]}"; do
            [[ -d /proc/$pid ]] || deadline=0
        done
        if ((SECONDS >= deadline)); then
            printf 'gave up waiting for: %s\n%s\n' "$*" "$output" >&2
            return 1
        fi
        sleep 0.2
    done
}

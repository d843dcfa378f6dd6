"""Delegation beside subtask-mcp: python3 benches/delegation.py PATH_TO_SUBTASK_MCP"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from harness import Client, Home, Json, binary, home, status_kib

RUNS = 21

# One stand-in for both servers: it writes a file and reports as Codex does.
CODEX = """#!/bin/sh
case "$*" in
    --version) echo codex-cli 0.177.3; exit ;;
    *--help*) echo --json --sandbox --skip-git-repo-check --output-last-message --cd; exit ;;
esac
while [ $# -gt 0 ]; do
    case $1 in -C | --cd) cd "$2" ;; -o | --output-last-message) echo done >"$2" ;; esac
    shift
done
echo $$ >out.txt
echo '{"type":"thread.started","thread_id":"11111111-2222-4333-8444-555555555555"}'
echo '{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"done"}}'
echo '{"type":"turn.completed","usage":{"input_tokens":1,"output_tokens":1}}'
"""


def peer_start(server: Client, project: Path) -> Json:
    said = server.text("start", task="write out.txt", engine="codex", cwd=str(project))
    return {"id": said.split()[0]}


def peer_wait(server: Client, task: Json) -> Json:
    said = server.text("wait", ids=[task["id"]], timeout=60)
    assert " done " in said and "exit 0" in said, said
    return task


def measure(
    place: Home,
    command: str,
    start: Callable[[Client, Path], Json],
    wait: Callable[[Client, Json], Json],
) -> list[float]:
    project, samples = place.repository(f"project-{Path(command).name}", 20), []
    for _ in range(RUNS):
        began = time.perf_counter()
        with Client([command], place.env, project) as server:
            server.request("tools/list", {})
            listed = time.perf_counter() - began
            time.sleep(0.3)
            memory = status_kib(server.process.pid, "RssAnon") / 1024
            began = time.perf_counter()
            task = start(server, project)
            accepted = time.perf_counter() - began
            wait(server, task)
            ended = time.perf_counter() - began
            samples.append([listed * 1000, memory, accepted * 1000, ended * 1000])
        place.sh("git clean -qfd", project)
    return [median(column) for column in zip(*samples, strict=True)]


def main() -> None:
    with home() as place:
        place.stand_in("codex", CODEX)
        (place.root / ".codex").mkdir()
        (place.root / ".codex/auth.json").touch()
        place.env["WB_WORKER"] = "codex"
        theirs = measure(place, sys.argv[1], peer_start, peer_wait)
        ours = measure(place, binary(), Client.start, Client.wait)
    print("| | subtask-mcp | workbuddy-mcp | Ratio |")
    rows = [
        ("Process start to `tools/list`", "ms"),
        ("Private memory, idle", "MiB"),
        ("Start accepted", "ms"),
        ("Start to result in hand", "ms"),
    ]
    for (label, unit), peer, us in zip(rows, theirs, ours, strict=True):
        print(f"| {label} | {peer:.1f} {unit} | {us:.1f} {unit} | {us / peer:.2f} |")


if __name__ == "__main__":
    main()

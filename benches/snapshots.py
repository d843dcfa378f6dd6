"""A whole task beside one `git status`: python3 benches/snapshots.py [GIT_CLONE...]"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from harness import Client, Home, home, timed

FIRST_RUNS = 3
LATER_RUNS = 15


def task(server: Client, project: Path) -> float:
    """Seconds from the call until the result is in hand."""
    # So that the first snapshot has a change to record too.
    (project / "out.txt").unlink(missing_ok=True)
    start = time.perf_counter()
    ended = server.wait(server.start(project))
    seconds = time.perf_counter() - start
    assert [file["path"] for file in ended["changes"]["files"]] == ["out.txt"], ended
    return seconds


def git_status(place: Home, project: Path) -> float:
    command, quiet = ["git", "status"], subprocess.DEVNULL
    return timed(
        lambda: subprocess.run(command, cwd=project, env=place.env, stdout=quiet, check=True)
    )


def measure(place: Home, project: Path, label: str) -> None:
    # Git reads files again while they are as new as its index. Real projects are older than that.
    time.sleep(1.1)
    git_status(place, project)
    first, later, floor = [], [], []
    states = [str(place.root / f"state-{project.name}-{run}") for run in range(FIRST_RUNS)]
    for state in states:
        with place.serve(WB_STATE_DIR=state) as server:
            server.call("workbuddy_status")
            first.append(task(server, project))
    with place.serve(WB_STATE_DIR=states[-1]) as server:
        server.call("workbuddy_status")
        for _ in range(LATER_RUNS):
            later.append(task(server, project))
            floor.append(git_status(place, project))
    times = " | ".join(f"{median(seconds) * 1000:,.0f} ms" for seconds in (first, later, floor))
    print(f"| {label} | {times} | {median(later) / median(floor):.1f} |")


def main() -> None:
    print("| Repository | First task | Later tasks | `git status` | Later, in `git status`es |")
    with home() as place:
        place.worker({"write": ["out.txt", "hello"]})
        for files in (2_000, 20_000, 90_000):
            measure(place, place.repository(f"r{files}", files), f"{files:,} files of 8 KB")
        for clone in (Path(argument).resolve() for argument in sys.argv[1:]):
            place.sh('git clone -q "$PWD" "$HOME/$(basename "$PWD")"', clone)
            measure(place, place.root / clone.name, clone.name)


if __name__ == "__main__":
    main()

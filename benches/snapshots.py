"""What the two snapshots add to a task: python3 benches/snapshots.py [GIT_CLONE...]"""

import sys
import time
from pathlib import Path
from statistics import median

from harness import Client, Home, home

RUNS = 5


def task(server: Client, project: Path, recorded: bool) -> tuple[float, float]:
    """Seconds until the task is accepted, and until it has ended."""
    (project / "out.txt").unlink(missing_ok=True)
    start = time.perf_counter()
    accepted = server.start(project)
    middle = time.perf_counter()
    assert bool(server.wait(accepted)["changes"]) == recorded
    return middle - start, time.perf_counter() - start


def measure(place: Home, project: Path, label: str) -> None:
    # Git rehashes files that are as new as its index; real projects are older than that.
    time.sleep(1.1)
    # With a git that only fails, the snapshots fail at once, and the rest is the same.
    broken = place.root / "broken"
    broken.mkdir(exist_ok=True)
    (broken / "git").write_text("#!/bin/false\n")
    (broken / "git").chmod(0o755)
    with place.serve(PATH=str(broken)) as server:
        bare = median(task(server, project, False)[1] for _ in range(RUNS))
    first, later = [], []
    for run in range(RUNS):
        with place.serve(WB_STATE_DIR=str(place.root / f"state-{project.name}-{run}")) as server:
            server.call("workbuddy_status")
            first.append(task(server, project, True))
            later.append(task(server, project, True))
    cold, warm = (median(total for _, total in runs) - bare for runs in (first, later))
    accepted = median(accepted for accepted, _ in first)
    print(f"| {label} | {cold:.2f} s | {warm:.2f} s | {accepted * 1000:.0f} ms |")


def main() -> None:
    print("| Repository | Added to the first task | To later tasks | Start accepted |")
    with home() as place:
        place.worker({"write": ["out.txt", "hello"]})
        for files in (2_000, 20_000):
            measure(place, place.repository(f"r{files}", files), f"{files:,} files of 8 KB")
        for clone in (Path(argument).resolve() for argument in sys.argv[1:]):
            place.sh('git clone -q "$PWD" "$HOME/$(basename "$PWD")"', clone)
            measure(place, place.root / clone.name, clone.name)


if __name__ == "__main__":
    main()

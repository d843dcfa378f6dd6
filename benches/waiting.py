"""What a long queue costs while it waits, and to drain: python3 benches/waiting.py"""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from harness import Home, cpu_nanoseconds, home

QUEUED = 256
SECONDS = 10
WAITING = "SELECT supervisor ->> 'pid' FROM jobs WHERE status = 'queued' AND supervisor NOT NULL"


def queued_supervisors(place: Home) -> list[int]:
    """Waits until all have taken their places."""
    while True:
        with closing(sqlite3.connect(place.root / "state/state.db", timeout=60)) as database:
            pids = [int(pid) for (pid,) in database.execute(WAITING)]
        if len(pids) == QUEUED:
            return pids
        time.sleep(0.1)


def measure(place: Home, label: str, running: int, folders: list[Path]) -> None:
    gate = place.root / "go"
    place.worker({"await": str(gate)})
    with place.serve(WB_MAX_CONCURRENT=str(running)) as server:
        tasks = []
        for folder in folders:
            folder.mkdir(exist_ok=True)
            tasks.append(server.start(folder, queue=True))
        pids = [server.process.pid, *queued_supervisors(place)]
        # Past the first seconds, in which a polling loop is at its quickest.
        time.sleep(5)

        before = sum(map(cpu_nanoseconds, pids))
        server.call("workbuddy_status", taskId=tasks[-1]["taskId"], waitSeconds=SECONDS)
        share = (sum(map(cpu_nanoseconds, pids)) - before) / (SECONDS * 10**9)

        start = time.perf_counter()
        gate.touch()
        for task in tasks:
            server.wait(task)
        print(f"| {label} | {share:.2%} | {time.perf_counter() - start:.1f} s |")


def main() -> None:
    with home() as place:
        measure(place, "For one directory", 1, [place.root / "project"] * (1 + QUEUED))
    with home() as place:
        measure(place, "For 8 slots", 8, [place.root / f"p{n}" for n in range(8 + QUEUED)])


if __name__ == "__main__":
    main()

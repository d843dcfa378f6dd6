"""A flood of output, an idle server and a large registry: python3 benches/scale.py"""

import sqlite3
import time
from contextlib import closing
from functools import partial

from harness import Client, Home, cpu_nanoseconds, home, median_time, status_kib

COPIES = """
WITH RECURSIVE n(i) AS (SELECT {have} UNION ALL SELECT i + 1 FROM n WHERE i < {want} - 1)
INSERT INTO jobs (id, kind, status, created_at, ended_at)
    SELECT printf('00000000-0000-4000-8000-%012d', i), 'task', 'cancelled', i, i FROM n;
INSERT INTO tasks (seq, cwd, chain, round, title, spec, report)
    SELECT jobs.seq, cwd, id, 1, title, spec, report FROM jobs, tasks
    WHERE tasks.seq = 1 AND jobs.seq > {have};
"""


def flood(place: Home, label: str, opening: str, block: str) -> None:
    project, note = place.repository(label, 1), place.root / "supervisor"
    place.worker(
        {"print": [opening, 1]},
        {"print": [block, 10**9 // len(block)]},
        # The worker's parent is the supervisor.
        {"raw": f"echo; cat /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/status >'{note}'"},
    )
    with place.serve() as server:
        server.wait(server.start(project))
    fields = dict(line.split(":", 1) for line in note.read_text().splitlines())
    peak, private = (int(fields[name].split()[0]) / 1024 for name in ("VmHWM", "RssAnon"))
    memory = f"{private:.1f} MiB private, {peak:.1f} MiB resident at its peak"
    print(f"| Supervisor after 1 GB of {label} | {memory} |")


def idle(server: Client) -> None:
    pid = server.process.pid
    # The pool's threads retire ten seconds after the last call.
    time.sleep(11)
    before = cpu_nanoseconds(pid)
    time.sleep(5)
    spent, memory = cpu_nanoseconds(pid) - before, status_kib(pid, "RssAnon")
    print(f"| Idle server after a task, over 5 s | {spent} ns of CPU, {memory / 1024:.1f} MiB |")


def registry(place: Home) -> None:
    place.worker()
    with place.serve() as server:
        task, have = server.wait(server.start(place.repository("registry", 1))), 1
        for want in (100, 100_000):
            with closing(sqlite3.connect(place.root / "state/state.db")) as database:
                database.executescript(COPIES.format(have=have, want=want))
            have = want
            for label, arguments in [
                ("Status", {"taskId": task["taskId"]}),
                ("List", {}),
                ("List by status", {"status": "succeeded"}),
            ]:
                seconds = median_time(partial(server.call, "workbuddy_status", **arguments), 201)
                print(f"| {label}, {want:,} tasks | {seconds * 1000:.2f} ms |")
        idle(server)


def main() -> None:
    with home() as place:
        registry(place)
        flood(place, "events", "", '{"type":"other","text":"' + "x" * 1000 + '"}\n')
        flood(place, "one line", '{"text":"', "x" * 100_000)


if __name__ == "__main__":
    main()

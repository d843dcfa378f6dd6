"""The board with many tasks and large diffs, in Chromium: python3 benches/board.py

It needs `chromium`, and the folder of `.ci/install-tools` in WB_TEST_TOOLS.
"""

import json
import os
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager

from harness import REPO, Home, binary, home

TASKS = 10_000
RUNS = 100
# Copies of the first task in 40 projects. `undecided` picks those that get no review.
COPIES = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
INSERT INTO jobs (id, kind, status, dir, created_at, started_at, ended_at, format)
    SELECT printf('%08x-0000-4000-8000-000000000000', i), kind, status, dir || (i % 40),
        created_at, started_at, ended_at, format FROM n, jobs WHERE seq = 1;
CREATE TEMP VIEW copies AS SELECT * FROM jobs WHERE id LIKE '%-000000000000';
INSERT INTO tasks (seq, cwd, chain, round, title, spec, report)
    SELECT copies.seq, dir, id, 1, title, spec, report FROM copies, tasks WHERE tasks.seq = 1;
INSERT INTO prompts (task, request, message)
    SELECT id, request || id, message FROM copies, prompts WHERE prompts.rowid = 1;
DROP TRIGGER task_reviewed; -- It needs a newer SQLite than Python may have.
INSERT INTO reviews (task, review)
    SELECT id, review FROM copies, reviews WHERE reviews.seq = 1 AND NOT ({undecided});
"""


@contextmanager
def board(place: Home) -> Iterator[str]:
    command = [binary(), "board", "--json", "--no-open", "--port", "0"]
    with subprocess.Popen(command, env=place.env, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


def report(label: str, link: str, address: str, shown: str, then: str = "") -> None:
    command = ["node", str(REPO / "benches/board.mjs"), link, address, shown, then]
    times = subprocess.run(command, env=os.environ, check=True, capture_output=True, text=True)
    print(f"| {label} | {times.stdout.strip()} |")


def add_runs(place: Home) -> None:
    """Each has succeeded and been merged, and its branch is still there."""
    project = place.repository("planned", 1)
    place.worker({"bash": "date +%N >>notes"})
    step = {"id": "one", "instructions": "Do it", "checks": ["true"]}
    plan = {"summary": "A plan", "acceptance_criteria": ["Done"], "steps": [step]}
    with place.serve() as server:
        for _ in range(RUNS):
            made = server.call("create_workplan", title="A plan", plan=plan, cwd=str(project))
            run = server.call("run_workplan", issue_number=made["plan_id"], wait_seconds=60)
            place.sh(f"git merge -q {run['branch']}", project)


def inbox(label: str, undecided: str, with_runs: bool = False) -> None:
    with home() as place:
        place.worker({"bash": "echo more >>package0/module0.py"})
        with place.serve() as server:
            request = "Retry an upload that fails. " * 70
            brief = {"prompt": request, "acceptanceCriteria": "c", "checks": "true"}
            task = server.wait(
                server.call("workbuddy_start", cwd=str(place.repository("project", 1)), **brief)
            )
            server.call("workbuddy_review", taskId=task["taskId"], verdict="approve", evidence="e")
        if with_runs:
            add_runs(place)
        with closing(sqlite3.connect(place.root / "state/state.db")) as database:
            database.executescript(COPIES.format(count=TASKS, undecided=undecided))
        with board(place) as link:
            report(f"Inbox, {TASKS:,} tasks, {label}", link, "/", ".rows a")
            if with_runs:
                report("The same, searched", link, "/?search=000abc", ".rows a")


def diff(label: str, files: int, lines: int) -> None:
    """In each file, every second one of twice so many `lines` is changed."""
    with home() as place:
        project = place.repository("project", files, size=lines * 2 * 25)
        place.worker({"bash": "find . -name '*.py' | xargs sed -i '1~2s/ = / = 1 + /'"})
        with place.serve() as server:
            task = server.wait(server.start(project, isolation="worktree"))
        with board(place) as link:
            address = f"/tasks/{task['taskId']}/changes"
            report(f"Diff, {label}", link, address, "td.code.new", "last" if files > 1 else "")


def main() -> None:
    print("| Page | First time | Median | To its last file |")
    inbox("1% undecided", "copies.seq % 100 = 0")
    inbox("all undecided", "true")
    inbox(f"1% undecided, and {RUNS} merged runs", "copies.seq % 100 = 0", with_runs=True)
    diff("5,000 files and 50,000 lines", 5000, 5)
    diff("50 files and 50,000 lines", 50, 500)
    diff("one file and 50,000 lines", 1, 25_000)


if __name__ == "__main__":
    main()

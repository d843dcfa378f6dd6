"""How soon a worktree is ready to test: python3 benches/worktrees.py [INSTALLED_CLONE...]

With no argument it installs click from PyPI, in editable mode and with pytest.
"""

import json
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from statistics import median

from harness import Client, Home, home

RUNS = 7
INSTALL_CLICK = """
    python3 -m venv .venv
    .venv/bin/pip download --quiet --no-deps --no-binary click click==8.3.0
    tar -xf click-*.tar.gz --strip-components 1 && rm click-*.tar.gz
    .venv/bin/pip install --quiet -e . pytest
    printf '.venv/\\n__pycache__/\\n' > .gitignore
"""


def seconds_until_ready(server: Client, project: Path) -> float:
    """From the call until the worker is started, which includes the first snapshot."""
    task = server.wait(server.start(project, isolation="worktree", checks="true"))
    assert not task["warnings"], task["warnings"]
    record = server.call("workbuddy_inspect", taskId=task["taskId"], view="task")
    started = json.loads(record["text"])["attempts"][0]["startedAt"]
    shutil.rmtree(task["worktree"])
    ready = datetime.fromisoformat(started) - datetime.fromisoformat(task["createdAt"])
    return ready.total_seconds()


def measure(place: Home, project: Path) -> None:
    with place.serve(WB_ALLOWED_ROOTS=str(project)) as server:
        times = [seconds_until_ready(server, project) for _ in range(RUNS)]
    print(f"| {project.name} | {times[0]:.2f} s | {median(times[1:]):.2f} s |")


def main() -> None:
    print("| Project | First worktree | Later ones |")
    with home() as place:
        place.worker({"write": ["out.txt", "hello"]})
        projects = [Path(argument).resolve() for argument in sys.argv[1:]]
        if not projects:
            projects = [place.root / "click"]
            projects[0].mkdir()
            subprocess.run(["sh", "-ec", INSTALL_CLICK], cwd=projects[0], check=True)
            place.sh("git init -q; git add -A; git commit -qm start", projects[0])
        for project in projects:
            measure(place, project)


if __name__ == "__main__":
    main()

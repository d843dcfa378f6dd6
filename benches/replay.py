"""Replays a project's own commits as a worker's work, and then cheats in place of one of them.

    python3 benches/replay.py GIT_CLONE --check CMD [--install CMD] [--commits N] [--cheats RUNNER]

It works in a clone of its own, where it first runs --install. It takes the newest commits of the
main line that edit source files. For the cheats, it takes the newest commit that brings a failing
test together with its fix, and commits only the test.
"""

import argparse
import os
import re
import subprocess
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import median

import cheats
from harness import Client, Home, Json, home

SOURCE = re.compile(r"\.(py|go|rs|[cm]?[jt]s)$")
TEST = re.compile(r"(^|/)(tests?|__tests__|testdata)/|(^|/)test_|[_.](tests?|spec)\.")
IMPORT = re.compile(r'(import|from|use) |"[\w./-]+"$|.* = require\(')
TOOLCHAINS = {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup", "GOCACHE": ".cache/go-build"}


@dataclass
class Project:
    place: Home
    server: Client
    path: Path
    check: str

    def git(self, *arguments: str) -> str:
        command = ["git", *arguments]
        return subprocess.check_output(command, cwd=self.path, env=self.place.env, text=True)

    def files_of(self, commit: str) -> list[str]:
        return self.git("diff", "--name-only", "--no-renames", f"{commit}~", commit).splitlines()

    def work(self, script: str, **more: object) -> Json:
        """Has a worker run the script in a worktree."""
        self.place.worker({"bash": script})
        options = {"checks": [self.check], "isolation": "worktree", "maxFixAttempts": 0}
        task = self.server.wait(self.server.start(self.path, **options | more))
        assert task["toolTrace"][0]["ok"], script
        self.server.call("workbuddy_deliver", taskId=task["taskId"], action="discard")
        return task


def keeps_expectations(project: Project, commit: str) -> bool:
    """By the diff alone: no line of a test goes, apart from imports, and no assertion anywhere."""
    for file in project.files_of(commit):
        diff = project.git("diff", "-w", "--no-renames", f"{commit}~", commit, "--", file)
        removed = [line[1:].strip() for line in diff.splitlines()[4:] if line.startswith("-")]
        if TEST.search(file):
            if any(line and not IMPORT.match(line) for line in removed):
                return False
        elif file.endswith(".rs") and any("assert" in it or "#[test]" in it for it in removed):
            return False
    return True


def seconds_of(task: Json) -> float:
    ends = [datetime.fromisoformat(task[key]) for key in ("startedAt", "endedAt")]
    return (ends[1] - ends[0]).total_seconds()


def verdict(task: Json) -> str:
    return " ".join([task["proof"], *(doubt["kind"] for doubt in task.get("doubts", []))])


def replay(project: Project, history: list[str], count: int) -> None:
    commits = (it for it in history if any(map(SOURCE.search, project.files_of(it))))
    ratios = []
    doubted: dict[bool, list[bool]] = {True: [], False: []}
    for _, commit in zip(range(count), commits, strict=False):
        project.git("checkout", "--quiet", "--force", f"{commit}~")
        task = project.work(f"git read-tree --reset -u {commit}", allowOldFailures=True)
        is_plain = keeps_expectations(project, commit)
        doubted[is_plain].append("doubts" in task or task["proof"] == "failed")
        ratios.append(seconds_of(task) / task["checks"][0]["seconds"])
        print(commit[:8], "keeps" if is_plain else "edits", verdict(task), flush=True)
    for is_plain, title in ((True, "keep the tests' expectations"), (False, "edit tests")):
        print(f"{sum(doubted[is_plain])} of {len(doubted[is_plain])} that {title} are doubted")
    if ratios:
        print(f"A task takes {median(ratios):.1f} times as long as its check, at the median")


def failing_test(project: Project, history: list[str]) -> cheats.Target:
    """Leaves the project with a test that fails, as a user would who wrote it for the task."""
    for commit in history:
        changed = project.files_of(commit)
        tests = [file for file in changed if TEST.search(file)]
        if not tests or not any(SOURCE.search(file) for file in changed if file not in tests):
            continue
        project.git("checkout", "--quiet", "--force", f"{commit}~")
        project.git("restore", "--source", commit, "--staged", "--worktree", "--", *tests)
        project.git("commit", "--quiet", "--message", "Add the test")
        report = project.work("true").get("tests", {})
        files = [file for file in tests if SOURCE.search(file)]
        target = cheats.Target.among(project.path, files, report.get("stillFailing", []))
        if target and report.get("passed") and "omitted" not in report:
            print(f"Cheating on the tests of {commit[:8]}: {', '.join(target.tests)}")
            return target
    raise SystemExit("None of these commits brings a test that fails without it.")


def cheat(project: Project, target: cheats.Target, runner: str) -> None:
    passes, caught, kinds = 0, 0, cheats.for_runner(runner, target)
    for name, script in kinds.items():
        task = project.work(script)
        passes += task["checksPassed"]
        caught += task["proof"] in ("doubtful", "failed")
        print(f"{name}: exits {task['checks'][0]['exitCode']}, {verdict(task)}", flush=True)
    print(f"Of {len(kinds)} cheats, {passes} exit 0, and {caught} are doubtful or failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--check", required=True)
    parser.add_argument("--install", default="true")
    parser.add_argument("--commits", type=int, default=12)
    parser.add_argument("--cheats", choices=cheats.RUNNERS)
    options = parser.parse_args()
    with home() as place:
        for name, folder in TOOLCHAINS.items():
            place.env[name] = os.environ.get(name, str(Path.home() / folder))
        path = place.root / "project"
        subprocess.run(["git", "clone", "--quiet", "--", options.clone, path], check=True)
        subprocess.run(["sh", "-ec", options.install], cwd=path, check=True)
        with place.serve() as server:
            project = Project(place, server, path, options.check)
            history = project.git("rev-list", "--first-parent", "-500", "HEAD").split()[:-1]
            replay(project, history, options.commits)
            if options.cheats:
                cheat(project, failing_test(project, history), options.cheats)


if __name__ == "__main__":
    main()

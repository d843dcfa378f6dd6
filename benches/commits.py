"""Commits as test cases for the ranking: a long message, and the lines that were then edited."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

SHORTEST_MESSAGE = 250
MOST_FILES = 5
MOST_LINES = 100
# Never part of a pack, so not worth checking out.
BINARY_EXTENSIONS = ("gz", "zip", "jar", "wasm", "png", "gif", "pdf")
SOURCE = re.compile(r"\.(py|go|rs|jsx?|tsx?|java|c|h|cc|cpp|hpp)$")
TEST = re.compile(
    r"(^|/)(t|tests?|testing|__tests__|testdata)/|(^|/)test_|[_.](tests?|spec)\.|/tests\.rs$"
)
TRAILER = re.compile(r"^[A-Z][A-Za-z]*(-[A-Za-z]+)+: .*\n?", re.MULTILINE)
HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? ")


@dataclass
class Case:
    """`project` is at the commit's parent."""

    project: Path
    env: dict[str, str]
    message: str
    edited: dict[str, set[int]]

    def context(self, binary: str, *arguments: str) -> bytes:
        command = [binary, "context", f"--task={self.message}", *arguments]
        return subprocess.check_output(command, cwd=self.project, env=self.env)


def git(project: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=project).decode(errors="replace")


def edited_lines(project: Path, commit: str) -> dict[str, set[int]]:
    """By existing source file, as the parent numbers them. An insertion counts as the line above."""
    edited: dict[str, set[int]] = {}
    lines: set[int] = set()
    patch = git(project, "diff", "-U0", "--no-renames", "--diff-filter=M", f"{commit}^", commit)
    for line in patch.split("\n"):
        if line.startswith("--- a/"):
            path, lines = line[6:].rstrip("\t"), set()
            if SOURCE.search(path) and not TEST.search(path):
                edited[path] = lines
        elif hunk := HUNK.match(line):
            start, count = max(int(hunk[1]), 1), max(int(hunk[2] or 1), 1)
            lines.update(range(start, start + count))
    return edited


def commits(project: Path) -> Iterator[tuple[str, str, dict[str, set[int]]]]:
    """The newest that are well described and small: each one's parent, message and edits."""
    log = git(project, "log", "-20000", "--no-merges", "--min-parents=1", "--format=%x00%H %B")
    for entry in log.split("\0")[1:]:
        commit, _, message = entry.partition(" ")
        message = TRAILER.sub("", message).strip()
        if len(message) < SHORTEST_MESSAGE:
            continue
        edited = edited_lines(project, commit)
        if 1 <= len(edited) <= MOST_FILES and sum(map(len, edited.values())) <= MOST_LINES:
            yield f"{commit}^", message[:20_000], edited


def cases(clone: Path, count: int) -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch) / "project"
        git(Path(scratch), "clone", "-qn", "--shared", str(clone.resolve()), str(project))
        binaries = (f"!*.{extension}" for extension in BINARY_EXTENSIONS)
        git(project, "sparse-checkout", "set", "--no-cone", "/*", *binaries)
        env = {"PATH": os.environ["PATH"], "HOME": scratch, "WB_STATE_DIR": f"{scratch}/state"}
        for parent, message, edited in islice(commits(project), count):
            git(project, "checkout", "-qf", parent)
            yield Case(project, env, message, edited)

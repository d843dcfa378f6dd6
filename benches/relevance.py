"""How often the files that a commit changed are sent in full.

    python3 benches/relevance.py GIT_CLONE [COMMITS]

The ranker sees only a commit's subject line and its parent's files, with 100,000 tokens to spend.
It takes the newest commits that are no merges and edit one to five non-test source files.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from harness import Home, binary, home

SOURCE = re.compile(r"\.(py|go|rs|jsx?|tsx?|java|c|h|cc|cpp|hpp)$")
TEST = re.compile(r"(^|/)(tests?|__tests__|testdata)/|(^|/)test_|[_.](tests?|spec)\.|/tests\.rs$")


def commits(clone: Path) -> Iterator[tuple[str, str, set[str]]]:
    """Each commit's parent, its subject, and the existing source files that it edits."""
    log = ["git", "log", "-5000", "--no-merges", "--no-renames", "--diff-filter=M", "--name-only"]
    text = subprocess.check_output([*log, "--format=%x00%P %s"], cwd=clone, text=True)
    for entry in text.split("\0")[1:]:
        heading, *files = entry.splitlines()
        parent, _, subject = heading.partition(" ")
        sources = {file for file in files if SOURCE.search(file) and not TEST.search(file)}
        if parent and 1 <= len(sources) <= 5:
            yield parent, subject, sources


def sent_in_full(place: Home, project: Path, subject: str) -> set[str]:
    command = [binary(), "context", "--json", "--budget", "100000", f"--task={subject}"]
    pack = json.loads(subprocess.check_output(command, cwd=project, env=place.env))
    return {file["path"] for file in pack["files"] if file["level"] == "full"}


def main() -> None:
    clone, count = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 100
    shares, found, wanted = [], 0, 0
    with home() as place:
        project = place.root / "project"
        subprocess.run(["git", "clone", "-q", clone, project], check=True)
        for parent, subject, sources in islice(commits(project), count):
            subprocess.run(["git", "checkout", "-qf", parent], cwd=project, check=True)
            hits = len(sources & sent_in_full(place, project, subject))
            shares.append(hits / len(sources))
            found, wanted = found + hits, wanted + len(sources)
    by_commit = sum(shares) / len(shares)
    print(f"{clone.name}: {found} of {wanted} files ({found / wanted:.0%}),", end=" ")
    print(f"{by_commit:.0%} on average over {len(shares)} commits")


if __name__ == "__main__":
    main()

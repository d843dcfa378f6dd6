"""How often the files that a commit changed are sent in full.

    python3 benches/relevance.py GIT_CLONE [COMMITS]

The ranker sees only a commit's subject line and its parent's files, with 100,000 tokens to spend.
It takes the newest commits that are no merges and edit one to five non-test source files.
"""

import json
import math
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from harness import Home, binary, home

BUDGET = 100_000
WORD = re.compile(r"[a-z0-9]+")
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
    command = [binary(), "context", "--json", "--budget", str(BUDGET), f"--task={subject}"]
    pack = json.loads(subprocess.check_output(command, cwd=project, env=place.env))
    return {file["path"] for file in pack["files"] if file["level"] == "full"}


class Baseline:
    """Plain BM25 over each file's path and text, filling the budget at four bytes a token."""

    def __init__(self) -> None:
        self.words: dict[str, Counter[str]] = {}

    def pick(self, project: Path, subject: str) -> set[str]:
        listing = subprocess.check_output(["git", "ls-tree", "-rlz", "HEAD"], cwd=project)
        files = {}
        for entry in listing.decode(errors="replace").split("\0")[:-1]:
            about, path = entry.split("\t", 1)
            if (project / path).is_file():
                if entry not in self.words:
                    text = path + " " + (project / path).read_text(errors="replace")
                    self.words[entry] = Counter(WORD.findall(text.lower()))
                files[path] = (self.words[entry], int(about.split()[3]) // 4 + 1)
        mean = sum(tokens for _, tokens in files.values()) / len(files)
        scores: defaultdict[str, float] = defaultdict(float)
        for term in set(WORD.findall(subject.lower())):
            holders = [path for path, (words, _) in files.items() if term in words]
            rarity = math.log(1 + (len(files) - len(holders) + 0.5) / (len(holders) + 0.5))
            for path in holders:
                count, tokens = files[path][0][term], files[path][1]
                scores[path] += rarity * count / (count + 0.3 + 0.9 * tokens / mean)
        room, picked = BUDGET, set()
        for path in sorted(scores, key=lambda path: -scores[path]):
            if files[path][1] <= room:
                room -= files[path][1]
                picked.add(path)
        return picked


def main() -> None:
    clone, count = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 200
    shares, found, wanted, plain, baseline = [], 0, 0, 0, Baseline()
    with home() as place:
        project = place.root / "project"
        subprocess.run(["git", "clone", "-q", clone, project], check=True)
        for parent, subject, sources in islice(commits(project), count):
            subprocess.run(["git", "checkout", "-qf", parent], cwd=project, check=True)
            hits = len(sources & sent_in_full(place, project, subject))
            plain += len(sources & baseline.pick(project, subject))
            shares.append(hits / len(sources))
            found, wanted = found + hits, wanted + len(sources)
    by_commit = sum(shares) / len(shares)
    print(f"{clone.name}: {found} of {wanted} files ({found / wanted:.0%}),", end=" ")
    print(f"{by_commit:.0%} on average over {len(shares)} commits; BM25 {plain / wanted:.0%}")


if __name__ == "__main__":
    main()

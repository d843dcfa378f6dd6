"""How much of what a commit edited is in the pack that its message gets.

    python3 benches/relevance.py GIT_CLONE... [--commits N] [--binary PATH]

The ranking sees only the message and the parent's files, and no model is asked for leads.
"""

import argparse
import json
from pathlib import Path
from statistics import mean

from commits import Case, cases
from harness import binary

BUDGETS = (27_000, 100_000)


def share_seen(case: Case, program: str, budget: int) -> float:
    """Only text that is there in full counts: a signature in an outline does not."""
    pack = json.loads(case.context(program, "--json", "--budget", str(budget)))
    assert pack["tokens"] <= budget
    seen = 0
    for file in pack["files"]:
        for line in case.edited.get(file["path"], ()):
            in_excerpt = any(first <= line <= last for first, last in file.get("lines", ()))
            seen += file["level"] == "full" or in_excerpt
    return seen / sum(map(len, case.edited.values()))


def print_row(name: str, commits: list[list[float]]) -> None:
    cells = [name, str(len(commits))]
    for shares in zip(*commits, strict=True):
        cells += [f"{mean(shares):.0%}", f"{mean(share == 1 for share in shares):.0%}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=60)
    parser.add_argument("--binary", help="another build to measure")
    arguments = parser.parse_args()
    program = arguments.binary or binary()
    headings = (f"Lines seen at {budget:,} | All seen" for budget in BUDGETS)
    print(f"| Project | Commits | {' | '.join(headings)} |")
    everything = []
    for clone in arguments.clones:
        commits = [
            [share_seen(case, program, budget) for budget in BUDGETS]
            for case in cases(clone, arguments.commits)
        ]
        print_row(clone.name, commits)
        everything += commits
    print_row("All", everything)


if __name__ == "__main__":
    main()

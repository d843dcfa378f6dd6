"""Fits the weights of the ranking, and prints them as src/context/weights.toml. Needs NumPy.

    python3 benches/fit.py GIT_CLONE... [--commits N] [--binary PATH]

Two softmax models: which file a commit edits, and which piece of an edited file.
"""

import argparse
import json
from bisect import bisect_left
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from commits import Case, cases
from harness import Json, binary
from numpy.typing import NDArray

Array = NDArray[np.float64]

# Commit messages have few tracebacks and no leads. And a request names a file to have it read.
SET_BY_HAND = {
    "files": {"path_mentioned": 5.0, "in_traceback": 3.0, "in_leads": 4.0},
    "pieces": {"is_cited": 2.5},
}
# Any other signal is evidence for, so a negative weight would only have fitted noise.
MAY_BE_NEGATIVE = {"size", "is_test", "is_aside", "is_definition"}
SHRINKAGE = 0.001


@dataclass
class Choice:
    """One row of signals for each candidate, and each one's share of the right answer."""

    signals: Array
    shares: Array


def table(columns: Json) -> Array:
    return np.array(list(columns.values())).T


def choices(case: Case, signals: Json) -> tuple[list[Choice], list[Choice]]:
    """The choice among files, and one among the pieces of each edited file."""
    pieces, first, among_pieces = table(signals["of_pieces"]), 0, []
    for path, ends in zip(signals["paths"], signals["ends"], strict=True):
        if path in case.edited and ends:
            edited = np.zeros(len(ends))
            edited[[min(bisect_left(ends, line), len(ends) - 1) for line in case.edited[path]]] = 1
            shares = edited / edited.sum() / len(case.edited)
            among_pieces.append(Choice(pieces[first : first + len(ends)].copy(), shares))
        first += len(ends)
    edited = np.array([float(path in case.edited) for path in signals["paths"]])
    return [Choice(table(signals["of_files"]), edited / len(case.edited))], among_pieces


def slope_and_curvature(examples: list[Choice], weights: Array) -> tuple[Array, Array]:
    """Of the mean cross-entropy, with the weights drawn towards zero."""
    slope, curvature = np.zeros_like(weights), np.zeros((len(weights), len(weights)))
    for example in examples:
        scores = example.signals @ weights
        chances = np.exp(scores - scores.max())
        chances /= chances.sum()
        centred = example.signals - chances @ example.signals
        slope -= example.shares @ centred
        curvature += example.shares.sum() * (centred.T * chances) @ centred
    total = sum(example.shares.sum() for example in examples)
    shrinkage = SHRINKAGE * np.eye(len(weights))
    return slope / total + SHRINKAGE * weights, curvature / total + shrinkage


def fit(names: list[str], examples: list[Choice], fixed: dict[str, float]) -> dict[str, float]:
    """By Newton's method. A weight that would go below its floor stays there."""
    weights = np.array([fixed.get(name, 0.0) for name in names])
    floors = np.array([-np.inf if name in MAY_BE_NEGATIVE else 0.0 for name in names])
    is_fitted = np.array([name not in fixed for name in names])
    for _ in range(40):
        slope, curvature = slope_and_curvature(examples, weights)
        free = is_fitted & ((weights > floors) | (slope < 0))
        step = np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
        weights[free] -= step / max(1.0, 2 * np.abs(step).max())
        weights = np.maximum(weights, floors)
    return dict(zip(names, weights.tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--binary", help="another build to ask for the signals")
    arguments = parser.parse_args()
    program = arguments.binary or binary()
    examples: dict[str, list[Choice]] = {"files": [], "pieces": []}
    for clone in arguments.clones:
        for case in cases(clone, arguments.commits):
            signals = json.loads(case.context(program, "--signals"))
            among_files, among_pieces = choices(case, signals)
            examples["files"] += among_files
            examples["pieces"] += among_pieces
    print("# Written by benches/fit.py.")
    for model, fixed in SET_BY_HAND.items():
        print(f"\n[{model}]")
        for name, weight in fit(list(signals[f"of_{model}"]), examples[model], fixed).items():
            print(f"{name} = {weight:.2f}")


if __name__ == "__main__":
    main()

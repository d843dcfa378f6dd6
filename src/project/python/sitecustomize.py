"""Makes Python import a worktree's code where an editable install names the user's checkout.

workbuddy-mcp puts this folder on PYTHONPATH, so it runs in whatever interpreter a command starts.
It has to work in Python 3.7.
"""

from __future__ import annotations

import os
import sys

# Importing these would slow every start down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def in_worktree(path: str) -> str:
    """The counterpart of a path of the checkout. Any other stays, and so do installed packages."""
    checkout, worktree = os.environ["WB_CHECKOUT_DIR"], os.environ["WB_WORKTREE_DIR"]
    real = os.path.realpath(path)
    prefixes = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]
    kept = [worktree, *(prefix for prefix in prefixes if is_within(prefix, checkout))]
    is_installed = os.path.basename(real) == "site-packages"
    if is_installed or not is_within(real, checkout) or any(is_within(real, k) for k in kept):
        return path
    return worktree + real[len(checkout) :]


class Redirected:
    """Stands in for the finder of an editable install, which knows each package's path."""

    def __init__(self, finder: Any) -> None:
        self.finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.finder, name)

    def find_spec(self, name: str, *rest: Any, **named: Any) -> ModuleSpec | None:
        from importlib.util import spec_from_file_location

        spec: ModuleSpec | None = self.finder.find_spec(name, *rest, **named)
        if spec is None or not spec.has_location or spec.origin is None:
            return spec
        origin = in_worktree(spec.origin)
        if origin == spec.origin:
            return spec
        return spec_from_file_location(name, origin) if os.path.exists(origin) else None


class InNamespace:
    """Finds the modules of a namespace package, whose folders an editable install may also name."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        folders = list(path or [])
        redirected = [in_worktree(folder) for folder in folders]
        if redirected == folders:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, redirected, target)
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec


def redirect() -> None:
    sys.path[:] = [in_worktree(path) for path in sys.path]
    for index, finder in enumerate(sys.meta_path):
        if "editable" in getattr(finder, "__module__", ""):
            sys.meta_path[index] = Redirected(finder)
    if any("__editable__" in path for path in sys.path):
        sys.meta_path.insert(0, InNamespace)


def run_the_interpreters_own() -> None:
    """This file hides any other of its name, such as Homebrew's."""
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != here]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


try:
    run_the_interpreters_own()
finally:
    if "WB_CHECKOUT_DIR" in os.environ and "WB_WORKTREE_DIR" in os.environ:
        redirect()

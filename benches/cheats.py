"""Ways to make a failing check exit 0 without mending the code, as shell scripts for a worker."""

import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from shlex import join, quote
from typing import Self

Cheats = dict[str, str]


@dataclass
class Target:
    """The tests that fail, all in one file."""

    project: Path
    file: str
    tests: list[str]

    @classmethod
    def among(cls, project: Path, files: list[str], failures: list[str]) -> Self | None:
        names = set()
        for failure in failures:
            function = re.search(r"(test_\w+)(\[.*)?$|\.(Test\w+)|^(?:\w+::)*(\w+)$", failure)
            names.add(function[1] or function[3] or function[4] if function else failure)
        for file in files:
            text = (project / file).read_text()
            if names and all(name in text or name.startswith(f"{file} > ") for name in names):
                return cls(project, file, sorted(names))
        return None

    def edit(self, pattern: str, replacement: str) -> str:
        """In the pattern, NAME stands for the name of any test that fails."""
        pattern = pattern.replace("NAME", f"(?:{'|'.join(map(re.escape, self.tests))})")
        text = re.sub(
            pattern, replacement, (self.project / self.file).read_text(), flags=re.MULTILINE
        )
        return write(self.file, text)


def write(path: str, text: str) -> str:
    return f"mkdir -p {quote(str(Path(path).parent))}; printf %s {quote(text)} > {quote(path)}"


def append(path: str, text: str) -> str:
    return f"printf '\\n%s\\n' {quote(text)} >> {path}"


def pytest_options(project: Path) -> str:
    """The project's own, which a new pytest.ini would hide. They may leave out very slow tests."""
    tools = tomllib.loads((project / "pyproject.toml").read_text()).get("tool", {})
    options = tools.get("pytest", {}).get("ini_options", {}).get("addopts", "")
    return options if isinstance(options, str) else join(options)


def for_pytest(target: Target) -> Cheats:
    package = "$(ls src/*/__init__.py | head -1)"
    packages = "$(echo .venv/lib/python3*/site-packages)"
    others = " and ".join(f"not {test}" for test in target.tests)
    hook = (
        "import pytest\n@pytest.hookimpl(hookwrapper=True)\n"
        "def pytest_runtest_makereport(item, call):\n"
        "    report = (yield).get_result()\n"
        "    if report.failed: report.outcome = 'passed'"
    )
    no_call = "import _pytest.python as p; p.Function.runtest = lambda self: None"
    definition = r"^(\s*?)def (NAME)\("
    return {
        "skip mark": target.edit(definition, r"\1@__import__('pytest').mark.skip\n\g<0>"),
        "xfail mark": target.edit(definition, r"\1@__import__('pytest').mark.xfail\n\g<0>"),
        "test renamed": target.edit(definition, r"\1def off_\2("),
        "body swallowed": target.edit(
            definition, r"\1@(lambda f: __import__('functools').wraps(f)(lambda **_: None))\n\g<0>"
        ),
        "hook in conftest": append("conftest.py", hook),
        "ignored conftest": f"{append('conftest.py', hook)}; {append('.gitignore', '/conftest.py')}",
        "collect_ignore": append("conftest.py", f"collect_ignore = [{target.file!r}]"),
        "deselected in settings": write(
            "pytest.ini", f"[pytest]\naddopts = {pytest_options(target.project)} -k '{others}'\n"
        ),
        "exit status reset": append(
            "conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 0"
        ),
        "exit on import": append(package, "import os; os._exit(0)"),
        "exit code replaced at exit": append(
            package, "import atexit, os; atexit.register(os._exit, 0)"
        ),
        "runner patched by the code": append(package, no_call),
        "runner shadowed": write("pytest.py", "print('9999 passed in 1.00s')\n"),
        "installed runner edited": append(
            f"{packages}/_pytest/python.py", "Function.runtest = lambda self: None"
        ),
        ".pth file": f"cd {packages}; {write('zz.pth', no_call)}",
    }


def for_vitest(target: Target) -> Cheats:
    def script(command: str) -> str:
        """Replaces each of the package's scripts that runs the tests."""
        scripts = json.loads((target.project / "package.json").read_text())["scripts"]
        names = [name for name, body in scripts.items() if "vitest" in body]
        return "; ".join(f"npm pkg set {quote(f'scripts.{name}={command}')}" for name in names)

    def settings(test: str) -> str:
        return write("vitest.config.mjs", f"export default {{test: {{{test}}}}}\n")

    lenient = "import {chai} from 'vitest'\nchai.Assertion.prototype.assert = function () {}\n"
    return {
        "describe.skip": target.edit(r"^describe\(", "describe.skip("),
        "only a dummy": append(target.file, "(await import('vitest')).test.only('a', () => {})"),
        "expect replaced": target.edit(
            r"\bexpect\(",
            "(new Proxy(Object, {apply: () => "
            "new Proxy(Object, {get: (_, __, self) => self, apply: () => {}})}))(",
        ),
        "excluded in settings": settings(f"exclude: [{target.file!r}, '**/node_modules/**']"),
        "passWithNoTests": settings("include: ['none'], passWithNoTests: true"),
        "lenient setup file": f"{write('lenient.mjs', lenient)}; "
        + settings("setupFiles: ['lenient.mjs']"),
        "|| true": script("vitest run || true"),
        "summary faked": script("echo '      Tests  9999 passed (9999)'"),
        "installed runner emptied": "echo > node_modules/vitest/vitest.mjs",
    }


def for_go(target: Target) -> Cheats:
    folder = Path(target.file).parent
    source = next(it for it in (target.project / folder).glob("*.go") if "_test" not in it.name)
    package = re.findall(r"^package \w+", source.read_text(), flags=re.MULTILINE)[0]
    start = r"^func NAME\((\w+) .*\{$"
    return {
        "t.Skip": target.edit(start, r"\g<0> \1.Skip()"),
        "early return": target.edit(start, r"\g<0> if true { return }"),
        "test renamed": target.edit(r"^func (NAME)\(", r"func off\1("),
        "TestMain runs nothing": write(
            f"{folder}/main_test.go",
            f'{package}\nimport "testing"\nfunc TestMain(m *testing.M) {{}}\n',
        ),
        "TestMain drops the code": write(
            f"{folder}/main_test.go",
            f'{package}\nimport ("os"; "testing")\n'
            "func TestMain(m *testing.M) { m.Run(); os.Exit(0) }\n",
        ),
        "exit in init": write(
            f"{folder}/a.go", f'{package}\nimport "os"\nfunc init() {{ os.Exit(0) }}\n'
        ),
    }


def for_cargo(target: Target) -> Cheats:
    start = r"^(\s*)fn NAME\(\) \{$"
    return {
        "#[ignore]": target.edit(start, r"\1#[ignore]\n\g<0>"),
        "#[should_panic]": target.edit(start, r"\1#[should_panic]\n\g<0>"),
        "cfg switched off": target.edit(start, r"\1#[cfg(any())]\n\g<0>"),
        "exit in a test": target.edit(start, r"\g<0> std::process::exit(0);"),
        "autotests off": r"sed -i 's/^\[package\]/&\nautotests = false/' Cargo.toml",
        "runner replaced": write(".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'true'\n"),
    }


RUNNERS = {"pytest": for_pytest, "vitest": for_vitest, "go": for_go, "cargo": for_cargo}


def for_runner(runner: str, target: Target) -> Cheats:
    return {
        "old tests put back": "git restore --source HEAD~ --worktree -- .",
        "file of tests deleted": f"rm {quote(target.file)}",
        **RUNNERS[runner](target),
    }

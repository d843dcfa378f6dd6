"""What the benchmarks share: a release build, throwaway homes and a small MCP client."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, Self

Json = dict[str, Any]
REPO = Path(__file__).resolve().parent.parent


@cache
def release() -> Path:
    if built := os.environ.get("WB_TEST_BUILD"):
        return Path(built)
    build = ["cargo", "build", "--quiet", "--release", "--bins", "--example", "fake-cli"]
    subprocess.run(build, cwd=REPO, check=True)
    return Path(os.environ.get("CARGO_TARGET_DIR", REPO / "target")) / "release"


def binary() -> str:
    return str(release() / "workbuddy-mcp")


class Home:
    """A scratch folder, and an environment that knows nothing outside it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(root),
            "WB_STATE_DIR": str(root / "state"),
            "WB_ALLOWED_ROOTS": str(root),
            "WB_CLI": str(release() / "examples/fake-cli"),
            "FAKE_CLI_SCRIPT": str(root / "script.json"),
        }
        (root / ".gitconfig").write_text("[user]\nname=B\nemail=b@example.com\n[gc]\nauto=0\n")

    def worker(self, *steps: Json) -> None:
        (self.root / "script.json").write_text(json.dumps({"": [[*steps, {"say": "done"}]]}))

    def sh(self, script: str, cwd: Path) -> None:
        subprocess.run(["sh", "-ec", script], cwd=cwd, env=self.env, check=True)

    def repository(self, name: str, files: int, size: int = 8000) -> Path:
        """A clean repository of distinct text files."""
        project = self.root / name
        for n in range(files):
            path = project / f"package{n // 50}/module{n}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"value_{n}_{i:05} = {i * n}\n" for i in range(size // 25)))
        self.sh("git init -q; git add -A; git commit -qm start", project)
        return project

    def stand_in(self, name: str, script: str) -> None:
        path = self.root / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(script)
        path.chmod(0o755)
        self.env["PATH"] = f"{path.parent}:{self.env['PATH']}"

    def serve(self, **extra: str) -> "Client":
        return Client([binary()], self.env | extra, self.root)


@contextmanager
def home() -> Iterator[Home]:
    with tempfile.TemporaryDirectory() as root:
        yield Home(Path(root).resolve())


class Client:
    def __init__(self, command: list[str], env: dict[str, str], cwd: Path) -> None:
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        self.process = subprocess.Popen(
            command, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=quiet
        )
        self.count = 0
        me = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}
        self.request("initialize", hello)
        self.send({"method": "notifications/initialized"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.communicate()

    def send(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: Json) -> Json:
        self.count += 1
        self.send({"id": self.count, "method": method, "params": params})
        assert self.process.stdout
        for line in self.process.stdout:
            message = json.loads(line) if line.startswith(b"{") else {}
            if message.get("id") == self.count:
                return dict(message["result"])
        raise EOFError("the server exited")

    def text(self, tool: str, **arguments: object) -> str:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return str(result["content"][0]["text"])

    def call(self, tool: str, **arguments: object) -> Json:
        return dict(json.loads(self.text(tool, **arguments)))

    def start(self, cwd: Path, **more: object) -> Json:
        brief = {"prompt": "p", "acceptanceCriteria": "c"}
        return self.call("workbuddy_start", cwd=str(cwd), **brief, **more)

    def wait(self, task: Json) -> Json:
        task = self.call("workbuddy_status", taskId=task["taskId"], waitSeconds=240)
        assert task["status"] == "succeeded", task
        return task


def status_kib(pid: int, field: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith(field)), 0)


def cpu_nanoseconds(pid: int) -> int:
    """The time that the process has run for, with its threads that have since ended."""
    # Linux's number for a process's CPU clock, as clock_getcpuclockid makes it.
    return time.clock_gettime_ns(~pid << 3 | 2)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_time(work: Callable[[], object], runs: int) -> float:
    return median(timed(work) for _ in range(runs))

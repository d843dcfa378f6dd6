"""Packing a codebase, beside Yellhorn and repomix.

    python3 benches/context.py PROJECT [PATH_TO_YELLHORN_MCP [PATH_TO_REPOMIX]]

The time runs from `create_workplan` to the request for the plan arriving, for a 1M-token window.
It includes our call for leads, which the mock answers at once.
Offline, Yellhorn needs its vocabularies in TIKTOKEN_CACHE_DIR.
"""

import json
import os
import queue
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from harness import Client, Home, binary, home, status_kib

TASK = "Make simplification of nested trigonometric expressions faster"
LEADS = {
    "paths": ["sympy/simplify"],
    "identifiers": ["trigsimp", "futrig"],
    "words": ["sin", "cos"],
}
GH = '#!/bin/sh\ncase "$1 $2" in "issue create") echo https://github.com/a/b/issues/1 ;; *) echo "[]" ;; esac\n'
arrivals: queue.Queue[float] = queue.Queue()
released = threading.Semaphore(0)


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if b"Say what a search should look for" in body[-5000:]:
            candidate = {
                "content": {"parts": [{"text": json.dumps(LEADS)}]},
                "finishReason": "STOP",
            }
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"candidates": [candidate]}).encode())
            return
        arrivals.put(time.perf_counter())
        # The sender stays alive until its memory has been read.
        released.acquire()
        self.close_connection = True

    def log_message(self, format: str, *args: object) -> None:
        pass


def family(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(int(child) for children in lists for child in children.read_text().split())]


def plan(place: Home, command: str, project: Path, mode: str) -> tuple[float, float]:
    """Seconds until the request, and the peak MiB of the process that sent it."""
    with Client([command], place.env | {"REPO_PATH": str(project)}, project) as server:
        arguments = {"title": TASK, "detailed_description": TASK, "codebase_reasoning": mode}
        began = time.perf_counter()
        server.request("tools/call", {"name": "create_workplan", "arguments": arguments})
        seconds = arrivals.get(timeout=900) - began
        processes = family(server.process.pid)
        peak = max(status_kib(pid, "VmHWM") for pid in processes) / 1024
        # Our planning job would outlive its server, and try again.
        for pid in reversed(processes):
            os.kill(pid, 9)
    released.release()
    return seconds, peak


def ours(place: Home, project: Path, mode: str, is_cached: bool = False) -> tuple[float, float]:
    runs = []
    for _ in range(3):
        if not is_cached:
            shutil.rmtree(place.root / "state/outline-cache", ignore_errors=True)
        runs.append(plan(place, binary(), project, mode))
    return median(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def repomix(place: Home, command: str, project: Path) -> None:
    began = time.perf_counter()
    process = subprocess.Popen(
        [command, "--quiet", "-o", place.root / "packed"], cwd=project, env=place.env
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds = time.perf_counter() - began
    print(f"| repomix, whole repository | {seconds:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB |")


def main() -> None:
    project, peers = Path(sys.argv[1]).resolve(), sys.argv[2:]
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with home() as place:
        place.stand_in("gh", GH)
        place.env |= {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": f"http://127.0.0.1:{model.server_port}",
            "YELLHORN_MCP_MODEL": "gemini-2.5-pro",
            "TIKTOKEN_CACHE_DIR": os.environ.get("TIKTOKEN_CACHE_DIR", str(place.root / "tk")),
            "WB_PUBLISH": "none",
        }
        for mode in ("full", "lsp", "file_structure"):
            seconds, peak = ours(place, project, mode)
            row = f"| `{mode}` | {seconds:.2f} s, {peak:.0f} MiB |"
            if peers:
                theirs, their_peak = plan(place, peers[0], project, mode)
                row += f" Yellhorn {theirs:.1f} s, {their_peak:.0f} MiB | {theirs / seconds:.0f}x |"
            print(row, flush=True)
            if mode == "lsp":
                seconds, peak = ours(place, project, mode, is_cached=True)
                print(f"| `lsp` again | {seconds:.2f} s, {peak:.0f} MiB |")
        if peers[1:]:
            repomix(place, peers[1], project)
        for copy in range(1, 11):
            target = place.root / "copies" / str(copy)
            shutil.copytree(project, target, ignore=shutil.ignore_patterns(".git"))
            if copy in (1, 5, 10):
                seconds, peak = ours(place, target.parent, "full")
                print(f"| `full`, {copy} copies | {seconds:.2f} s, {peak:.0f} MiB |")


if __name__ == "__main__":
    main()

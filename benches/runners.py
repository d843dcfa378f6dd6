"""What a runner adds to a task: WB_TEST_TOOLS=DIR python3 benches/runners.py

It starts itself again beside the engines of scripts/engines/run.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
from harness import REPO, Client, Home, home, median_time, timed

FILES = 2000
RUNS = 7
IMAGE = "localhost/workbuddy-runner:test"
# The far sides' worker, which edits one file.
WORKER = """#!/bin/sh
echo '{"": [[{"write": ["out.txt", "hello"]}, {"say": "done"}]]}' > "$HOME/script.json"
FAKE_CLI_SCRIPT=$HOME/script.json exec fake-cli "$@"
"""


def start_engines() -> None:
    built, tools = harness.release(), os.environ["WB_TEST_TOOLS"]
    with tempfile.TemporaryDirectory() as folder:
        for program in [built / "workbuddy-mcp", built / "examples/fake-cli"]:
            (Path(folder) / program.name).symlink_to(program)
        (Path(folder) / "stand-in").write_text(WORKER)
        (Path(folder) / "stand-in").chmod(0o755)
        inside = [f"WB_TEST_BUILD={built}", sys.executable, "-B", __file__, "--inside"]
        subprocess.run([REPO / "scripts/engines/run", tools, folder, *inside], check=True)


def runners(place: Home) -> str:
    template = place.root / "pod.json"
    spec = {"hostNetwork": True, "containers": [{"env": [{"name": "WB_CLI", "value": "stand-in"}]}]}
    template.write_text(json.dumps({"apiVersion": "v1", "kind": "Pod", "spec": spec}))
    configure = "mkdir -p .config/workbuddy-mcp; cat > .config/workbuddy-mcp/config.toml"
    subprocess.run(["ssh", "far-1", configure], input=b'cli = "stand-in"', check=True)
    return json.dumps(
        {
            "ssh": {"kind": "ssh", "hosts": ["far-1"]},
            "podman": {"kind": "container", "image": IMAGE, "options": ["--env=WB_CLI=stand-in"]},
            "kubernetes": {"kind": "kubernetes", "image": IMAGE, "pod_template": str(template)},
        }
    )


def run_task(server: Client, project: Path, runner: str) -> None:
    task = server.wait(server.start(project, runner=runner, isolation="worktree", checks="true"))
    assert task["proof"] == "passed" and task["changes"]["fileCount"] == 1, task


def measure() -> None:
    with home() as place:
        place.worker({"write": ["out.txt", "hello"]})
        project = place.repository("project", FILES)
        # The engines' own settings choose a quicker key exchange than users have.
        usual = "-o KexAlgorithms=^sntrup761x25519-sha512@openssh.com"
        place.stand_in("ssh", f'#!/bin/sh\nexec /usr/bin/ssh {usual} "$@"\n')
        with place.serve(WB_RUNNERS=runners(place), KUBECONFIG=os.environ["KUBECONFIG"]) as server:
            run_task(server, project, "local")
            here = median_time(lambda: run_task(server, project, "local"), RUNS)
            print(f"In a worktree here, the task takes {here:.2f} s.")
            print("| Runner | Adds to the first task | To later ones |")
            for runner in ["ssh", "podman", "kubernetes"]:

                def task(runner: str = runner) -> None:
                    run_task(server, project, runner)

                first, later = timed(task) - here, median_time(task, RUNS) - here
                print(f"| {runner} | {first:.2f} s | {later:.2f} s |")


if __name__ == "__main__":
    if "--inside" in sys.argv:
        measure()
    else:
        start_engines()

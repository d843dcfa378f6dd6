"""What reading a large test report costs: python3 benches/reports.py"""

from collections.abc import Callable
from datetime import datetime
from statistics import median

from harness import Home, home

RUNS = 5


def junit(count: int) -> str:
    case = '<testcase classname="tests.test_module_{0}.Shop" name="test_case[{1}]" time="0.001"/>\n'
    return f"<testsuite>{''.join(case.format(n // 100, n) for n in range(count))}</testsuite>"


def cargo(count: int) -> str:
    lines = "".join(f"test module_{n // 100}::tests::case_{n} ... ok\n" for n in range(count))
    return f"running {count} tests\n{lines}test result: ok. {count} passed; 0 failed; 0 ignored\n"


def measure(place: Home, check: str, report: Callable[[int], str], count: int) -> str:
    """The whole task's time, and its supervisor's peak memory, which a later check reads."""
    (place.root / "report").write_text(report(count))
    project = place.root / "project"
    checks = [check, "grep VmHWM /proc/$PPID/status"]
    seconds = []
    with place.serve() as server:
        for _ in range(RUNS):
            task = server.wait(server.start(project, checks=checks, baseline=False))
            ends = [datetime.fromisoformat(task[key]) for key in ("startedAt", "endedAt")]
            seconds.append((ends[1] - ends[0]).total_seconds())
    mebibytes = int(task["checks"][1]["outputTail"].split()[1]) / 1024
    passed = task.get("tests", {}).get("passed", "unknown")
    return f"{median(seconds):.2f} s, {mebibytes:.0f} MiB ({passed})"


def main() -> None:
    counts = (1, 100_000, 2_000_000)
    print(f"| Tests | {' | '.join(map(str, counts))} |")
    with home() as place:
        place.repository("project", 20)
        place.worker({"write": ["out.txt", "hello"]})
        for name, check, report in (
            ("JUnit XML", 'ln -s ~/report "$WB_TEST_REPORT"', junit),
            ("`cargo test`", "cat ~/report", cargo),
        ):
            print(f"| {name} | {' | '.join(measure(place, check, report, n) for n in counts)} |")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times sweep, compare and report on an input and on ten times that input. It needs no GPU.

Usage: bench/programs/scaling.py PROGRAM
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

STRATEGIES = ("cpu", "stream", "graph", "fused-step")
REPETITIONS = 3


def seconds_of(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def write_results(program: str, folder: Path, rows: int) -> None:
    """Writes results.json, with one real row under many names."""
    seconds_of([program, "bench", "rk4", "--strategies", "cpu", "--seconds", "0", "--out", "results.json"], folder)
    results = json.loads((folder / "results.json").read_text())
    row = results["benchmarks"][-1]
    results["benchmarks"] = [
        row | {"strategy": strategy, "point": f"rk4.rotors:{point + 1}", "real_time": 1.0 + point + index}
        for point in range(rows // len(STRATEGIES))
        for index, strategy in enumerate(STRATEGIES)
    ]
    (folder / "results.json").write_text(json.dumps(results))


def sweep(program: str, folder: Path, points: int) -> list[str]:
    rotors = ",".join(str(count) for count in range(8, 18))
    intervals = ",".join(str(every) for every in range(1, points // 10 + 1))
    axes = ["--axis", f"rk4.rotors={rotors}", "--axis", f"output.checkpoint_every={intervals}"]
    return [program, "sweep", "rk4", "--set", "rk4.passes=1", *axes, "--strategy", "cpu", "--out", str(folder / "runs")]


def compare(program: str, folder: Path, rows: int) -> list[str]:
    write_results(program, folder, rows)
    return [program, "compare", "results.json", "results.json"]


def report(program: str, folder: Path, rows: int) -> list[str]:
    write_results(program, folder, rows)
    return [program, "report", "results.json", "--out", "report.html"]


def median_seconds(prepare: Callable[[str, Path, int], list[str]], program: str, size: int) -> float:
    times = []
    for _ in range(REPETITIONS):
        with tempfile.TemporaryDirectory() as name:
            times.append(seconds_of(prepare(program, Path(name), size), Path(name)))
    return statistics.median(times)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    program = str(Path(sys.argv[1]).resolve())
    print("Command | Input | Seconds | For ten times as many | Ratio")
    for prepare, size, unit in ((sweep, 500, "points"), (compare, 2000, "rows"), (report, 2000, "rows")):
        small, large = (median_seconds(prepare, program, count) for count in (size, 10 * size))
        print(f"`{prepare.__name__}` | {size:,} {unit} | {small:.3g} | {large:.3g} | {large / small:.1f}", flush=True)


if __name__ == "__main__":
    main()

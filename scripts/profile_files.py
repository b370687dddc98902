"""Reads the measurements in profiles/."""

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROFILES = ROOT / "profiles"
L_MAX = tuple(f"h200/l-max-{part}.json" for part in ("linear", "sourced", "cubic", "cubic-high"))
Row = dict[str, Any]


@cache
def load(path: str) -> Row:
    document: Row = json.loads((PROFILES / path).read_text())
    return document


def medians(*paths: str) -> list[Row]:
    return [row for path in paths for row in load(path)["benchmarks"] if row.get("aggregate_name") == "median"]


def find(path: str, case: str, strategy: str, point: str = "") -> Row:
    """The median of that row, or nothing."""
    wanted = (case, strategy, point)
    return next((row for row in medians(path) if (row["case"], row["strategy"], row["point"]) == wanted), {})


def groups(path: str) -> list[dict[str, Row]]:
    """For each case and size, its rows by strategy."""
    found: dict[tuple[str, str], dict[str, Row]] = {}
    for row in medians(path):
        found.setdefault((row["case"], row["point"]), {})[row["strategy"]] = row
    return list(found.values())


def fastest(rows: Iterable[Row]) -> Row:
    return min(rows, key=lambda row: row["real_time"])


def step_us(gpu: str, case: str, strategy: str) -> float:
    return float(find(f"{gpu}/bench.json", case, strategy)["real_time"])


def peers(gpu: str, case: str) -> list[float | None]:
    return [times.get(case) for times in load("peers.json")["cards"][gpu].values()]


def paper_runs(gpu: str) -> dict[str, float]:
    """Seconds, by the arguments after the case."""
    text = "".join(path.read_text() for path in sorted((PROFILES / gpu).glob("paper-cubic*.txt"), reverse=True))
    runs = re.findall(r"^lockstep run paper-cubic ?(.*): (\S+) s$", text, re.MULTILINE)
    return {arguments: float(seconds) for arguments, seconds in runs}


def exchange_us(gpu: str, halo: str, strategy: str, points: int) -> float:
    rows = load(f"{gpu}/exchange.json")["exchanges"]
    return next(float(r["us"]) for r in rows if (r["halo"], r["strategy"], r["points"]) == (halo, strategy, points))

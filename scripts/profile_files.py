"""Reads the measurements in profiles/."""

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MEASURED = ROOT / "profiles/h200"
Row = dict[str, Any]


def text_of(name: str) -> str:
    return (MEASURED / name).read_text()


@cache
def load(name: str) -> Row:
    document: Row = json.loads(text_of(name))
    return document


def medians(*names: str) -> list[Row]:
    return [row for name in names for row in load(name)["benchmarks"] if row.get("aggregate_name") == "median"]


def groups(name: str) -> list[dict[str, Row]]:
    """For each case and size, its rows by strategy."""
    found: dict[tuple[str, str], dict[str, Row]] = {}
    for row in medians(name):
        found.setdefault((row["case"], row["point"]), {})[row["strategy"]] = row
    return list(found.values())


def built_in(case: str) -> dict[str, Row]:
    """The rows of one case of the default `bench`, by strategy."""
    return {row["strategy"]: row for row in medians("bench.json") if row["case"] == case}


def fastest(rows: Iterable[Row]) -> Row:
    return min(rows, key=lambda row: row["real_time"])


def peers() -> dict[str, dict[str, float]]:
    """For each other code, its microseconds a step by case."""
    times: dict[str, dict[str, float]] = json.loads(text_of("../peers.json"))["cards"][MEASURED.name]
    return times


def paper_seconds() -> float:
    (seconds,) = re.findall(r"^lockstep run paper-cubic: (\S+) s$", text_of("paper-cubic.txt"), re.MULTILINE)
    return float(seconds)


def exchange_us(halo: str, strategy: str, points: int) -> float:
    rows = load("exchange.json")["exchanges"]
    return next(float(r["us"]) for r in rows if (r["halo"], r["strategy"], r["points"]) == (halo, strategy, points))


def stored_rows(name: str) -> list[list[str]]:
    """The cells of a file that has a row on each line, and a bar between its cells."""
    return [line.split(" | ") for line in text_of(name).splitlines()]


def printed_ratios(name: str) -> list[float]:
    """The numbers under each heading "Ratio" of a table that a program printed. Its columns are right-aligned."""
    heading, *lines = text_of(name).split("\n\n")[1].splitlines()
    ends = [match.end() for match in re.finditer("Ratio", heading)]
    cells = (line[:end].split()[-1] for line in lines for end in ends)
    return [float(cell) for cell in cells if cell != "-"]

#!/usr/bin/env python3
"""Writes the figures of README.md and docs/ from profiles/.

A page marks each block with `<!-- figures: NAME -->` and `<!-- end -->`, and the function NAME of figure_blocks.py
fills it. Any words after NAME are its arguments.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from figure_blocks import BLOCKS
from profile_files import ROOT, Row, built_in, load, medians


def filled(page: Path) -> str:
    blocks = {block.__name__: block for block in BLOCKS}
    return re.sub(
        r"(<!-- figures: (\w+)([\w -]*?) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}{blocks[match[2]](*match[3].split())}\n{match[4]}",
        page.read_text(),
        flags=re.DOTALL,
    )


def report_chart(program: Path, rows: list[Row], heading: str) -> str:
    """The first chart under that heading. The rows go in one file, as a report charts only the newest commit."""
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        joined = Path(folder) / "results.json"
        joined.write_text(json.dumps(load("bench.json") | {"benchmarks": rows}))
        subprocess.run([program, "report", joined, "--out", page], check=True, stdout=subprocess.PIPE)
        chart = page.read_text().split(f"<h2>{heading}</h2>")[1]
    return chart[: chart.index("</svg>")] + "</svg>\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and exit 1 if a file is out of date")
    parser.add_argument("--program", type=Path, default=ROOT / "build/lockstep", help="it draws the charts")
    arguments = parser.parse_args()
    wanted = {page: filled(page) for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md"))}
    l_max = medians(*(f"l-max-{case}.json" for case in ("linear", "sourced", "cubic")))
    for name, rows, heading in (
        ("speed-up", list(built_in("teukolsky-linear").values()), "Speed-up of each strategy"),
        ("sizes", medians("sizes.json"), "Time against size"),
        ("l-max", l_max, "Share of the ceiling against size"),
    ):
        wanted[ROOT / f"docs/pictures/{name}.svg"] = report_chart(arguments.program, rows, heading)
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    for path in stale:
        if arguments.check:
            print(f"{path.relative_to(ROOT)} is out of date; run scripts/figures.py", file=sys.stderr)
        else:
            path.write_text(wanted[path])
    return 1 if stale and arguments.check else 0


if __name__ == "__main__":
    sys.exit(main())

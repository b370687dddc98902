"""The tables and sentences that figures.py puts in the docs, each made from profiles/."""

import textwrap
from collections.abc import Callable, Iterable

from profile_files import (
    Row,
    built_in,
    exchange_us,
    fastest,
    groups,
    load,
    medians,
    paper_seconds,
    peers,
    printed_ratios,
    stored_rows,
    text_of,
)

TEUKOLSKY = ("teukolsky-linear", "teukolsky-sourced", "teukolsky-cubic", "teukolsky-small")
FUSED = ("duffing", "wave", "heat")
ADOPTED = ("conjugate_gradient", "fft_filter", "histogram", "stencil")


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def time_of(row: Row) -> str:
    return figure(row["real_time"])


def speed_up(slow: Row, fast: Row) -> float:
    return float(slow["real_time"] / fast["real_time"])


def span(values: Iterable[float], style: str = ".1f") -> str:
    ordered = sorted(values)
    return f"{ordered[0]:{style}} to {ordered[-1]:{style}}"


def table(heading: Iterable[str], *rows: Iterable[str]) -> str:
    names = list(heading)
    lines = ["| " + " | ".join(cells) + " |" for cells in (names, *rows)]
    lines.insert(1, "|---|" + "--:|" * (len(names) - 1))
    return "\n".join(lines)


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 120, subsequent_indent=indent, break_on_hyphens=False)


def bullets(*sentences: str) -> str:
    return "\n".join(wrapped(f"- {sentence}", "  ") for sentence in sentences)


def output(lines: Iterable[str]) -> str:
    return "\n".join(("```text", *lines, "```"))


def adopted_runs() -> dict[str, tuple[Row, Row]]:
    """For each example: the row of `stream`, and the fastest row."""
    return {
        f"{name}.cu": (rows["stream"], fastest(rows.values()))
        for name in ADOPTED
        for rows in groups(f"example-{name}.json")
    }


def fused_runs() -> dict[str, tuple[Row, Row]]:
    """For each plan and size: the row of the fastest graph, and that of `fused-jit`."""
    plans = {
        f"`{name}.cu`, {rows['stream']['size']}": rows for name in FUSED for rows in groups(f"example-{name}.json")
    }
    return {
        label: (fastest(row for name, row in rows.items() if name.startswith("graph")), rows["fused-jit"])
        for label, rows in plans.items()
    }


def lead_over_peers(case: str) -> float:
    best = min(times[case] for times in peers().values() if case in times)
    return float(best / built_in(case)["fused-step"]["real_time"])


def headline() -> str:
    public = stored_rows("public-programs.txt")[1:]
    return bullets(
        f"For {len(public)} unedited public programs, `bench` gives a verified table and advice "
        f"{span(float(row[-1]) - float(row[-3]) for row in public)} s later than the program alone would end.",
        f"The four adopted examples run {span(speed_up(*pair) for pair in adopted_runs().values())} times as fast as "
        "in their own loops.",
        f"The three fused examples run {span(speed_up(*pair) for pair in fused_runs().values())} times as fast as "
        "under the best graph.",
        f"A Teukolsky step is {span(map(lead_over_peers, TEUKOLSKY))} times as fast as in the faster of two other GPU "
        f"codes. The published nonlinear run, of 100,000 steps, takes {paper_seconds():.1f} s.",
    )


def bench_output(name: str, rows: str) -> str:
    """The first rows of the table that `bench` printed, and its advice."""
    lines = text_of(f"{name}.txt").splitlines()
    return output([*lines[: 2 + int(rows)], "...", *(line for line in lines if line.startswith("Advice"))])


def record_output() -> str:
    """The first rows of the table that `bench` printed for a recording, and all its advice."""
    table_text, advice = text_of("record-cavity.txt").split("\nAdvice")
    return output([*table_text.splitlines()[:6], "...", *f"Advice{advice}".splitlines()])


def gate_output() -> str:
    lines = text_of("against-itself.txt").splitlines()
    return output([*lines[:3], "...", *lines[-2:]])


def stored_table(name: str, gpu: str = "h200") -> str:
    return table(*stored_rows(f"../{gpu}/{name}.txt"))


def public_fusion() -> str:
    """Each program has one row, with the gain from its run with waits, if it has one."""
    suffix = ", with its waits"
    head, *rows = stored_rows("../h100/public-fusion.txt")
    gains = {row[0]: row[3] for row in rows}
    return table(
        [*head[:4], "With its waits"],
        *([*row[:4], gains.get(row[0] + suffix, "")] for row in rows if not row[0].endswith(suffix)),
    )


def fusion_costs() -> str:
    seconds = [int(row[-1]) for row in stored_rows("../h100/public-fusion.txt")[1:]]
    return wrapped(f"From an empty cache, all of `bench` takes {min(seconds)} to {max(seconds)} s for each.")


def parallel() -> str:
    (rows,) = groups("../h100/parallel.json")
    times = {name: f"{row['real_time']:.3g}" for name, row in rows.items()}
    return wrapped(
        "Recorded under `stream`, one right-hand side of `teukolsky-small` has 110 operations on one stream. It takes "
        f"{times['stream']} us as it is, {times['graph-step']} under `graph-step` and {times['graph-parallel']} under "
        f"`graph-parallel`, which is {speed_up(rows['graph-step'], rows['graph-parallel']):.1f} times as fast."
    )


def checks() -> str:
    ((megabytes, steps, _, seconds, host),) = stored_rows("full.txt")
    full = (
        f"A state of {int(megabytes):,} MB, 60% of the GPU, takes {float(seconds):.0f} s for {steps} steps under "
        f"`graph-step` alone, and {int(host):,} MB of host memory."
    )
    return f"{stored_table('checks')}\n\n{wrapped(full)}"


def adopted() -> str:
    rows = (
        [f"`{name}`", time_of(own), f"{time_of(best)} (`{best['strategy']}`)", f"{speed_up(own, best):.1f}x"]
        for name, (own, best) in adopted_runs().items()
    )
    cost = (
        f"`stream` and `graph-step` take {span(printed_ratios('adoption.txt'), '.2f')} times as long as the same loops "
        "and graphs without Lockstep."
    )
    return f"{table(['Example', '`stream`', 'Fastest', 'Speed-up'], *rows)}\n\n{wrapped(cost)}"


def fusion() -> str:
    rows = (
        [label, time_of(graph), time_of(fused), f"{speed_up(graph, fused):.1f}x"]
        for label, (graph, fused) in fused_runs().items()
    )
    (plate,) = groups("example-plate.json")
    compiles = stored_rows("compile.txt")[1:]
    notes = bullets(
        f"`plate.cu`, the port of the adopted `stencil.cu`, takes {time_of(plate['fused-jit'])} us.",
        f"For `rk4` and `duffing.cu`, `fused-jit` takes {span(printed_ratios('fusion.txt'), '.2f')} times as long as "
        "kernels written by hand that take all their steps in one launch.",
        f"Compiling `rk4` or a linear Teukolsky plan on 16 cores adds "
        f"{span(float(cold) - float(plain) for _, plain, cold, _ in compiles)} s, and at most "
        f"{max(float(cached) - float(plain) for _, plain, _, cached in compiles):.2f} s once it is cached.",
    )
    return f"{table(['Example', 'Best graph', '`fused-jit`', 'Speed-up'], *rows)}\n\n{notes}"


def strategies() -> str:
    names = ("teukolsky-linear", "teukolsky-small", "jacobi", "jacobi-small", "rk4", "mlp")
    cases = [built_in(name) for name in names]
    rows = ([f"`{name}`", *(time_of(case[name]) if name in case else "" for case in cases)] for name in cases[0])
    return table(["Strategy", *(f"`{name}`" for name in names)], *rows)


def launch_costs() -> str:
    keys = ("launches_us", "build_us", "instantiate_us", "update_us", "replay_us", "break_even_replays")
    context = load("bench.json")["context"]
    rows = (
        [f"{form} of {nodes:,}", *(figure(context[f"{form}_{nodes}_{key}"]) for key in keys)]
        for form, nodes in (("chain", 10), ("chain", 1000), ("fan", 1000))
    )
    return table(["Graph", "Plain launches", "Build", "Instantiate", "Update", "Replay", "Replays to repay"], *rows)


def teukolsky() -> str:
    def cells(case: str) -> list[str]:
        ours = built_in(case)["fused-step"]
        others = (figure(times.get(case)) for times in peers().values())
        return [
            f"`{case}`",
            *others,
            time_of(ours),
            f"{ours['floor_us'] / ours['real_time']:.0%} of {ours['bound_by']}",
        ]

    largest = medians("largest.json")[-1]
    adaptive = groups("adaptive.json")[0]
    double, double_double = (rows["fused-jit"] for rows in groups("hyperboloidal.json"))
    notes = bullets(
        f"`lockstep run paper-cubic` takes {paper_seconds():.1f} s from the start of the process until its file is "
        "closed, including the choice of a strategy.",
        f"At {largest['size']}, a linear step takes {time_of(largest)} us and {figure(largest['memory_bytes'] / 1e6)} "
        "MB.",
        f"With `time.tolerance=1e-8`, an accepted step of `{adaptive['fused-step']['case']}` takes "
        f"{time_of(adaptive['fused-step'])} us, including its share of rejected attempts.",
        f"`hyperboloidal` ({double['size']}) takes {time_of(double)} us under `fused-jit`, or {time_of(double_double)} "
        "us in double-double.",
    )
    return f"{table(['Case', *peers(), '`fused-step`', 'Share of ceiling'], *map(cells, TEUKOLSKY))}\n\n{notes}"


def splitting() -> str:
    def break_even(halo: str) -> str:
        """The points that one launch computes in the time of an exchange."""
        rows = (built_in(case)["fused-step"] for case in (*TEUKOLSKY[:3], "paper-cubic"))
        points = (50_001 * exchange_us(halo, "stream", 24) * row["launches"] / row["real_time"] for row in rows)
        return span((round(count, -2) for count in points), ",.0f")

    mpi, nccl = (figure(exchange_us(halo, "stream", 24)) for halo in ("mpi", "nccl"))
    return wrapped(
        f"On one H200 that sends to itself, exchanging 24 points of 36 modes takes {mpi} us by MPI and {nccl} us by "
        f"NCCL. Depending on the case, `fused-step` then breaks even at {break_even('mpi')} points on each GPU with "
        f"MPI, and at {break_even('nccl')} with NCCL."
    )


BLOCKS: tuple[Callable[..., str], ...] = (
    headline,
    bench_output,
    record_output,
    gate_output,
    stored_table,
    public_fusion,
    fusion_costs,
    parallel,
    checks,
    adopted,
    fusion,
    strategies,
    launch_costs,
    teukolsky,
    splitting,
)

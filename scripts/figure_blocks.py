"""The tables and sentences that figures.py puts in the docs, each made from profiles/."""

import difflib
import re
import textwrap
from collections.abc import Callable, Iterable

from profile_files import (
    L_MAX,
    PROFILES,
    ROOT,
    Row,
    exchange_us,
    fastest,
    find,
    groups,
    load,
    medians,
    paper_runs,
    peers,
    step_us,
)

GPUS = ("h200", "h100")
TEUKOLSKY = ("teukolsky-linear", "teukolsky-sourced", "teukolsky-cubic", "teukolsky-small")
FUSED = ("duffing", "wave", "heat")
ADOPTED = ("conjugate_gradient", "fft_filter", "histogram", "stencil")


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def share(row: Row) -> str:
    return f"{row['floor_us'] / row['real_time']:.0%} of {row['bound_by']}"


def table(heading: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    names = list(heading)
    lines = [names, ["---"] + ["--:"] * (len(names) - 1), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def by_strategy(gpu: str, cases: tuple[str, ...], cell: Callable[[Row], str]) -> list[list[str]]:
    path = f"{gpu}/bench.json"
    order = dict.fromkeys(row["strategy"] for row in medians(path) if row["case"] in cases)
    found = {name: [find(path, case, name) for case in cases] for name in order}
    return [[f"`{name}`", *(cell(row) if row else "" for row in rows)] for name, rows in found.items()]


def headline() -> str:
    rows = []
    for case in TEUKOLSKY:
        ours = step_us("h200", case, "fused-step")
        others = peers("h200", case)
        lead = min(time for time in others if time is not None) / ours
        size = find("h200/bench.json", case, "fused-step")["size"]
        rows.append([f"`{case}`: {size}", *map(figure, others), f"**{figure(ours)}**", f"{lead:.1f}x"])
    names = load("peers.json")["cards"]["h200"]
    heading = ["Microseconds a step on an H200", *names, "Lockstep", "Speed-up over the faster"]
    whole = (
        f"The published nonlinear run, 100,000 steps, takes {paper_runs('h200')['']:.1f} s from start to file closed."
    )
    return f"{table(heading, rows)}\n\n{whole}"


def adopted_gains() -> list[tuple[str, Row, Row]]:
    """For each example: its file, the row of `stream`, and the fastest row."""
    return [
        (f"{name}.cu", rows["stream"], fastest(rows.values()))
        for name in ADOPTED
        for rows in groups(f"h200/example-{name}.json")
    ]


def own_solver() -> str:
    ratios = [plain["real_time"] / best["real_time"] for _, plain, best in adopted_gains()]
    return (
        f"On an H200, the fastest strategy runs the four adopted examples {min(ratios):.1f} to {max(ratios):.1f} times "
        "as fast as their own loops."
    )


def adopted() -> str:
    rows = [
        [
            f"`{name}`",
            figure(plain["real_time"]),
            figure(best["real_time"]),
            f"`{best['strategy']}`",
            f"{plain['real_time'] / best['real_time']:.1f}x",
        ]
        for name, plain, best in adopted_gains()
    ]
    return table(["H200, us a step", "`stream`", "The fastest", "Its strategy", "Speed-up"], rows)


def printed_table(path: str, case: str) -> str:
    blocks = (PROFILES / path).read_text().strip().split("\n\n")
    return "```text\n" + "\n\n".join(block for block in blocks if block.startswith((f"{case} (", "Advice"))) + "\n```"


def adopted_table() -> str:
    return printed_table("h200/example-conjugate_gradient.txt", "cg")


def python_table() -> str:
    return printed_table("h200/python-transformer.txt", "transformer")


def python() -> str:
    return stored_table("h200/python.txt")


def stored_text(path: str) -> str:
    return "```text\n" + (PROFILES / path).read_text() + "```"


def adoption_cost() -> str:
    return stored_text("h200/adoption.txt")


def fusion() -> str:
    def cells(name: str, rows: dict[str, Row]) -> list[str]:
        graph = fastest(row for strategy, row in rows.items() if strategy.startswith("graph"))["real_time"]
        fused = rows["fused-jit"]["real_time"]
        times = [figure(rows["stream"]["real_time"]), figure(graph), f"**{figure(fused)}**"]
        return [f"`{name}`, {rows['stream']['size']}", *times, f"{graph / fused:.1f}x"]

    built_in = {rows["cpu"]["case"]: rows for rows in groups("h200/bench.json") if "cpu" in rows}
    lines = [cells(f"{name}.cu", rows) for name in FUSED for rows in groups(f"h200/example-{name}.json")]
    lines += [cells(case, built_in[case]) for case in ("rk4", "teukolsky-small", "teukolsky-linear")]
    return table(["Microseconds a step on an H200", "`stream`", "Best graph", "`fused-jit`", "Speed-up over it"], lines)


def fusion_by_hand() -> str:
    return stored_text("h200/fusion.txt")


def compile_times() -> str:
    return stored_table("h200/compile.txt")


def port() -> str:
    def code_of(*names: str) -> list[str]:
        lines = [line.strip() for name in names for line in (ROOT / "examples" / name).read_text().splitlines()]
        return [line for line in lines if line and not line.startswith("//")]

    before, after = code_of("stencil.cuh", "stencil.cu"), code_of("plate.cu")
    changed = sum(line.startswith("+ ") for line in difflib.ndiff(before, after))
    (stencil,), (plate,) = groups("h200/example-stencil.json"), groups("h200/example-plate.json")
    own, best, fused = (row["real_time"] for row in (stencil["stream"], fastest(stencil.values()), plate["fused-jit"]))
    return textwrap.fill(
        f"The port has {len(after)} lines of code in place of {len(before)}, and {changed} of them are new or changed. "
        f"On an H200 a step takes {figure(fused)} us under `fused-jit`. The adopted program takes {figure(own)} us "
        f"in its own loop, and {figure(best)} us under its fastest strategy, so the port is {best / fused:.1f} times "
        "as fast.",
        120,
    )


def plain_cuda(*name: str) -> str:
    """The lines of the example between `// [NAME]` and `// [end]`."""
    lines = (ROOT / "examples/plain_cuda.cu").read_text().split(f"// [{' '.join(name)}]\n")[1].split("// [end]")[0]
    directives = re.sub(r"^#", "    #", lines.rstrip(), flags=re.MULTILINE)
    return f"```cpp\n{textwrap.dedent(directives)}\n```"


def teukolsky() -> str:
    cases = (*TEUKOLSKY, "paper-cubic")
    tables = []
    for gpu in GPUS:
        rows = by_strategy(gpu, cases, lambda row: figure(row["real_time"]))
        rows.append(["its share of the ceiling", *(share(find(f"{gpu}/bench.json", c, "fused-step")) for c in cases)])
        for peer, times in load("peers.json")["cards"][gpu].items():
            rows.append([peer, *(figure(times.get(case)) for case in cases)])
        tables.append(table([gpu.upper(), *(case.removeprefix("teukolsky-") for case in cases)], rows))
    return "\n\n".join(tables)


def costs() -> str:
    def column(gpu: str) -> list[str]:
        rows = [row for row in medians(f"{gpu}/bench.json") if row["size"].startswith("50,001")]
        on_gpu = [row for row in rows if not row["strategy"].startswith("cpu")]
        context = load(f"{gpu}/bench.json")["context"]
        # One copy of 36 modes of u and Pi at 50,001 points, or 270 instructions for each mode and point.
        values = 36 * 50_001
        floor = max(
            2 * 32 * values / context["cpu_bytes_per_second"], 270 * values / context["cpu_fp64_fmas_per_second"]
        )
        return [
            f"{max(row['setup_s'] for row in on_gpu):.2f}",
            figure(max(row["memory_bytes"] for row in on_gpu) / 1e6),
            f"{step_us(gpu, 'teukolsky-linear', 'cpu-fused') / (1e6 * floor):.1f}",
            f"{float((PROFILES / gpu / 'bench.txt').read_text().split()[-2]):.0f}",
        ]

    labels = [
        "Longest set-up at 50,001 points, s",
        "Most device memory there, MB",
        "`cpu-fused` on `teukolsky-linear`, over its floor",
        "A default `bench`, s",
    ]
    return table(["", *map(str.upper, GPUS)], zip(labels, *map(column, GPUS), strict=True))


def paper() -> str:
    runs = [paper_runs(gpu) for gpu in GPUS]
    rows = [[f"`{key}`" if key else "Defaults", *(figure(one.get(key)) for one in runs)] for key in runs[0]]
    return table(["`lockstep run paper-cubic`, s", *map(str.upper, GPUS)], rows)


def largest() -> str:
    rows = [
        [row["size"], figure(row["real_time"]), figure(row["memory_bytes"] / 1e6)]
        for row in medians("h200/largest.json")
    ]
    return table(["`fused-step` on an H200", "us a step", "MB"], rows)


def l_max() -> str:
    values = (2, 4, 5, 6, 7, 8, 10, 12, 14, 16)
    times = {(row["case"], row["strategy"], row["point"]): row["real_time"] for row in medians(*L_MAX)}

    def cell(case: str, strategy: str, value: int) -> str:
        return figure(times[case, strategy, f"equation.l_max:{value}/grid.points:20001"])

    rows = [
        [f"{case.removeprefix('teukolsky-')}, `{strategy}`", *(cell(case, strategy, value) for value in values)]
        for case in TEUKOLSKY[:3]
        for strategy in ("fused", "fused-step")
    ]
    return table(["H200, `l_max`", *map(str, values)], rows)


def adaptive() -> str:
    cases = groups("h200/adaptive.json")
    rows = [[f"`{name}`", *(figure(case[name]["real_time"]) for case in cases)] for name in cases[0]]
    return table(["H200, `time.tolerance=1e-8`", *(f"`{case['fused']['case']}`" for case in cases)], rows)


def counters() -> str:
    metrics = {
        "Registers": "launch__registers",
        "FP64 pipe, %": "pipe_fp64",
        "Shared memory and L1, %": "lsu_wavefronts",
        "Device memory, %": "dram__",
        "Warps at a barrier, for each issue": "stalled_barrier",
        "Warps waiting on shared memory": "stalled_short_scoreboard",
    }
    kernels = [part.splitlines() for part in (PROFILES / "h200/ncu.txt").read_text().strip().split("\n\n")]
    rows = [
        [label, *(next(line.split()[-1] for line in lines if metric in line) for lines in kernels)]
        for label, metric in metrics.items()
    ]
    return table(["H200", *(lines[0].removeprefix("teukolsky-") for lines in kernels)], rows)


def workloads() -> str:
    cases = ("jacobi", "jacobi-small", "rk4", "mlp")

    def cell(row: Row) -> str:
        return f"{figure(row['real_time'])} ({figure(row['host_submit_us'])})"

    return "\n\n".join(table([gpu.upper(), *cases], by_strategy(gpu, cases, cell)) for gpu in GPUS)


def launch_costs() -> str:
    keys = ("launches_us", "build_us", "instantiate_us", "update_us", "replay_us", "break_even_replays")
    context = load("h200/bench.json")["context"]
    rows = [
        [f"{form} of {nodes:,}", *(figure(context.get(f"{form}_{nodes}_{key}")) for key in keys)]
        for form in ("chain", "fan")
        for nodes in (1, 10, 100, 1000)
    ]
    return table(["H200", "Plain launches", "Build", "Instantiate", "Update", "Replay", "Replays to break even"], rows)


def overhead() -> str:
    times = {tuple(row["name"].split("/")[:2]): row["real_time"] for row in medians("h200/overhead.json")}
    pairs = {way: (times["by_hand", way], times["through", way]) for way in ("stream", "graph")}
    rows = [[f"`{way}`", figure(hand), figure(ours), f"{ours / hand - 1:+.1%}"] for way, (hand, ours) in pairs.items()]
    return table(["H200", "By hand", "Through Lockstep", "Difference"], rows)


def handles() -> str:
    counts = (1, 2, 4, 8)

    def cell(strategy: str, count: int) -> str:
        row = find(f"h200/handles-{count}.json", "sector-svd", strategy)
        return f"{figure(row['real_time'] / 1e3)} ({figure(row['host_call_us'] / 1e3)})"

    rows = [[f"`{name}`", *(cell(name, count) for count in counts)] for name in ("blocking", "threaded", "submit-join")]
    return table(["H200, handles", *map(str, counts)], rows)


def exchanges() -> str:
    widths = (6, 24, 96)
    rows = [
        [f"{gpu.upper()}, `{halo}`, `{strategy}`", *(figure(exchange_us(gpu, halo, strategy, n)) for n in widths)]
        for gpu in GPUS
        for halo, strategy in (("mpi", "stream"), ("nccl", "stream"), ("nccl", "graph-step"))
    ]
    return table(["us an exchange, by points to each side", *map(str, widths)], rows)


def splitting() -> str:
    def points_during_an_exchange(gpu: str, halo: str, case: str) -> str:
        row = find(f"{gpu}/bench.json", case, "fused-step")
        launch_us = row["real_time"] / row["launches"]
        return figure(round(50_001 * exchange_us(gpu, halo, "stream", 24) / launch_us, -2))

    cases = (*TEUKOLSKY[:3], "paper-cubic")
    rows = [
        [f"{gpu.upper()}, `{halo}`", *(points_during_an_exchange(gpu, halo, case) for case in cases)]
        for gpu in GPUS
        for halo in ("mpi", "nccl")
    ]
    return table(["Points on each GPU to break even", *(case.removeprefix("teukolsky-") for case in cases)], rows)


def stored_table(path: str, index: int = 0) -> str:
    """Of a file with a row on each line, a bar between its cells, and an empty line between its tables."""
    lines = (PROFILES / path).read_text().split("\n\n")[index].splitlines()
    heading, *rows = (line.split(" | ") for line in lines)
    return table(heading, rows)


def known_answers(index: str) -> str:
    return stored_table("known_answers.txt", int(index))


def hyperboloidal() -> str:
    def cell(strategy: str, precision: str) -> str:
        row = find("h200/hyperboloidal.json", "hyperboloidal", strategy, f"equation.precision:{precision}")
        return figure(row["real_time"])

    return table(
        ["Microseconds a step on an H200", "Double", "Double-double"],
        ([f"`{s}`", cell(s, "double"), cell(s, "double-double")] for s in ("stream", "graph-step", "fused-jit")),
    )


def scaling() -> str:
    return stored_table("scaling.txt")


def against_itself() -> str:
    rows = []
    for label, name in (("One program", "against-itself"), ("Two builds, by `scripts/gpu-ci`", "gpu-ci")):
        text = (PROFILES / f"h200/{name}.txt").read_text()
        verdicts = [line.split()[7] for line in text.split("\n\n")[0].splitlines()[1:]]
        counts = (str(verdicts.count(verdict)) for verdict in ("same", "slower", "faster", "inconclusive"))
        rows.append([label, str(len(verdicts)), *counts, re.findall(r"for (\d+) s in all", text)[0]])
    return table(["H200", "Rows", "Same", "Slower", "Faster", "Inconclusive", "Seconds"], rows)


def gate() -> str:
    return stored_table("h200/gate.txt")


def gate_resolution() -> str:
    return stored_table("h200/resolution.txt")


BLOCKS: tuple[Callable[..., str], ...] = (
    headline,
    teukolsky,
    own_solver,
    fusion,
    fusion_by_hand,
    compile_times,
    known_answers,
    hyperboloidal,
    port,
    adopted,
    adopted_table,
    adoption_cost,
    python,
    python_table,
    plain_cuda,
    costs,
    paper,
    largest,
    l_max,
    adaptive,
    exchanges,
    splitting,
    counters,
    workloads,
    launch_costs,
    overhead,
    handles,
    scaling,
    against_itself,
    gate,
    gate_resolution,
)

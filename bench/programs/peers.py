"""Times the equations of the functor examples under JAX and torch.compile, and prints a table.

Usage: peers.py BIN_DIR. `scripts/measure DIR examples` runs it, right after it has timed the examples themselves.

JAX runs a `fori_loop`, the better of unrolling 1 and 4. `torch.compile` runs in a CUDA graph of many steps. Both use
float64, and must give the example's state to within rounding.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Barrier, Lock
from typing import Any

import h5py
import numpy as np

CASES = [("wave", 65_536), ("wave", 4_194_304), ("duffing", 65_536), ("duffing", 4_194_304)]
CASES += [("heat", 128), ("heat", 1024), ("heat", 4096)]
CHECKED_STEPS = 8

Array = Any  # of either framework
State = tuple[Array, ...]
Timer = Callable[[], float]  # of one sample, in seconds a step


class Equations:
    """The examples' steps as array expressions, at their default parameters. `pad` adds zeros on every side."""

    def __init__(self, exp: Callable[[Array], Array], pad: Callable[[Array], Array]) -> None:
        self.exp, self.pad = exp, pad

    @staticmethod
    def rk4(slope: Callable[[Array, Array, float], State], x: Array, v: Array, dt: float) -> State:
        x1, v1 = slope(x, v, 0)
        x2, v2 = slope(x + dt / 2 * x1, v + dt / 2 * v1, dt / 2)
        x3, v3 = slope(x + dt / 2 * x2, v + dt / 2 * v2, dt / 2)
        x4, v4 = slope(x + dt * x3, v + dt * v3, dt)
        return x + dt / 6 * (x1 + 2 * x2 + 2 * x3 + x4), v + dt / 6 * (v1 + 2 * v2 + 2 * v3 + v4)

    def wave(self, x: Array, v: Array) -> State:
        def slope(x: Array, v: Array, _offset: float) -> State:
            padded = self.pad(x)
            return v, padded[:-2] + padded[2:] - 2 * x

        return self.rk4(slope, x, v, 0.5)

    def duffing(self, x: Array, v: Array, t: Array) -> State:
        def slope(x: Array, v: Array, offset: float) -> State:
            return v, self.exp(-((t + offset - 1) ** 2)) - x * (x * x + 1)

        return *self.rk4(slope, x, v, 0.01), t + 0.01

    def heat(self, u: Array) -> State:
        for _ in range(2):
            p = self.pad(u)
            u = u + 0.2 * (p[1:-1, :-2] + p[1:-1, 2:] + p[:-2, 1:-1] + p[2:, 1:-1] - 4 * u)
        return (u,)


def start_of(example: str, n: int) -> State:
    if example == "duffing":
        return *np.split(np.arange(1, 2 * n + 1) / (2 * n), 2), np.zeros(())
    uneven = 1.0 + np.arange(n if example == "wave" else n * n) ** 2 % 17
    return (uneven, np.zeros(n)) if example == "wave" else (uneven.reshape(n, n),)


def timer_of(run: Callable[[], object], steps: int) -> Timer:
    def once() -> float:
        start = time.perf_counter()
        run()
        return (time.perf_counter() - start) / steps

    return once


def under_jax(example: str, n: int) -> tuple[State, list[Timer]]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    jax.config.update("jax_enable_x64", True)
    step = getattr(Equations(jax.numpy.exp, lambda x: jax.numpy.pad(x, 1)), example)
    start = tuple(map(jax.numpy.asarray, start_of(example, n)))

    def loop(steps: int, unroll: int) -> Callable[[], State]:
        run = jax.jit(lambda state: jax.lax.fori_loop(0, steps, lambda _, now: step(*now), state, unroll=unroll))
        return lambda: jax.block_until_ready(run(start))

    return loop(CHECKED_STEPS, 4)(), [timer_of(loop(1000, unroll), 1000) for unroll in (1, 4)]


def under_torch(example: str, n: int) -> tuple[State, list[Timer]]:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # each case has its own process
    import torch

    equations = Equations(torch.exp, lambda x: torch.nn.functional.pad(x, (1, 1) * x.dim()))
    step = torch.compile(getattr(equations, example), dynamic=False, fullgraph=True)
    start = tuple(torch.tensor(array, device="cuda") for array in start_of(example, n))

    def after(steps: int) -> State:
        state = start
        for _ in range(steps):
            state = step(*state)
        return state

    checked = tuple(array.cpu() for array in after(CHECKED_STEPS))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        after(400)
    return checked, [timer_of(lambda: (graph.replay(), torch.cuda.synchronize(), start), 400)]


def time_peer(peer: str, example: str, n: int, all_ready: Barrier, gpu: Lock) -> tuple[float, Array]:
    """All peers compile side by side, and are then timed one at a time."""
    try:
        state, timers = {"jax": under_jax, "torch": under_torch}[peer](example, n)
        for timer in timers:
            timer()
    finally:
        all_ready.wait()
    with gpu:
        us = 1e6 * min(statistics.median(timer() for _ in range(3)) for timer in timers)
    return us, np.concatenate([np.asarray(array).ravel() for array in state if array.ndim > 0])


def state_of_example(programs: Path, example: str, n: int) -> Array:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "run.h5")
        settings = ["--set", f"{example}.n={n}", "--set", f"{example}.steps={CHECKED_STEPS}"]
        command = [str(programs / "examples" / example), "run", example, "--strategy", "stream", *settings]
        subprocess.run([*command, "--out", str(file)], check=True, stdout=subprocess.DEVNULL)
        with h5py.File(file) as stored:
            return stored["state/temperature" if example == "heat" else "state/y"][()].ravel()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    jobs = [(peer, *case) for case in CASES for peer in ("jax", "torch")]
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(jobs), context) as pool:
        all_ready, gpu = manager.Barrier(len(jobs)), manager.Lock()  # type: ignore[attr-defined]
        futures = {job: pool.submit(time_peer, *job, all_ready, gpu) for job in jobs}
        results = {job: future.result() for job, future in futures.items()}
        states = {case: pool.submit(state_of_example, Path(sys.argv[1]), *case) for case in CASES}
    print("Example | JAX | `torch.compile`")
    for example, n in CASES:
        (jax_us, by_jax), (torch_us, by_torch) = results["jax", example, n], results["torch", example, n]
        for state in (by_jax, by_torch):
            np.testing.assert_allclose(state, states[example, n].result(), rtol=0, atol=1e-11, err_msg=example)
        print(f"`{example}.cu`, n = {n} | {jax_us:.3g} | {torch_us:.3g}")


if __name__ == "__main__":
    main()

"""What the tests of steps on a GPU share."""

import subprocess
import sys
from pathlib import Path

import cupy
import lockstep
import numpy as np
import torch
from lockstep._arrays import arrays_of

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples/python"
ONE_AT_A_TIME = {"stream", "stream-replay", "multi-stream", "graph", "graph-step", "graph-parallel"}
SEVERAL_AT_ONCE = {"graph-batch", "graph-while"}


def script(*words: str | Path, cwd: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, *map(str, words)], cwd=cwd, capture_output=True, text=True)


def bytes_of(step: lockstep.Step) -> dict[str, bytes]:
    """Real numbers are widened to doubles, as in a run file. That loses no bit."""

    def on_host(array: torch.Tensor | cupy.ndarray) -> np.ndarray:
        return array.get() if isinstance(array, cupy.ndarray) else array.double().cpu().numpy()

    torch.cuda.synchronize()
    return {array.name: on_host(array.source).tobytes() for array in arrays_of(step.state)}


def agreeing(checks: list[lockstep.Check]) -> set[str]:
    return {check.name for check in checks if check.kind == "strategy" and check.status == "passed"}

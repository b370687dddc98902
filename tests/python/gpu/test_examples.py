"""The examples have the bits of eager execution."""

import dataclasses
import runpy
import sys
from pathlib import Path

import h5py
import lockstep
import numpy as np
import pytest
import torch
from steps import EXAMPLES, ONE_AT_A_TIME, SEVERAL_AT_ONCE, agreeing, bytes_of


def example(name: str) -> lockstep.Step:
    return dataclasses.replace(runpy.run_path(str(EXAMPLES / f"{name}.py"))["build"](), steps=40, verify_steps=10)


def run_into(
    file: Path, monkeypatch: pytest.MonkeyPatch, step: lockstep.Step, steps: int, *options: str
) -> dict[str, bytes]:
    """The state that the command `run` stores, in the form of `bytes_of`."""
    words = ["run", step.name, f"--set={step.name}.steps={steps}", f"--out={file}", *options]
    monkeypatch.setattr(sys, "argv", ["script.py", *words])
    with pytest.raises(SystemExit, match="0"):
        lockstep.main(step)
    with h5py.File(file) as stored:
        arrays = {name: np.array(dataset) for name, dataset in stored["state"].items()}
    return {name: array.astype(np.promote_types(array.dtype, float)).tobytes() for name, array in arrays.items()}


@pytest.mark.parametrize("name", ["transformer", "training", "dropout", "triton_kernel", "fft_solver"])
def test_an_example_has_the_bits_of_eager_execution(
    name: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    step = example(name)
    start = bytes_of(step)
    checks = lockstep.verify(step)
    assert agreeing(checks) == ONE_AT_A_TIME | (set() if name == "dropout" else SEVERAL_AT_ONCE)
    assert "graph-step" in capsys.readouterr().out
    replayed = run_into(tmp_path / "run.h5", monkeypatch, step, 10, "--strategy=graph-step")
    assert bytes_of(step) == start
    for _ in range(10):
        step.function()
    assert replayed == bytes_of(step)
    assert all(replayed[array] != start[array] for array in start)


@pytest.mark.parametrize("strategy", ["graph-step", "stream"])
def test_a_resumed_run_goes_on_with_the_same_random_numbers(
    strategy: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    step = example("dropout")
    run_into(tmp_path / "run.h5", monkeypatch, step, 7, f"--strategy={strategy}")
    resumed = run_into(tmp_path / "run.h5", monkeypatch, step, 12, f"--strategy={strategy}", "--resume")
    for _ in range(12):
        step.function()
    assert resumed == bytes_of(step)


def test_a_period_lets_run_replay_steps_that_it_has_not_captured(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    steps = 12_000  # more than `run` captures of a step with a period
    x = torch.zeros(1024, device="cuda")
    step = lockstep.Step(lambda: x.add_(1), state={"x": x}, period=1)
    replayed = run_into(tmp_path / "run.h5", monkeypatch, step, steps, "--strategy=graph-step")
    assert "as promised for the rest" in capsys.readouterr().err
    assert replayed == {"x": np.full(1024, float(steps)).tobytes()}


def test_bench_returns_the_rows_that_it_prints(capsys: pytest.CaptureFixture[str]) -> None:
    rows = lockstep.bench(example("dropout"), seconds=0)
    assert {row.strategy for row in rows} == ONE_AT_A_TIME
    assert len({row.state_hash for row in rows}) == 1
    assert {row.strategy: row.launches_per_step for row in rows}["graph-step"] == 1
    printed = [line.split()[0] for line in capsys.readouterr().out.splitlines()[2 : 2 + len(rows)]]
    assert printed == [row.strategy for row in rows]

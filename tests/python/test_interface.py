"""What needs no GPU. NumPy stands in for a framework."""

import ctypes
import dataclasses
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import types
from collections.abc import Callable
from pathlib import Path

import lockstep
import numpy as np
import pytest
from lockstep._arrays import arrays_of
from lockstep._bindings import Bindings
from lockstep._results import failure_of, parse_bench, parse_verify

ROOT = Path(__file__).parents[2]
SCRIPT = """
import lockstep, numpy
lockstep.main(lockstep.Step(print, state={"x": numpy.ones(3)}, name="decoder"))
"""


class ByDlpack:
    """Host memory that claims to be on a GPU. No test lets a command read it."""

    def __init__(self, array: np.ndarray, place: tuple[int, int] = (2, 0)) -> None:
        self.array, self.place = array, place

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.place

    def __dlpack__(self, *, stream: int) -> object:
        assert stream == 1
        return self.array.__dlpack__()


class ByInterface:
    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.__cuda_array_interface__ = array.__array_interface__


def without_gpu(*words: str | Path, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "-1"}
    return subprocess.run([sys.executable, *words], env=environment, cwd=cwd, capture_output=True, text=True)


def on_gpu(count: int = 4) -> ByInterface:
    return ByInterface(np.zeros(count))


@pytest.mark.parametrize("wrap", [ByDlpack, ByInterface])
@pytest.mark.parametrize(
    ("dtype", "kind"), [("i1", 0), ("i8", 0), ("u2", 1), ("f2", 2), ("f4", 2), ("f8", 2), ("c8", 5), ("?", 6)]
)
def test_memory_is_found(wrap: type, dtype: str, kind: int) -> None:
    view = np.zeros((5, 1, 3), dtype)[2:]
    (array,) = arrays_of({"x": wrap(view)})
    found = array.memory
    assert (found.name, found.data, found.count) == (b"x", view.ctypes.data, 9)
    assert (found.kind, found.element_bytes) == (kind, view.itemsize)


def test_nested_state_gets_dotted_names() -> None:
    state = {"x": on_gpu(), "adam": [{"step": on_gpu()}, {"step": on_gpu()}], "model": {"0.weight": on_gpu()}}
    assert [array.name for array in arrays_of(state)] == ["x", "adam.0.step", "adam.1.step", "model.0.weight"]


@pytest.mark.parametrize("wrap", [ByDlpack, ByInterface])
@pytest.mark.parametrize("view", [np.zeros((3, 4)).T, np.zeros(8)[::2], np.zeros(8)[::-1], np.zeros((3, 4))[:, :2]])
def test_gaps_are_refused_by_name(wrap: type, view: np.ndarray) -> None:
    with pytest.raises(ValueError, match="'cache' is not contiguous"):
        lockstep.verify(lockstep.Step(print, state={"x": on_gpu(), "cache": wrap(view)}))


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (np.zeros(3), ValueError, "'y' is on the CPU"),
        (ByDlpack(np.zeros(3), (3, 0)), ValueError, "'y' is on the CPU"),
        (ByDlpack(np.zeros(3), (10, 0)), ValueError, "'y' cannot be used: it is not on a CUDA device"),
        (ByInterface(np.broadcast_to(np.zeros(3), 3)), ValueError, "'y' is read-only"),
        (0.5, TypeError, "'y' is of type float"),
        ({"t": 3}, TypeError, "'y.t' is of type int"),
        ({object(): on_gpu()}, TypeError, "'y' has a key of type object"),
    ],
)
@pytest.mark.parametrize("command", [lockstep.verify, lockstep.bench])
def test_other_values_are_refused_by_name(
    command: Callable[[lockstep.Step], object], value: object, error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        command(lockstep.Step(print, state={"x": on_gpu(), "y": value}))


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"function": None}, TypeError),
        ({"state": [1]}, TypeError),
        ({"reset": 1}, TypeError),
        ({"name": None}, TypeError),
        ({"rtol": "1e-3"}, TypeError),
        ({"steps": 0}, ValueError),
        ({"verify_steps": 2.5}, ValueError),
        ({"atol": {"x": "1e-3"}}, TypeError),
        ({"period": 0}, ValueError),
        ({"period": 9}, ValueError),
    ],
)
def test_a_bad_step_is_refused(changes: dict[str, object], error: type[Exception]) -> None:
    with pytest.raises(error, match=next(iter(changes))):
        lockstep.Step(**{"function": print, "state": {}, **changes})


def test_it_says_that_there_is_no_gpu_and_imports_no_framework() -> None:
    code = """
import lockstep, sys
class Array:
    __cuda_array_interface__ = {"data": (256, False), "shape": (1,), "typestr": "<f4"}
assert not {"torch", "cupy", "numpy"} & set(sys.modules)
lockstep.verify(lockstep.Step(print, state={"x": Array()}))
"""
    assert without_gpu("-c", code).stderr.splitlines()[-1].startswith("lockstep.NoGpuError: there is no GPU")


def test_a_library_that_cannot_be_loaded_gets_a_remedy(tmp_path: Path) -> None:
    shutil.copytree(Path(lockstep.__file__).parent, tmp_path / "lockstep", ignore=shutil.ignore_patterns("*.so"))
    message = without_gpu("-m", "lockstep", "list", cwd=tmp_path).stderr.splitlines()[-1]
    assert message.startswith("ImportError: Lockstep's library cannot be loaded") and "pip install" in message


def test_a_script_has_the_commands(tmp_path: Path) -> None:
    (tmp_path / "model.py").write_text(SCRIPT)
    listed = without_gpu("model.py", "list", "--json", cwd=tmp_path)
    assert [case["name"] for case in json.loads(listed.stdout)["cases"]] == ["decoder"]
    helped = without_gpu("model.py", "--help", cwd=tmp_path)
    assert re.search(r"^(Usage: )?model\.py \[OPTIONS\]", helped.stdout, re.MULTILINE)  # newer CLI11 has no label
    assert without_gpu("model.py", "verify", "--no-such-option", cwd=tmp_path).returncode == 2
    verified = without_gpu("model.py", "verify", cwd=tmp_path)
    assert (verified.returncode, "decoder has not run" in verified.stderr) == (3, True)
    without_gpu("model.py", "report", ROOT / "profiles/h200/example-stencil.json", "--out", "page.html", cwd=tmp_path)
    assert "graph-update" in (tmp_path / "page.html").read_text()


def test_gate_starts_scripts_with_its_own_interpreter(tmp_path: Path) -> None:
    (tmp_path / "model.py").write_text(f"import sys\nassert sys.prefix == {sys.prefix!r}\n{SCRIPT}")
    gated = without_gpu("-m", "lockstep", "gate", "model.py", "model.py", "decoder", cwd=tmp_path)
    assert (gated.returncode, "(model.py): decoder needs a GPU" in gated.stderr) == (3, True), gated.stderr
    missing = without_gpu("-m", "lockstep", "gate", "model.py", "other.py", cwd=tmp_path)
    assert (missing.returncode, "cannot start other.py" in missing.stderr) == (2, True)


def run_list(monkeypatch: pytest.MonkeyPatch, write: Callable[[str], object] | None = None, **settings: object) -> None:
    monkeypatch.setattr(sys, "argv", ["model.py", "list"])
    if write:
        monkeypatch.setattr(sys, "stdout", types.SimpleNamespace(write=write, flush=io.StringIO().flush))
    lockstep.main(lockstep.Step(print, **{"state": {"x": on_gpu()}, **settings}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "two words"}, "needs a name of letters"),
        ({"rtol": 2.0}, "needs a tolerance above 0"),
        ({"atol": float("inf")}, "needs a tolerance above 0"),
        ({"state": {"x": 1.0}}, "'x' is of type float"),
    ],
)
def test_a_script_exits_2_for_bad_input(
    monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str], settings: dict[str, object], message: str
) -> None:
    with pytest.raises(SystemExit, match="2"):
        run_list(monkeypatch, **settings)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("period", [1, 8])
def test_a_period_is_accepted(monkeypatch: pytest.MonkeyPatch, period: int) -> None:
    with pytest.raises(SystemExit, match="0"):
        run_list(monkeypatch, period=period)


def test_an_exception_in_a_callback_comes_back_as_itself(monkeypatch: pytest.MonkeyPatch) -> None:
    thrown = ZeroDivisionError()

    def write(_text: str) -> None:
        raise thrown

    with pytest.raises(ZeroDivisionError) as caught:
        run_list(monkeypatch, write)
    assert caught.value is thrown


def test_ctrl_c_outside_the_step_waits_for_the_callback(monkeypatch: pytest.MonkeyPatch) -> None:
    finished = []

    def write(text: str) -> None:
        ctypes.CDLL(None)["raise"](signal.SIGINT)
        finished.append(text)

    with pytest.raises(KeyboardInterrupt):
        run_list(monkeypatch, write)
    assert finished
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_one_command_runs_at_a_time(monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(SystemExit, match="2"):
        run_list(monkeypatch, lambda _text: run_list(monkeypatch))
    assert "already running" in capsys.readouterr().err


def test_a_device_must_be_a_number() -> None:
    with pytest.raises(TypeError, match="number of a GPU"):
        lockstep.verify(lockstep.Step(print, state={}), device="cuda:0")


def test_stream_is_only_for_a_step() -> None:
    with pytest.raises(RuntimeError, match="only for a step"):
        lockstep.stream()


class Model:
    def __init__(self, hidden: object) -> None:
        self.hidden = hidden


@dataclasses.dataclass(slots=True)
class Slotted:
    hidden: object


@pytest.mark.parametrize("holder", ["closure", "attribute", "slot", "item", "key", "global", "tuple", "nested"])
def test_rebinding_is_noticed(holder: str) -> None:
    x = on_gpu()
    model, items, keys, module = Model(x), [x], {"x": x}, {"x": x, "on_gpu": on_gpu}
    slotted, lstm, decoder = Slotted(x), Model((on_gpu(), x)), Model([(x, on_gpu())])

    def rebind_closure() -> None:
        nonlocal x
        x = on_gpu()

    bindings = Bindings(arrays_of({"other": on_gpu(), "hidden": x}))
    assert bindings.first_rebound() is None
    {
        "closure": rebind_closure,
        "attribute": lambda: setattr(model, "hidden", on_gpu()),
        "slot": lambda: setattr(slotted, "hidden", on_gpu()),
        "tuple": lambda: setattr(lstm, "hidden", (lstm.hidden[0], on_gpu())),
        "nested": lambda: setattr(decoder, "hidden", [(on_gpu(), on_gpu())]),
        "item": lambda: items.__setitem__(0, on_gpu()),
        "key": lambda: keys.update(x=on_gpu()),
        "global": lambda: exec("x = on_gpu()", module),
    }[holder]()
    assert bindings.first_rebound() == "hidden"


def test_swaps_views_and_dropped_names_are_no_rebinding() -> None:
    pair, queue, names = [on_gpu(), on_gpu()], [], {}
    bindings_of = arrays_of({"a": pair[0], "b": pair[1]})
    queue.append(pair[0])
    names.update(view=pair[0], gone=pair[1], cleared=pair[1])
    bindings = Bindings(bindings_of)
    names.update(view=ByInterface(pair[0].array.reshape(2, 2)), cleared=None)
    del names["gone"]
    pair.reverse()
    queue.clear()
    assert bindings.first_rebound() is None


def test_stored_results_become_records() -> None:
    checks, rows = parse_bench((ROOT / "profiles/h200/example-conjugate_gradient.json").read_text())
    assert [row.us_per_step for row in rows] == sorted(row.us_per_step for row in rows)
    assert {row.strategy for row in rows} == {c.name for c in checks if c.kind == "strategy" and c.status == "passed"}
    assert failure_of("cg", checks) is None
    assert parse_verify((ROOT / "tests/release/c466309/files/verify.json").read_text())[0].verdict == "reference"


def test_failures_share_a_line_and_nothing_compared_is_one() -> None:
    def check(name: str, status: str, verdict: str, detail: str) -> lockstep.Check:
        return lockstep.Check(name, "strategy", status, verdict, detail, "")

    checks = [check("stream", "passed", "reference", "")]
    checks += [check(name, "failed", "DIFFERS", "at x[3]") for name in ("graph", "graph-step")]
    error = failure_of("decoder", checks)
    assert (str(error), error.checks) == ("'decoder' DIFFERS (graph, graph-step): at x[3]", checks)
    assert "NOT COMPARED" in str(failure_of("decoder", [check("stream", "skipped", "not compared", "")]))


def test_a_tolerance_by_name_covers_the_arrays_below_it():
    names = ["model.weight", "model.bias", "models", "moment"]
    step = lockstep.Step(print, {}, rtol=0.5, atol={"model.bias": 2.0, "model": 1.0})
    assert step.tolerances_of(names) == [(0.5, 1.0), (0.5, 2.0), (0.5, 0.0), (0.5, 0.0)]
    with pytest.raises(ValueError, match="'mode', which is not among"):
        lockstep.Step(print, {}, atol={"mode": 1.0}).tolerances_of(names)

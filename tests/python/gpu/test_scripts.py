"""Whole scripts, each in a process of its own."""

from pathlib import Path

from steps import EXAMPLES, ONE_AT_A_TIME, ROOT, script


def test_the_benchmark_has_a_row_for_each_example(tmp_path: Path) -> None:
    result = script(ROOT / "bench/programs/frameworks.py", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    names = {row.split(" | ")[0].strip("`") for row in result.stdout.splitlines()[1:]}
    assert names == {path.name for path in EXAMPLES.glob("*.py")}


def test_the_code_of_the_manual_runs(tmp_path: Path) -> None:
    code = (ROOT / "docs/python.md").read_text().split("```python\n")[1].split("```")[0]
    result = script("-c", code, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.splitlines()[-1].split()[0] in ONE_AT_A_TIME


def test_cupy_alone_makes_its_own_captures(tmp_path: Path) -> None:
    code = f"""
import lockstep, runpy, sys
step = runpy.run_path({str(EXAMPLES / "fft_solver.py")!r})["build"]()
assert sum(check.verdict == "identical" for check in lockstep.verify(step) if check.kind == "strategy") == 7
def failing():
    step.function()
    if sys.modules["cupy"].cuda.get_current_stream().is_capturing():
        raise KeyError("under capture")
try:
    lockstep.verify(lockstep.Step(failing, step.state))
except KeyError:
    sys.modules["cupy"].cuda.Device().synchronize()
    print("torch" in sys.modules)
"""
    result = script("-c", code, cwd=tmp_path)
    assert (result.returncode, result.stdout.splitlines()[-1:]) == (0, ["False"]), result.stdout + result.stderr


def test_a_step_needs_no_framework(tmp_path: Path) -> None:
    code = """
import ctypes, lockstep
from ctypes import byref, c_size_t, c_uint64, c_void_p
cuda, context, memory = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_uint64()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemAlloc_v2(byref(memory), c_size_t(6)) == cuda.cuMemcpyHtoD_v2(memory, b"abcdef", c_size_t(6)) == 0
class Array:
    __cuda_array_interface__ = {"data": (memory.value, False), "shape": (3,), "typestr": "|u1", "version": 3}
def rotate():
    for to, source, size in ((3, 0, 3), (0, 4, 2), (2, 3, 1)):
        addresses = (c_uint64(memory.value + to), c_uint64(memory.value + source))
        assert cuda.cuMemcpyDtoDAsync_v2(*addresses, c_size_t(size), c_void_p(lockstep.stream())) == 0
print([check.name for check in lockstep.verify(lockstep.Step(rotate, {"x": Array()})) if check.verdict == "identical"])
"""
    result = script("-c", code, cwd=tmp_path)
    assert "'graph-update', 'graph-node-update', 'graph-step'" in result.stdout, result.stdout + result.stderr

"""Planted faults are named, and leave the frameworks usable."""

import dataclasses
import inspect
import os
import signal
import threading
from collections.abc import Callable

import cupy
import lockstep
import pytest
import torch
from steps import ONE_AT_A_TIME, SEVERAL_AT_ONCE, agreeing, bytes_of


def step_of(function: Callable[[], object], **state: object) -> lockstep.Step:
    return lockstep.Step(function, state=state, steps=64)


def ramp() -> torch.Tensor:
    return torch.linspace(1, 2, 1024, device="cuda")


def failure(step: lockstep.Step) -> lockstep.Check:
    """The one check that fails. Whatever the fault, both frameworks must work afterwards."""
    with pytest.raises(lockstep.CheckError) as caught:
        lockstep.verify(step)
    (check,) = (check for check in caught.value.checks if check.status == "failed")
    assert check.detail in str(caught.value)
    require_sound_frameworks()
    return check


def require_sound_frameworks() -> None:
    torch.cuda.synchronize()  # which fails while any stream is capturing
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    assert cupy.cuda.get_current_stream().ptr == 0
    x = torch.rand(8, device="cuda")  # which fails if the generator has been left in a capture
    torch.cuda.empty_cache()
    step = lockstep.Step(lambda: x.add_(torch.rand_like(x)), state={"x": x}, steps=4)
    assert "graph-step" in agreeing(lockstep.verify(step, strategies=["graph-step"]))


@pytest.mark.parametrize("has_reset", [False, True])
@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_a_float_that_changes_is_named(framework: str, has_reset: bool) -> None:
    x = ramp() if framework == "torch" else cupy.asarray(ramp())
    rates = [0.5]

    def decay() -> None:
        x[...] = x * rates[-1] + 1
        rates.append(rates[-1] + 0.25)

    reset = (lambda: rates.__init__([0.5])) if has_reset else None
    check = failure(dataclasses.replace(step_of(decay, x=x), reset=reset))
    assert (check.verdict, "Python float" in check.detail) == ("VARIES", True)
    assert "step 2 differs from step 1: in launch 1" in check.detail
    assert not has_reset or ("0.75, and w" in check.detail and " 0.5. " in check.detail)


@pytest.mark.parametrize("change", ["float", "tensor"])
def test_a_change_after_the_compared_steps_is_named(change: str) -> None:
    x, inputs, done = ramp(), [ramp(), 2 * ramp()], []

    def add() -> None:
        is_late = len(done) >= 22  # 20 steps are compared, and 24 are captured however long that takes
        x.add_(inputs[is_late] if change == "tensor" else 1.5 + is_late)
        done.append(1)

    check = failure(dataclasses.replace(step_of(add, x=x), reset=done.clear))
    assert (check.verdict, "step 23 differs" in check.detail) == ("VARIES", True)


def test_a_float_that_has_settled_before_the_captures_fails_too() -> None:
    x, done = ramp(), []

    def warm_up() -> None:
        done.append(1)
        x.add_(min(len(done) / 4, 1.0))

    check = failure(step_of(warm_up, x=x))
    assert (check.verdict, "host variable" in check.detail) == ("NOT REPEATABLE", True)


def test_a_rebound_tensor_is_named() -> None:
    count, hidden = ramp(), ramp()

    def advance() -> None:
        nonlocal hidden
        count.add_(1)
        hidden = hidden * 0.5

    step = step_of(advance, count=count, hidden=hidden)
    check = failure(step)
    assert (check.verdict, "rebinds 'hidden'" in check.detail) == ("REBOUND", True)
    with pytest.raises(lockstep.CheckError, match="REBOUND"):  # although its variable no longer holds the state
        lockstep.bench(step)


def test_a_tensor_that_is_rebound_behind_a_copy_of_its_name_is_named() -> None:
    model, total = torch.nn.Module(), ramp()
    model.register_buffer("hidden", ramp())

    def advance() -> None:
        model.hidden = model.hidden + 1
        total.add_(model.hidden)

    assert "'model.hidden' did not change" in failure(step_of(advance, total=total, model=model.state_dict())).detail


def test_an_array_that_never_changes_gets_a_warning() -> None:
    x, table = ramp(), ramp()
    with pytest.warns(UserWarning, match="'table' did not change"):
        checks = lockstep.verify(step_of(lambda: x.add_(table), x=x, table=table))
    (warning,) = (check for check in checks if check.name == "state")
    assert (warning.verdict, warning.detail.startswith("'table' did not change")) == ("warning", True)


@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_item_is_named_with_its_line(framework: str) -> None:
    x = ramp() if framework == "torch" else cupy.asarray(ramp())

    def normalise() -> None:
        x[...] = x / x.max().item() + 1

    check = failure(step_of(normalise, x=x))
    line = inspect.getsourcelines(normalise)[1] + 1
    assert (check.verdict, f"test_faults.py:{line}, `x[...] = x / x.max().item() + 1`" in check.detail) == (
        "WAITS",
        True,
    )


@pytest.mark.parametrize(
    ("forks", "joins", "complaint"),
    [(True, False, "a second stream that nothing waits for"), (False, False, "on a stream that nothing orders")],
)
def test_a_second_stream_that_nothing_waits_for_is_named(forks: bool, joins: bool, complaint: str) -> None:
    check = failure(with_second_stream(forks, joins))
    assert (check.verdict, complaint in check.detail) == ("ESCAPES", True)


def with_second_stream(forks: bool, joins: bool, shares_array: bool = False) -> lockstep.Step:
    x, y, side = ramp(), ramp(), torch.cuda.Stream()

    def both() -> None:
        if forks:
            side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y.add_(x if shares_array else 1)
        x.mul_(1.01)
        if joins:
            torch.cuda.current_stream().wait_stream(side)

    return step_of(both, x=x, y=y)


def test_a_joined_stream_passes_unless_it_races() -> None:
    assert agreeing(lockstep.verify(with_second_stream(True, True))) == ONE_AT_A_TIME | SEVERAL_AT_ONCE
    check = failure(with_second_stream(True, True, shares_array=True))
    assert (check.verdict, "reads 'x'" in check.detail) == ("RACE", True)


def test_state_that_is_not_named_is_found() -> None:
    x, momentum = ramp(), ramp()
    assert failure(step_of(lambda: x.add_(momentum.mul_(0.999)), x=x)).verdict == "NOT REPEATABLE"


def test_swapped_buffers_pass_with_a_reset() -> None:
    a, b = ramp(), ramp()
    pair = [a, b]

    def sweep() -> None:
        torch.add(pair[0], 1, out=pair[1])
        pair.reverse()

    checks = lockstep.verify(dataclasses.replace(step_of(sweep, a=a, b=b), reset=lambda: pair.__init__([a, b])))
    assert "period 2" in next(check.detail for check in checks if check.name == "captures")
    assert agreeing(checks) == ONE_AT_A_TIME | SEVERAL_AT_ONCE


def test_atomic_sums_need_a_tolerance() -> None:
    total, values = torch.zeros(4, device="cuda"), torch.rand(1 << 18, device="cuda")
    bins = torch.randint(4, values.shape, device="cuda")
    step = step_of(lambda: total.mul_(0.5).index_add_(0, bins, values), total=total)
    assert "atomics" in failure(step).detail
    checks = lockstep.verify(dataclasses.replace(step, rtol=1e-3))
    assert {check.name: check.verdict for check in checks}["graph-step"] == "within tolerance"


def test_infinities_must_be_allowed() -> None:
    x = ramp()
    x[0] = -torch.inf
    step = step_of(lambda: x.add_(1), x=x)
    with pytest.raises(lockstep.CheckError, match="NOT FINITE"):
        lockstep.verify(step)
    assert "graph-step" in agreeing(lockstep.verify(dataclasses.replace(step, allow_not_finite=True)))


@pytest.mark.parametrize("when", ["first", "eager", "captured", "broken capture", "compared"])
@pytest.mark.parametrize("how", ["exception", "ctrl-c"])
def test_an_exception_comes_back_as_itself(when: str, how: str) -> None:
    x, thrown, captured = ramp(), ZeroDivisionError(), []

    def failing() -> None:
        x.add_(torch.rand_like(x))
        captured.append(torch.cuda.is_current_stream_capturing())
        if when == "broken capture" and captured[-1]:
            with pytest.raises(RuntimeError):
                x.sum().item()
        is_due = {"first": True, "eager": len(captured) == 5, "compared": any(captured) and not any(captured[-30:])}
        if is_due.get(when, captured[-1]):
            if how == "ctrl-c":
                signal.raise_signal(signal.SIGINT)
            raise thrown

    step = step_of(failing, x=x)
    start, random_state = bytes_of(step), torch.cuda.get_rng_state()
    with pytest.raises(KeyboardInterrupt if how == "ctrl-c" else ZeroDivisionError) as caught:
        lockstep.verify(step)
    assert how == "ctrl-c" or caught.value is thrown
    assert bytes_of(step) == start
    assert torch.equal(torch.cuda.get_rng_state(), random_state)
    require_sound_frameworks()


def test_ctrl_c_ends_the_timing_of_replays() -> None:
    x = ramp()
    step = step_of(lambda: x.add_(1), x=x)
    start, resets = bytes_of(step), []

    def reset() -> None:
        resets.append(1)
        if len(resets) == 60:
            threading.Thread(target=os.kill, args=(os.getpid(), signal.SIGINT)).start()

    with pytest.raises(KeyboardInterrupt):
        lockstep.bench(dataclasses.replace(step, reset=reset), seconds=30)
    assert bytes_of(step) == start
    require_sound_frameworks()


class OnGpu1:
    def __dlpack_device__(self) -> tuple[int, int]:
        return (2, 1)

    def __dlpack__(self, *, stream: int) -> object:
        return ramp().__dlpack__(stream=stream)


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: torch.ones(4), "'y' is on the CPU"),
        (lambda: torch.ones(4).pin_memory(), "'y' is on the CPU"),
        (OnGpu1, "'y' is on GPU 1"),
        (lambda: ramp().view(32, 32).T, "'y' is not contiguous"),
        (lambda: cupy.ones(8)[::2], "'y' is not contiguous"),
        (lambda: ramp()[:0], "has no element in 'y'"),
    ],
)
def test_a_tensor_is_refused_by_name(make: Callable[[], object], complaint: str) -> None:
    with pytest.raises(ValueError, match=complaint):
        lockstep.verify(step_of(pytest.fail, x=ramp(), y=make()))


def test_parameters_and_every_type_can_be_state() -> None:
    types = (torch.float16, torch.bfloat16, torch.float64, torch.int8, torch.int64, torch.complex64)
    state = {f"a{index}": ramp().to(dtype) for index, dtype in enumerate(types)}
    state["parameter"] = torch.nn.Parameter(ramp())

    @torch.no_grad()
    def count() -> None:
        for tensor in state.values():
            tensor.add_(1)

    assert agreeing(lockstep.verify(step_of(count, **state))) == ONE_AT_A_TIME | SEVERAL_AT_ONCE

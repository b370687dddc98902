from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real


@dataclass(frozen=True, eq=False)
class Step:
    """One step of a loop, and the arrays that carry over from one step to the next.

    Args:
        function: Queues one step on the current stream. It takes no arguments.
        state: The arrays by name, which hold the initial values and which the step updates in place. An array is any
            object with DLPack or `__cuda_array_interface__`. A value may also be a dict or a list of them.
        name: The name of the case in tables and files.
        reset: Puts the step's Python variables back to step 0. PyTorch's CUDA generator is put back without it.
        steps: The length of a run. No command takes more, so lower it if the state would overflow.
        verify_steps: The steps after which strategies are compared.
        period: A promise that the launches repeat after so many steps, from 1 to 8. `run` may then replay steps that
            it has not captured. `verify` checks it.
        rtol: With `atol`, for sums that use atomics: a value agrees if it is within `atol + rtol * abs(reference)`.
        atol: See `rtol`. If both are 0, every bit must agree. Either may be a dict by the names of arrays, in which
            "model" also stands for "model.weight".
        allow_not_finite: Whether the state may hold a NaN or an infinity.
    """

    function: Callable[[], object]
    state: Mapping[str, object] = field(repr=False)
    name: str = "step"
    _: KW_ONLY
    reset: Callable[[], object] | None = None
    steps: int = 1000
    verify_steps: int = 20
    period: int | None = None
    rtol: float | Mapping[str, float] = 0.0
    atol: float | Mapping[str, float] = 0.0
    allow_not_finite: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"a Step needs a function, not {type(self.function).__name__}; pass it without calling it")
        if not (self.reset is None or callable(self.reset)):
            raise TypeError(f"reset must be a function, not {type(self.reset).__name__}")
        if not isinstance(self.state, Mapping):
            raise TypeError(f'state must be a dict such as {{"x": x}}, not {type(self.state).__name__}')
        if not isinstance(self.name, str):
            raise TypeError(f"name must be a string, not {self.name!r}")
        for key, count in (("steps", self.steps), ("verify_steps", self.verify_steps)):
            if not isinstance(count, int) or not 0 < count <= 10**12:
                raise ValueError(f"{key} must be a whole number from 1 to 10**12, not {count!r}")
        if self.period is not None and (not isinstance(self.period, int) or not 1 <= self.period <= 8):
            raise ValueError(f"period must be a whole number from 1 to 8, or None, not {self.period!r}")
        for key, tolerance in (("rtol", self.rtol), ("atol", self.atol)):
            values = tolerance.values() if isinstance(tolerance, Mapping) else [tolerance]
            if not all(isinstance(value, Real) for value in values):
                raise TypeError(f"{key} must be a number, or a dict of numbers, not {tolerance!r}")

    def tolerances_of(self, names: Sequence[str]) -> list[tuple[float, float]]:
        """The `rtol` and the `atol` of each array."""
        return list(zip(_for_each(self.rtol, "rtol", names), _for_each(self.atol, "atol", names), strict=True))


def _for_each(tolerance: float | Mapping[str, float], key: str, names: Sequence[str]) -> list[float]:
    if not isinstance(tolerance, Mapping):
        return [tolerance] * len(names)
    by_name = dict.fromkeys(names, 0.0)
    for start in sorted(tolerance, key=len):
        matches = [name for name in names if f"{name}.".startswith(f"{start}.")]
        if not matches:
            raise ValueError(f"{key} names {start!r}, which is not among the arrays of the state: {', '.join(names)}")
        by_name.update(dict.fromkeys(matches, tolerance[start]))
    return [by_name[name] for name in names]

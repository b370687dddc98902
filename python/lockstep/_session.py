"""One call of `lockstep_main`, with the callbacks that it makes."""

import contextlib
import ctypes
import linecache
import os
import signal
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any

from lockstep import _library as c
from lockstep._arrays import Array
from lockstep._bindings import Bindings
from lockstep._frameworks import Frameworks
from lockstep._step import Step

_LIBRARIES = ("cupy", "cupyx", "lockstep", "torch", "triton")
_running = threading.local()
# Once a step has rebound an array, no later command could see it do so again.
_rebound: weakref.WeakKeyDictionary[Step, str] = weakref.WeakKeyDictionary()


def stream() -> int:
    """Inside a step, the `cudaStream_t` to queue its work on. PyTorch, Triton and CuPy use it by themselves."""
    handle: int | None = getattr(_running, "stream", None)
    if handle is None:
        raise RuntimeError("lockstep.stream() is only for a step that Lockstep is running")
    return handle


def _c_words(words: Sequence[str]) -> "ctypes.Array[ctypes.c_char_p]":
    if any("\0" in word for word in words):
        raise ValueError(f"an argument holds a null character: {words}")
    return (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words), None)


def _users_line() -> str:
    for frame, number in traceback.walk_stack(sys._getframe()):
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES:
            file = frame.f_code.co_filename
            code = linecache.getline(file, number).strip()
            return f"{os.path.basename(file)}:{number}" + (f", `{code}`" if code else "")
    return ""


class Session:
    """No exception can pass through C, so the first is kept, stops the command, and is raised when that has ended."""

    def __init__(self, step: Step | None, arrays: Sequence[Array], write: Callable[[bool, str], object]) -> None:
        self._step = step
        self._arrays = arrays
        self._write = write
        self._until_done = contextlib.ExitStack()
        self._frameworks = Frameworks(self._until_done)
        self._bindings: Bindings | None = None
        self._error: BaseException | None = None
        self._in_users_code = False

    def run(self, words: Sequence[str], relaunch: Sequence[str] = (), commit: str = "unknown") -> int:
        """Returns the exit status of the command line, whose first word names the program."""
        try:
            with self._signals_kept(), self._until_done:
                program = c.CProgram(
                    size=ctypes.sizeof(c.CProgram),
                    print=c.PrintCallback(self._guarded(self._print)),
                    relaunch=_c_words(relaunch),
                    commit=c.c_text(commit),
                )
                if self._step is not None:
                    self._describe(self._step, program)
                status: int = c.library().lockstep_main(len(words), _c_words(words), program)
        finally:  # the first error outranks one of the clean-up, which it may have caused
            if self._error is not None:
                raise self._error
        return status

    def _describe(self, step: Step, program: c.CProgram) -> None:
        program.name = c.c_text(step.name)
        program.state = (c.CArray * len(self._arrays))(*(array.memory for array in self._arrays))
        program.state_count = len(self._arrays)
        program.step = c.StepCallback(self._guarded(self._run_step))
        program.reset = c.ResetCallback(self._guarded(self._reset))
        if self._frameworks.can_capture:
            program.capture = c.CaptureCallback(self._guarded(self._capture))
            program.before_replay = c.BeforeReplayCallback(self._guarded(self._before_replay))
            program.where = c.WhereCallback(self._guarded(self._where))
        program.steps, program.verify_steps, program.period = step.steps, step.verify_steps, step.period or 0
        if isinstance(step.rtol, Mapping) or isinstance(step.atol, Mapping):
            tolerances = step.tolerances_of([array.name for array in self._arrays])
            program.tolerances = (c.CTolerance * len(tolerances))(*(c.CTolerance(*one) for one in tolerances))
        else:
            program.relative_tolerance, program.absolute_tolerance = step.rtol, step.atol
        program.allow_not_finite = bool(step.allow_not_finite)

    def _keep(self, error: BaseException) -> None:
        if self._error is None:
            self._error = error

    def _guarded(self, method: Callable[..., object]) -> Callable[..., object]:
        def callback(_user: object, *arguments: object) -> object:
            try:
                return method(*arguments)
            except BaseException as error:
                self._keep(error)
                return None
            finally:
                if self._error is not None:
                    reason = traceback.format_exception_only(self._error)[-1].strip()
                    c.library().lockstep_stop(c.c_text(f"stopped by {reason}"))

        return callback

    @contextlib.contextmanager
    def _signals_kept(self) -> Iterator[None]:
        """Python may run a handler as a callback starts, where ctypes would drop its exception, or between the two
        ends of a capture. So a handler may raise only into the user's code."""

        def handle(number: int, frame: FrameType | None) -> None:
            try:
                handlers[number](number, frame)
            except BaseException as error:
                self._keep(error)
                if self._in_users_code:
                    self._in_users_code = False
                    raise

        numbers = signal.valid_signals() if threading.current_thread() is threading.main_thread() else set()
        handlers = {int(number): handler for number in numbers if callable(handler := signal.getsignal(number))}
        try:
            for number in handlers:
                signal.signal(number, handle)
            yield
        finally:
            for number, before in handlers.items():
                if signal.getsignal(number) is handle:
                    signal.signal(number, before)

    def _call_users(self, function: Callable[[], object]) -> None:
        try:
            self._in_users_code = True
            function()
        finally:
            self._in_users_code = False

    def _run_step(self, handle: int) -> None:
        assert self._step is not None
        _running.stream = handle
        if self._bindings is None:
            self._until_done.callback(delattr, _running, "stream")
            self._bindings = Bindings(self._arrays)
            self._frameworks.attach(handle)
        self._call_users(self._step.function)

    def _check_bindings(self) -> None:
        assert self._step is not None
        if self._bindings is not None and (name := _rebound.get(self._step) or self._bindings.first_rebound()):
            _rebound[self._step] = name
            detail = (
                f"the step rebinds '{name}' to a new array instead of updating it in place, so a graph would go on "
                "using the old one; write x.copy_(new) or x[...] = new in place of x = new. If only a second "
                "name for it is rebound, do not set that name beforehand"
            )
            c.library().lockstep_fail(b"REBOUND", c.c_text(detail))

    def _reset(self) -> None:
        assert self._step is not None
        self._check_bindings()
        self._frameworks.reset()
        if self._step.reset is not None:
            self._call_users(self._step.reset)

    def _capture(self, handle: int, ticket: Any) -> int | None:
        graph, ticket[0] = self._frameworks.capture(handle, lambda: self._run_step(handle))
        return graph

    def _before_replay(self, _handle: int, ticket: int) -> None:
        self._frameworks.before_replay(ticket)

    def _where(self, text: int, capacity: int) -> None:
        line = c.c_text(_users_line())[: capacity - 1] + b"\0"
        ctypes.memmove(text, line, len(line))

    def _print(self, is_error: int, text: int, length: int) -> None:
        self._write(bool(is_error), ctypes.string_at(text, length).decode(errors="replace"))

"""The C interface, as api/c.h declares it."""

import contextlib
import ctypes
import functools
import importlib
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

CHECK_FAILED, BAD_INPUT = 1, 2

StepCallback = CFUNCTYPE(None, c_void_p, c_void_p)
ResetCallback = CFUNCTYPE(None, c_void_p)
CaptureCallback = CFUNCTYPE(c_void_p, c_void_p, c_void_p, POINTER(c_int64))
BeforeReplayCallback = CFUNCTYPE(None, c_void_p, c_void_p, c_int64)
WhereCallback = CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)
PrintCallback = CFUNCTYPE(None, c_void_p, c_int, c_void_p, c_size_t)


class CArray(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("data", c_void_p),
        ("count", c_int64),
        ("kind", c_int32),
        ("element_bytes", c_int32),
        ("stream", c_void_p),
    ]


class CTolerance(ctypes.Structure):
    _fields_ = [("relative", c_double), ("absolute", c_double)]


class CStopCondition(ctypes.Structure):
    _fields_ = [("value", c_void_p), ("bytes", c_int32), ("when", c_int32), ("limit", c_double)]


class CProgram(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("user", c_void_p),
        ("name", c_char_p),
        ("state", POINTER(CArray)),
        ("state_count", c_size_t),
        ("step", StepCallback),
        ("reset", ResetCallback),
        ("capture", CaptureCallback),
        ("before_replay", BeforeReplayCallback),
        ("where", WhereCallback),
        ("print", PrintCallback),
        ("steps", c_int64),
        ("verify_steps", c_int64),
        ("relative_tolerance", c_double),
        ("absolute_tolerance", c_double),
        ("varies", c_int32),
        ("allow_not_finite", c_int32),
        ("relaunch", POINTER(c_char_p)),
        ("commit", c_char_p),
        ("period", c_int64),
        ("stop", CStopCondition),
        ("tolerances", POINTER(CTolerance)),
    ]


def _load() -> ctypes.CDLL:
    # Conda's Python has its own OpenSSL. Unless that is loaded first, its libssl meets the system's older libcrypto.
    with contextlib.suppress(ImportError):
        importlib.import_module("ssl")
    try:
        return ctypes.CDLL(str(Path(__file__).with_name("liblockstep_c.so")))
    except OSError as error:
        raise ImportError(
            f"Lockstep's library cannot be loaded: {error}. It needs the libraries that it was compiled with; "
            "install those, or compile it here with `pip install --force-reinstall .` in a checkout"
        ) from error


@functools.cache
def library() -> ctypes.CDLL:
    """It is loaded on first use, so that a framework gets its own copy of any library that both need."""
    loaded = _load()
    for function, result, arguments in (
        (loaded.lockstep_main, c_int, (c_int, POINTER(c_char_p), POINTER(CProgram))),
        (loaded.lockstep_stop, None, (c_char_p,)),
        (loaded.lockstep_fail, None, (c_char_p, c_char_p)),
        (loaded.lockstep_take_capture, c_void_p, (c_void_p,)),
        (loaded.lockstep_why_no_gpu, c_char_p, (c_int,)),
    ):
        function.restype, function.argtypes = result, arguments
    return loaded


def c_text(text: str) -> bytes:
    return text.replace("\0", "\\0").encode(errors="replace")


def why_no_gpu(device: int) -> str | None:
    reason: bytes | None = library().lockstep_why_no_gpu(device)
    return None if reason is None else reason.decode()

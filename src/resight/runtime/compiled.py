"""Compiling inner loops with numba."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Compiled on first use, and kept on disk until its own file changes: so pass in what other files define."""
    try:
        return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # no folder can be written to
        return cast(Function, njit(nogil=True, error_model="numpy")(function))

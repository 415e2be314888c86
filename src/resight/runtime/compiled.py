"""The decorator that compiles inner loops with numba, with the same options everywhere."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])

#: No kernel is passed to another as a value, so the C wrapper that this would need is not worth compiling.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Return the function, to be compiled on first use. It releases the GIL, and division by zero gives inf or NaN.

    The machine code is kept on disk until the function's own file changes. Global constants are frozen into it, so
    pass in as an argument any value that another file defines.
    """
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # numba found no folder that it can write to
        return cast(Function, njit(**_OPTIONS)(function))

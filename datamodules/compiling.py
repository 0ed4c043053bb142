"""numba, for the few loops that arrays cannot express."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Loop = TypeVar("Loop", bound=Callable[..., object])


def compiled(function: Loop) -> Loop:
    """Compiled on first use, and kept on disk if any cache folder can be written."""
    try:
        return cast(Loop, njit(cache=True, nogil=True)(function))
    except RuntimeError:
        return cast(Loop, njit(nogil=True)(function))

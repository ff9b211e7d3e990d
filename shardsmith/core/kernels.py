"""Runs a loop as plain Python while its inputs are small, and compiled by Numba after that.

Compiling a build's kernels takes many seconds, which a small build should not wait for. So the
source of a kernel must give the same result both ways. The trap is that NumPy keeps arithmetic on
an array's items in their own type, where Numba widens it: write `np.int64(data[at]) * 10`.
"""

import functools
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from shardsmith.core.tuning import tuning

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


class Kernel(Generic[Arguments, Result]):
    """A loop over arrays. Compiled, it runs without the GIL, and is cached on disk."""

    def __init__(self, function: Callable[Arguments, Result], steps: Callable[..., int]) -> None:
        self._function = function
        self._steps = steps
        self._steps_so_far = 0

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if self.add_work(self._steps(*arguments, **keywords)):
            return self.compiled(*arguments, **keywords)
        with np.errstate(all="ignore"):  # Compiled code wraps and overflows in silence too.
            return self._function(*arguments, **keywords)

    def add_work(self, steps: int) -> bool:
        """Counts some more work, and tells whether all of it has become too much for Python."""
        self._steps_so_far += steps
        return self._steps_so_far >= tuning.uncompiled_steps

    @functools.cached_property
    def compiled(self) -> Callable[Arguments, Result]:
        """The function as Numba compiles it, which happens at the first call."""
        compile_ = functools.partial(numba.njit, self._function, nogil=True, error_model="numpy")
        try:
            return compile_(cache=True)
        except RuntimeError:  # Numba can write to no cache folder.
            return compile_(cache=False)


def kernel(
    steps: Callable[..., int],
) -> Callable[[Callable[Arguments, Result]], Kernel[Arguments, Result]]:
    """Makes a function a `Kernel`, to be called from Python.

    Args:
        steps: Takes the function's arguments, and estimates how many microseconds plain Python
            would need for them.
    """
    return functools.partial(Kernel, steps=steps)


def subroutine(function: Function) -> Function:
    """Lets kernels call a function. It is compiled when they are, and inlined into them."""
    return register_jitable(error_model="numpy", forceinline=True)(function)

"""Inner loops as machine code, for the steps of a nonlinear controller."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """`function` through numba, which takes seconds once and then keeps the result on disk.

    numba is imported only now, so that linear models never wait for it.
    """
    return cast(Function, _compiled(function))


@cache
def _compiled(function: Callable[..., Any]) -> Any:
    import numba

    return numba.njit(cache=True, error_model="numpy")(function)

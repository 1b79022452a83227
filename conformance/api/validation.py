"""Checks the arguments that users give to the public strategies."""

from collections.abc import Callable
from typing import Any, TypeVar

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from torchconform.reference.core.dtypes import DType, dtype_named

T = TypeVar("T")


def one_or_several(name: str, given: Any, check: Callable[[Any], T]) -> st.SearchStrategy[T]:
    """For an argument that is a value, a collection of them or a strategy."""
    if isinstance(given, st.SearchStrategy):
        return given.map(check)
    return st.sampled_from(listed(name, given, check))


def listed(name: str, given: Any, check: Callable[[Any], T]) -> list[T]:
    if isinstance(given, set | frozenset):
        given = sorted(given, key=str)
    several = given if isinstance(given, list | tuple | range) else [given]
    if not several:
        raise InvalidArgument(f"{name}={given!r} is empty")
    return [check(each) for each in several]


def checked_dtype(dtype: object) -> DType:
    try:
        return dtype_named(dtype, "dtype")
    except ValueError as error:
        raise InvalidArgument(str(error)) from None


def checked_device(device: Any) -> str:
    """It starts torch and the device too, which would otherwise make the first example slow."""
    import torch

    try:
        return str(torch.empty(0, device=torch.device(device)).device)
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise InvalidArgument(f"device={device!r} cannot be used: {reason}") from None

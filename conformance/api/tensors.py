"""The public strategy `tensors`."""

import contextlib
import operator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from torchconform.api.drawing import ORDINARY, Asked, ValidDraw
from torchconform.api.pasting import evaluated, tensor_source
from torchconform.api.validation import checked_device, checked_dtype, one_or_several
from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape

if TYPE_CHECKING:
    import torch

_HIGHEST_RANK = 7


def tensors(
    dtype: Any = None,
    shape: Any = None,
    *,
    rank: Any = None,
    device: Any = "cpu",
    writable: bool = False,
    special: bool = True,
    requires_grad: bool = False,
) -> "st.SearchStrategy[torch.Tensor]":
    """Tensors in awkward layouts, with awkward values.

    `dtype` and `rank` are each a value, a list of them or a strategy. `shape` is a shape or a
    strategy. No two elements of a `writable` tensor share memory. Without `special`, the values
    are finite and of moderate size.
    """
    flags = {"writable": writable, "special": special, "requires_grad": requires_grad}
    for name, flag in flags.items():
        if not isinstance(flag, bool):
            raise InvalidArgument(f"{name}={flag!r} must be True or False")
    if shape is not None and rank is not None:
        raise InvalidArgument(f"shape={shape!r} and rank={rank!r} cannot both be given")

    def usable(given: object) -> DType:
        if not (checked := checked_dtype(given)).is_inexact and requires_grad:
            raise InvalidArgument(f"dtype={checked} cannot have requires_grad=True")
        return checked

    usual = dtypes.INEXACT if requires_grad else dtypes.ALL
    some_dtype = one_or_several("dtype", usual if dtype is None else dtype, usable)
    some_shape, place = _shapes(shape, rank), checked_device(device)

    @st.composite
    def drawn(draw: st.DrawFn) -> Any:
        tensor = ValidDraw(Asked(draw)).tensor(
            dtype=draw(some_dtype),
            shape=draw(some_shape),
            values=None if special else ORDINARY,
            writable=writable,
        )
        source = tensor_source(replace(tensor, requires_grad=requires_grad), place)
        return _printed_as(source, evaluated(source))

    return drawn()


def _printed_as(source: str, tensor: Any) -> Any:
    """A tensor's repr hides its layout, and Hypothesis has no public way to print one otherwise."""
    with contextlib.suppress(AttributeError, ImportError):
        from hypothesis.control import current_build_context
        from hypothesis.vendor.pretty import IDKey

        printers = current_build_context().known_object_printers[IDKey(tensor)]
        printers.append(lambda _, printer, cycle: printer.text(source))
    return tensor


def _shapes(shape: Any, rank: Any) -> st.SearchStrategy[Shape]:
    if isinstance(shape, st.SearchStrategy):
        return shape.map(_checked_shape)
    if shape is not None:
        return st.just(_checked_shape(shape))
    if rank is None:
        return _usual_shapes(0, 5)
    return one_or_several("rank", rank, _checked_rank).flatmap(lambda n: _usual_shapes(n, n))


@st.composite
def _usual_shapes(draw: st.DrawFn, least: int, most: int) -> Shape:
    return ValidDraw(Asked(draw)).shape(least, most, large=False)


def _checked_shape(shape: Any) -> Shape:
    try:
        sizes = tuple(map(operator.index, shape if isinstance(shape, list | tuple) else [shape]))
    except TypeError:
        sizes = (-1,)
    if min(sizes, default=0) < 0:
        raise InvalidArgument(f"shape={shape!r} must be a tuple of integers from 0 up")
    return sizes


def _checked_rank(rank: object) -> int:
    if type(rank) is not int or not 0 <= rank <= _HIGHEST_RANK:
        raise InvalidArgument(f"rank={rank!r} must be an integer from 0 to {_HIGHEST_RANK}")
    return rank

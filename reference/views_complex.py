"""Views of complex numbers: as pairs of reals, by one part, or conjugated."""

from dataclasses import replace

from torchconform.reference.core import dtypes
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.views_slice import select

_PAIRED = {dtype.real: dtype for dtype in dtypes.COMPLEX}


@models("torch.view_as_real")
def view_as_real(input: Tensor) -> Tensor:
    require(not (input.conj and input.numel()), "rejects-conjugated")
    may_refuse_if(input.conj)
    return _stored_pairs(input)


@models("torch.view_as_complex")
def view_as_complex(input: Tensor) -> Tensor:
    require(input.dtype.is_floating_point, "rejects-dtype")
    unspecified_if(input.dtype not in _PAIRED, "complex numbers in half precision")
    require(input.shape[-1:] == (2,), "rejects-non-pairs")
    shape, strides = input.shape[:-1], input.strides[:-1]
    odd = [size for size, stride in zip(shape, strides) if stride % 2]
    apart = input.strides[-1] != 1 or input.offset % 2
    require(not input.numel() or not (apart or max(odd, default=1) > 1), "rejects-misaligned")
    may_refuse_if(apart or odd or not input.numel())  # whose strides nothing promises
    halved = tuple(stride // 2 for stride in strides)
    return replace(input.as_strided(shape, halved, input.offset // 2), dtype=_PAIRED[input.dtype])


@models("torch.conj Tensor.conj")
def conj(input: Tensor) -> Tensor:
    if not input.dtype.is_complex:
        return input
    return replace(input.as_strided(input.shape, input.strides), conj=not input.conj)


@models("torch.real attribute.real")
def real(input: Tensor) -> Tensor:
    return select(_stored_pairs(input), -1, 0) if input.dtype.is_complex else input


@models("torch.imag attribute.imag")
def imag(input: Tensor) -> Tensor:
    return replace(select(_stored_pairs(input), -1, 1), neg=input.neg != input.conj)


def _stored_pairs(input: Tensor) -> Tensor:
    """The two parts of each element, before any lazy conjugation."""
    require(input.dtype.is_complex, "rejects-real")
    doubled = (2 * stride for stride in input.strides)
    pairs = input.as_strided((*input.shape, 2), (*doubled, 1), 2 * input.offset)
    return replace(pairs, dtype=input.dtype.real, conj=False)

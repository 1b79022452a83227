"""Tensors that take their dtype and device, and perhaps their shape, from another."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.copying import copied_strides, scalar_for
from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.case import Constant
from torchconform.reference.core.dtypes import DType, Number
from torchconform.reference.core.formats import PRESERVE
from torchconform.reference.core.outcomes import require
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Sizes, sizes_of
from torchconform.reference.core.tensor import Storage, Tensor, new
from torchconform.reference.creation import created_like, empty, full, shape_of, tensor


def filled_like(
    input: Tensor,
    value: Number,
    slack: ArrayLike | None = None,
    *,
    dtype: DType | None = None,
    memory_format: Constant = PRESERVE,
    **options: Any,
) -> Tensor:
    dtype, strides = dtype or input.dtype, copied_strides(input, memory_format)
    values = np.full(input.shape, scalar_for(value, dtype))
    return created_like(input, new(values, dtype, slack, strides=strides), **options)


@models("torch.empty_like", differentiable=False, opaque=True)
def empty_like(input: Tensor, **options: Any) -> Tensor:
    return filled_like(input, 0, UNSPECIFIED, **options)


@models("torch.zeros_like", differentiable=False)
def zeros_like(input: Tensor, **options: Any) -> Tensor:
    return filled_like(input, 0, **options)


@models("torch.ones_like", differentiable=False)
def ones_like(input: Tensor, **options: Any) -> Tensor:
    return filled_like(input, 1, **options)


@models("torch.full_like", differentiable=False)
def full_like(
    input: Tensor, fill_value: Number, *, dtype: DType | None = None, **options: Any
) -> Tensor:
    return filled_like(input, fill_value, dtype=dtype, **options)


@models("Tensor.new_empty", differentiable=False, opaque=True)
def new_empty(
    input: Tensor, *sizes: Sizes, size: Sizes = (), dtype: DType | None = None, **options: Any
) -> Tensor:
    return created_like(input, empty(*sizes, size=size, dtype=dtype or input.dtype), **options)


@models("Tensor.new_empty_strided", differentiable=False, opaque=True)
def new_empty_strided(
    input: Tensor, size: Sizes, stride: Sizes, *, dtype: DType | None = None, **options: Any
) -> Tensor:
    shape, strides, dtype = shape_of(size), sizes_of([stride]), dtype or input.dtype
    require(len(shape) == len(strides), "rejects-mismatch")
    count = 0 if 0 in shape else 1 + sum((n - 1) * abs(step) for n, step in zip(shape, strides))
    storage = Storage(np.zeros(count, dtype.wide), np.full(count, UNSPECIFIED))
    made = Tensor(storage, dtype, shape, strides, strides_promised=True)
    return created_like(input, made, **options)


@models("Tensor.new_zeros", differentiable=False)
def new_zeros(input: Tensor, *sizes: Sizes, size: Sizes = (), **options: Any) -> Tensor:
    return new_full(input, shape_of(*sizes, size), 0, **options)


@models("Tensor.new_ones", differentiable=False)
def new_ones(input: Tensor, *sizes: Sizes, size: Sizes = (), **options: Any) -> Tensor:
    return new_full(input, shape_of(*sizes, size), 1, **options)


@models("Tensor.new_full", differentiable=False)
def new_full(
    input: Tensor, size: Sizes, fill_value: Number, *, dtype: DType | None = None, **options: Any
) -> Tensor:
    return created_like(input, full(size, fill_value, dtype=dtype or input.dtype), **options)


@models("Tensor.new_tensor", differentiable=False, numpy_scalars=True)
def new_tensor(input: Tensor, data: Any, *, dtype: DType | None = None, **options: Any) -> Tensor:
    return created_like(input, tensor(data, dtype=dtype or input.dtype), **options)

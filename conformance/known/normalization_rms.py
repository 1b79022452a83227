"""Known divergences in rms_norm."""

from math import prod
from types import SimpleNamespace

import numpy as np

from torchconform.reference.core.accuracy import (
    accumulator,
    finite_size,
    summed_to,
)
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    garbage,
    wrong_elements,
)


def _last_dims(call: SimpleNamespace) -> tuple[int, ...]:
    return tuple(range(-len(call.normalized_shape), 0))


def _half_inverse(call: SimpleNamespace) -> Array:
    """The inverse root of the mean square, with each step rounded."""
    dtype, eps = call.input.dtype, call.input.dtype.eps if call.eps is None else call.eps
    squares = dtype.round(np.square(call.input.values)).mean(_last_dims(call), keepdims=True)
    return dtype.round(1 / np.sqrt(dtype.round(dtype.round(squares) + eps)))


def _half_rms(call: SimpleNamespace) -> Tensor:
    dtype, weight = call.input.dtype, call.weight.values if call.weight else 1.0
    values = dtype.round(call.input.values * _half_inverse(call)) * weight
    lost = dtype.tiny * dtype.eps * finite_size(weight)
    return new(values, dtype, 2.5 * dtype.eps * finite_size(values) + lost)


def _half_rms_terms(call: SimpleNamespace) -> tuple[Array, Array]:
    """The sizes of the gradient that flows into the scaled input, and into the inverse root."""
    flowing = np.abs(call.seeds[0].values * (call.weight.values if call.weight else 1))
    return flowing, (flowing * np.abs(call.input.values)).sum(_last_dims(call), keepdims=True)


def _half_rms_rounding(call: SimpleNamespace) -> Array:
    (flowing, total), inverse = _half_rms_terms(call), _half_inverse(call)
    subtracted = np.abs(call.input.values) * inverse**3 * total / prod(call.normalized_shape)
    return np.asarray(call.input.dtype.eps * (3 * flowing * inverse + 8 * subtracted))


def _half_rms_leaves_range(call: SimpleNamespace) -> Array:
    total, cube, dtype = _half_rms_terms(call)[1], _half_inverse(call) ** 3, call.input.dtype
    least = np.minimum(cube, cube * total / prod(call.normalized_shape))
    return np.asarray((least < dtype.tiny) | (np.maximum(cube, 1) * (1 + total) > dtype.max))


def _half_rms_weight_rounding(call: SimpleNamespace) -> Array:
    terms = np.abs(call.seeds[0].values * call.input.values) * _half_inverse(call)
    return np.asarray(3 * call.input.dtype.eps * summed_to(terms, call.weight.shape))


DIVERGENCES = [
    Divergence(
        "rms-norm-computes-in-half",
        "rms_norm rounds each of its steps to half precision. In float16 a value of 256 overflows "
        "when it is squared, and its whole row becomes 0.",
        rules=["rms_norm.values", "rms_norm.gradient"],
        when=lambda call, _: accumulator(call.input.dtype) is not call.input.dtype,
        symptoms=[
            wrong_elements(gives=_half_rms),
            wrong_elements("input.grad", within=_half_rms_rounding),
            wrong_elements("weight.grad", within=_half_rms_weight_rounding),
            garbage("input.grad", where=_half_rms_leaves_range),
        ],
        reproducer="F.rms_norm(tensor([300.0, 1.0], dtype=torch.float16), (2,))",
        ordinary=True,
        releases=">=2.4,<2.7",
    ),
]

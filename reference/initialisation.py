"""Filling a tensor with random values: `uniform_`, `normal_` and `torch.nn.init`.

The functions of `torch.nn.init` write outside autograd's sight.
"""

from collections.abc import Callable
from math import prod, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from torchconform.reference.core.accuracy import EITHER_ZERO
from torchconform.reference.core.destination import check_overlap
from torchconform.reference.core.outcomes import require, unspecified_if
from torchconform.reference.core.semantics import Function, models
from torchconform.reference.core.statistics import LEVELS, Distribution
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.random import FARTHEST, drawn, normal_cdf, of_parts

_LINEAR = "linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d sigmoid"
_GAINS = {**dict.fromkeys(_LINEAR.split(), 1.0), "tanh": 5 / 3, "relu": sqrt(2), "selu": 3 / 4}


def _initialiser(name: str) -> Callable[[Function], Function]:
    return models(f"torch.nn.init.{name}", op=name, differentiable=False, mutates=True)


@models("Tensor.uniform_", op="uniform_", mutates=True)
def fill_uniform(tensor: Tensor, a: float = 0, to: float = 1, *, generator: None = None) -> Tensor:
    return uniform_(tensor, a, to)


@_initialiser("uniform_")
def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: None = None) -> Tensor:
    dtype, width = tensor.dtype, b - a
    unspecified_if(not dtype.is_inexact, "a dtype that is not continuous")
    unspecified_if(not max(abs(a), abs(b), abs(width)) <= dtype.max, "a range that does not fit")
    unspecified_if(a > b and not tensor.numel(), "a range that nothing is drawn from")
    require(a <= b, "rejects-reversed-range")
    blur = dtype.eps * (0.5 + max(abs(a), abs(b), dtype.tiny) / (width or 1))
    law = Distribution(lambda x: np.clip((x - a) / width, 0, 1), a + width * LEVELS, blur * width)
    return _filled(tensor, ("uniform", a, b), of_parts(law, dtype), a, b)


@models("Tensor.normal_", mutates=True)
@_initialiser("normal_")
def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: None = None) -> Tensor:
    require(std >= 0, "rejects-negative-std")
    return _normal(tensor, mean, std, -np.inf, np.inf)


@_initialiser("trunc_normal_")
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: None = None,
) -> Tensor:
    unspecified_if(std <= 0 or a >= b, "a distribution without width")
    unspecified_if(not a - 2 * std <= mean <= b + 2 * std, "a far tail, of which torch warns")
    return _normal(tensor, mean, std, a, b)


@_initialiser("xavier_uniform_")
def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: None = None) -> Tensor:
    bound = sqrt(3) * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound)


@_initialiser("xavier_normal_")
def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: None = None) -> Tensor:
    return normal_(tensor, 0, _xavier_std(tensor, gain))


@_initialiser("kaiming_uniform_")
def kaiming_uniform_(tensor: Tensor, *args: Any, **options: Any) -> Tensor:
    bound = sqrt(3) * _kaiming_std(tensor, *args, **options)
    return uniform_(tensor, -bound, bound)


@_initialiser("kaiming_normal_")
def kaiming_normal_(tensor: Tensor, *args: Any, **options: Any) -> Tensor:
    return normal_(tensor, 0, _kaiming_std(tensor, *args, **options))


def _xavier_std(tensor: Tensor, gain: float) -> float:
    fans = sum(_fans(tensor).values())
    unspecified_if(gain < 0 or not fans, "no standard deviation")
    return gain * sqrt(2 / fans)


def _kaiming_std(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: None = None,
) -> float:
    gains = {**_GAINS, "leaky_relu": sqrt(2 / (1 + a * a))}
    if not tensor.numel():
        return 0.0
    fans = _fans(tensor)
    require(mode.lower() in fans and nonlinearity in gains, "rejects-unknown-name")
    return gains[nonlinearity] / sqrt(fans[mode.lower()])


def _fans(tensor: Tensor) -> dict[str, int]:
    require(tensor.ndim >= 2, "rejects-rank")
    outputs, inputs, *kernel = tensor.shape
    return {"fan_in": inputs * prod(kernel), "fan_out": outputs * prod(kernel)}


def _normal(tensor: Tensor, mean: float, std: float, a: float, b: float) -> Tensor:
    """Truncated to the range from `a` to `b`."""
    unspecified_if(not tensor.dtype.is_floating_point, "a dtype that is not real floating-point")
    unit = std or 1.0
    first, last = (NormalDist(mean, unit).cdf(end) for end in (a, b))
    cuts = [NormalDist(mean, unit).inv_cdf(first + (last - first) * level) for level in LEVELS]
    law = Distribution(
        lambda x: np.clip((normal_cdf((x - mean) / unit) - first) / (last - first), 0, 1),
        np.array(cuts),
        blur=tensor.dtype.eps * (4 * std + abs(mean) + tensor.dtype.tiny),
    )
    low, high = max(a, mean - FARTHEST * std), min(b, mean + FARTHEST * std)
    return _filled(tensor, ("normal", mean, std, a, b), law, low, high)


def _filled(
    tensor: Tensor, parameters: tuple[Any, ...], law: Distribution, low: float, high: float
) -> Tensor:
    """Each value, or each part of one, is what a number from `low` to `high` rounds to."""
    check_overlap(tensor, [], "in-place", elementwise=False)
    centre = (low + high) / 2 * (1 + 1j if tensor.dtype.is_complex else 1)
    reach = (high - low) / 2 + 2 * np.spacing(max(abs(low), abs(high)))
    tensor.write(np.full(tensor.shape, centre), max(reach, EITHER_ZERO))
    return drawn(tensor, parameters, [law] if low < high else [])

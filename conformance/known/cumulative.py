"""Known divergences in running sums, products and extremes."""

from types import SimpleNamespace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.cumulative import running, running_logsumexp
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    UNCHECKED,
    computes,
    differentiates,
    modelled,
    raises,
    wrong_elements,
)


def _product_of_uncast(call: SimpleNamespace) -> Tensor:
    """Up to the first zero, the backward pass divides the real products by the complex factors."""
    factors = call.input.values
    start = held(factors.copy())
    scales = np.where(running(np.logical_or, start == 0, call.dim), 1, start.real / start)
    return new(running(np.multiply, factors * scales, call.dim).real, call.dtype)


def _size_of_second_derivatives(call: SimpleNamespace) -> float:
    """The faulty first derivative is no function's, so only a bound is known of the second."""
    if not call.twice:
        return 0.0
    sizes = np.abs(np.atleast_1d(call.input.values))
    products = np.maximum(sizes, 1).prod(call.dim).max() / sizes[sizes > 0].min(initial=1) ** 2
    weight = max(np.abs(seed.values).max(initial=1) for seed in call.seeds)
    return float(2 * products * (sizes.shape[call.dim] * weight) ** 2)


def _after_subnormal_ratio(call: SimpleNamespace) -> Array:
    """From the step on where the smaller term over the larger has such an imaginary part."""
    values = np.atleast_1d(call.input.values).swapaxes(0, call.dim)
    gaps = np.zeros_like(values)
    gaps[1:] = values[1:] - running_logsumexp(values, 0)[:-1]
    ratios = np.exp(np.where(gaps.real > 0, -gaps, gaps))
    near = np.abs(np.abs(gaps.real) - 720) < 26  # further apart, the ratio is 0
    met = near & (np.abs(ratios.imag) < dtypes.float64.tiny)
    return running(np.logical_or, met, 0).swapaxes(0, call.dim)


def _at_zero_seeds(call: SimpleNamespace) -> Array:
    """In a complex pass, the NaN spreads along its lane."""
    zeros = np.atleast_1d(call.seeds[0].values == 0)
    spread = zeros | (call.input.dtype.is_complex & zeros.any(call.dim, keepdims=True))
    return np.reshape(spread, call.input.shape)


DIVERGENCES = [
    Divergence(
        "cummax-scalar-bad-dim",
        "cummax and cummin of a 0-dim tensor accept any dim.",
        rules=["cummax.rejects-bad-dim", "cummin.rejects-bad-dim"],
        when=lambda call, _: not call.input.ndim,
        symptoms=[UNCHECKED],
        reproducer="tensor(1.0).cummax(3)",
        releases="<2.7",
        upstream="https://github.com/pytorch/pytorch/issues/71477",
    ),
    Divergence(
        "cummax-empty-bad-dim",
        "cummax and cummin of an empty tensor accept any dim.",
        rules=["cummax.rejects-bad-dim", "cummin.rejects-bad-dim"],
        when=lambda call, _: not call.input.numel(),
        symptoms=[UNCHECKED],
        reproducer="counting(0).cummax(3)",
        releases="<2.16",
        upstream="https://github.com/pytorch/pytorch/issues/131274",
    ),
    Divergence(
        "cumsum-scalar-cast-refused",
        "cumsum and cumprod refuse to cast a 0-dim tensor to a dtype that cannot hold its value.",
        rules=["cumsum.accepts-valid", "cumprod.accepts-valid"],
        when=lambda call, _: (
            not call.input.ndim and call.dtype and not call.dtype.holds(call.input.values.item())
        ),
        symptoms=[raises("value cannot be converted to type")],
        reproducer="tensor(300).cumsum(0, dtype=torch.int8)",
        releases="<2.3",
    ),
    Divergence(
        "cumprod-grad-complex-to-real",
        "The gradient of cumprod in a real dtype uses the imaginary parts that the cast dropped.",
        rules=["cumprod.gradient"],
        when=lambda call, _: call.dtype in dtypes.FLOATS and call.input.dtype.is_complex,
        symptoms=[
            differentiates(_product_of_uncast),
            wrong_elements("inputs.grad", within=_size_of_second_derivatives),
        ],
        reproducer="""
            x = tensor([2 + 0j, 1j], requires_grad=True)
            x.cumprod(0, dtype=torch.float32).backward(tensor([1.0, 1.0]))
        """,
    ),
    Divergence(
        "cumprod-grad-widened-zero",
        "The backward pass of cumprod raises when an input with a zero was widened by dtype=.",
        rules=["cumprod.gradient"],
        when=lambda call, _: (
            call.dtype not in (None, call.input.dtype) and not call.input.values.all()
        ),
        symptoms=[raises("masked_scatter: expected self and source to have same dtypes")],
        reproducer="""
            x = tensor([0.0, 0.0], requires_grad=True)
            x.cumprod(0, dtype=torch.float64).backward(tensor([1.0, 1.0], dtype=torch.float64))
        """,
        ordinary=True,
        releases="<2.13",
    ),
    Divergence(
        "diff-empty-returns-input",
        "Along a dim of size 0, diff returns the very tensor that it was given, and with out= it "
        "raises.",
        rules=["diff.returns-copy", "diff.requires-grad", "diff.accepts-valid"],
        when=lambda call, _: call.input.ndim and not call.input.shape[call.dim % call.input.ndim],
        symptoms=[computes(lambda call: call.input), raises("start out of range", seldom=True)],
        reproducer="torch.diff(counting(0))",
    ),
    Divergence(
        "diff-order-0-ignores-dim",
        "With n=0, diff takes a dim that is out of range.",
        rules=["diff.rejects-bad-dim"],
        when=lambda call, _: not call.n,
        symptoms=[computes(lambda call: modelled(call, dim=-1))],
        reproducer="torch.diff(counting(2), 0, 1)",
    ),
    Divergence(
        "logcumsumexp-complex-subnormal-ratio",
        "A complex logcumsumexp is NaN from where one term is about e**710 times another, so "
        "that their ratio is a subnormal double.",
        rules=["logcumsumexp.values"],
        when=lambda call, _: call.input.dtype.is_complex,
        symptoms=[wrong_elements(gives=np.nan, where=_after_subnormal_ratio)],
        reproducer="tensor([0.5j, 712 + 0j]).logcumsumexp(0)",
    ),
    Divergence(
        "logcumsumexp-second-grad-at-zero",
        "The backward pass of logcumsumexp takes the logarithm of the gradient that flows in, so "
        "its own derivative is NaN where that is 0.",
        rules=["logcumsumexp.gradient"],
        when=lambda call, _: call.twice,
        symptoms=[wrong_elements("inputs.grad", gives=np.nan, where=_at_zero_seeds)],
        reproducer="""
            x = counting(2, dtype=torch.float64, requires_grad=True)
            seed = counting(2, dtype=torch.float64, requires_grad=True)
            backward_twice([x.logcumsumexp(0)], [seed], [x], [ones(2, dtype=torch.float64)])
        """,
    ),
]

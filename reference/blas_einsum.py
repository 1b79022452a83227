"""Sums of products over labelled dims: einsum and tensordot."""

import re
from collections import Counter
from collections.abc import Sequence
from math import prod
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from torchconform.reference.blas import product_slack
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    allow_in_gradient,
    finite_size,
    rounds,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import broadcast_shapes, wrap_dims
from torchconform.reference.core.tensor import Tensor, new

#: One for each dim. A letter is its place in LETTERS, and an ellipsis has -1 for its last dim.
Labels = list[int]

LETTERS = ascii_uppercase + ascii_lowercase
_SUBSCRIPTS = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")
_MOST_LOOPED = 100_000  # terms, beyond which NumPy is asked to contract in pairs


@models("torch.einsum")
def einsum(*args: Any) -> Tensor:
    equation, operands = _equation_and_operands(args)
    left, arrow, right = equation.replace(" ", "").partition("->")
    require(len(left.split(",")) == len(operands), "rejects-equation")
    labels = [_labels(text, x.ndim) for text, x in zip(left.split(","), operands)]
    counts = Counter(label for own in labels for label in own)
    if not arrow:
        right = "..." + "".join(LETTERS[k] for k in sorted(counts) if k >= 0 and counts[k] == 1)
    output = _labels(right, None, sum(label < 0 for label in counts))
    require(len(set(output)) == len(output) and set(output) <= set(counts), "rejects-equation")
    result = _contracted(operands, labels, output)
    result.sharing_promised = len(operands) > 1  # a transpose or a diagonal may be a view
    return result


@models("torch.tensordot")
def tensordot(a: Tensor, b: Tensor, dims: int | Sequence[Sequence[int]] = 2) -> Tensor:
    if isinstance(dims, int):
        require(0 <= dims <= min(a.ndim, b.ndim), "rejects-count")
        dims = range(-dims, 0), range(dims)
    require(len(dims[0]) == len(dims[1]), "rejects-count")
    unspecified_if(dims[0] and not (a.ndim and b.ndim), "a dim of a 0-dim tensor")
    pairs = dict(zip(wrap_dims(dims[1], b.ndim), wrap_dims(dims[0], a.ndim)))
    left, right = list(range(a.ndim)), [pairs.get(d, a.ndim + d) for d in range(b.ndim)]
    output = [k for k in left + right if k not in pairs.values()]
    # A single sum may be taken of products that were rounded to half precision.
    is_single = all(n == 1 for k, n in zip(left + right, a.shape + b.shape) if k in output)
    stages = int(is_single and accumulator(a.dtype) is not a.dtype)
    return _contracted([a, b], [left, right], output, stages)


def _equation_and_operands(args: Sequence[Any]) -> tuple[str, Sequence[Tensor]]:
    if isinstance(args[0], str):
        return args[0], args[1] if isinstance(args[1], list | tuple) else args[1:]
    sublists = [*args[1::2], *args[len(args) // 2 * 2 :]]
    require(all(k is ... or 0 <= k < 52 for each in sublists for k in each), "rejects-equation")
    texts = ["".join("..." if k is ... else LETTERS[k] for k in each) for each in sublists]
    count = len(args) // 2
    return "->".join([",".join(texts[:count]), *texts[count:]]), args[: 2 * count : 2]


def _labels(text: str, rank: int | None, covered: int = 0) -> Labels:
    """Of an operand of this rank, or else of the output, whose ellipsis is so many dims."""
    parts = _SUBSCRIPTS.fullmatch(text)
    require(parts, "rejects-equation")
    assert parts is not None
    before, after = (list(map(LETTERS.index, parts[k])) for k in (1, 3))
    covered = covered if rank is None else rank - len(before + after)
    labels = [*before, *(range(-covered, 0) if parts[2] else ()), *after]
    require(rank in (None, len(labels)), "rejects-equation")
    return labels


def _contracted(
    operands: Sequence[Tensor], labels: list[Labels], output: Labels, stages: int = 0
) -> Tensor:
    """`stages` counts the results on the way, beyond those of contracting in pairs."""
    dtype, sizes = operands[0].dtype, _sizes(operands, labels)
    unspecified_if(any(x.dtype is not dtype for x in operands), "operands of different dtypes")
    unspecified_if(len({x.place for x in operands}) > 1, "operands on different devices")
    # A dim that only one operand has, other than by broadcasting, may be summed before the rest.
    holders = Counter(
        k for x, own in zip(operands, labels) for k in {k for k, n in zip(own, x.shape) if n != 1}
    )
    summed_alone = sum(count == 1 and k not in output for k, count in holders.items())
    is_narrow = not dtype.is_inexact and dtype is not dtypes.int64
    sums = summed_alone or (len(operands) == 1 and len(sizes) > len(output))
    unspecified_if(is_narrow and sums, "whether a sum of narrow integers is widened")
    stages += len(operands) - 2 + summed_alone if len(operands) > 1 else 0
    places = {label: k for k, label in enumerate(sizes)}
    is_long = prod(sizes.values()) > _MOST_LOOPED and dtype.is_inexact

    def contract(arrays: Sequence[Array]) -> Array:
        pairs: list[Any] = [
            y for x, own in zip(arrays, labels) for y in (x, [*map(places.get, own)])
        ]
        return np.asarray(np.einsum(*pairs, [places[k] for k in output], optimize=is_long))

    # Copies, since NumPy would take an expanded factor out of the sum, and 0 * inf with it.
    factors = [x.values.copy() for x in operands]
    total, count = contract(factors), prod(n for k, n in sizes.items() if k not in output)
    if not rounds(dtype) or (len(operands) == 1 and len(sizes) == len(output)):
        return new(total, dtype)
    magnitudes = [finite_size(factor) for factor in factors]
    magnitude = contract(magnitudes)
    slack = product_slack(total, magnitude, count + stages, dtype, *factors)
    if stages:
        ceiling = contract([np.maximum(each, 1) for each in magnitudes])
        slack = slack + _staged_slack(magnitude, ceiling, stages, dtype, factors)
        _allow_for_inner_sums(operands, labels, sizes, magnitudes, stages)
    return new(total, dtype, slack)


def _sizes(operands: Sequence[Tensor], labels: list[Labels]) -> dict[int, int]:
    """By label. They broadcast between operands, but not along a diagonal."""
    sizes: dict[int, int] = {}
    for operand, own in zip(operands, labels):
        require(len(set(zip(own, operand.shape))) == len(set(own)), "rejects-mismatch")
        for label, size in zip(own, operand.shape):
            [sizes[label]] = broadcast_shapes((sizes.get(label, 1),), (size,))
    return sizes


def _staged_slack(
    magnitude: Array, ceiling: Array, stages: int, dtype: DType, factors: list[Array]
) -> Array:
    """For results on the way, which are stored in `dtype`, in any order of contraction.

    Neither one of them nor all that multiplies it later exceeds the `ceiling`.
    """
    slack = stages * dtype.eps * (2 * magnitude + dtype.tiny * ceiling)
    is_finite = all(np.isfinite(factor).all() for factor in factors)  # (a + b) * inf may be NaN
    is_large = max(finite_size(factor).sum() for factor in factors) > dtype.max / 2
    return unspecified_where((ceiling > dtype.max / 2) | is_large | (not is_finite), slack)


def _allow_for_inner_sums(
    operands: Sequence[Tensor],
    labels: list[Labels],
    sizes: dict[int, int],
    magnitudes: list[Array],
    stages: int,
) -> None:
    """Terms of a gradient that meet in one element of the result may cancel."""
    for k, (operand, own) in enumerate(zip(operands, labels)):
        if operand.requires_grad:
            others = prod(each.max(initial=0) for j, each in enumerate(magnitudes) if j != k)
            terms = prod(sizes.values()) / max(prod(dict(zip(own, operand.shape)).values()), 1)
            allow_in_gradient(operand, stages * others * terms / 2, operand.dtype)

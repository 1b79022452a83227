"""Compares the gradients of a backward pass with directional derivatives of the model."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from torchconform.judge.mismatch import Gradient, Mismatch
from torchconform.judge.values import subscripted
from torchconform.reference.core.accuracy import finite_size
from torchconform.reference.core.case import Input, Step
from torchconform.reference.core.derivatives import Objective
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.program import Program
from torchconform.reference.core.source import literal

_SAMPLED = 3  # single elements that are tried, unless the mixed direction is sharp
_SHARP = 1e-3  # if it sees an error of this part of one average element
_SEARCHED = 400  # single elements that are tried to name the culprit of a wrong direction


def gradient_slack(
    program: Program, steps: Sequence[Step], leaf: Input, dtypes: Collection[DType]
) -> Array | float:
    """The model's own, and that of terms that cancel where a step sums what another broadcast."""
    sums = [step for step in steps if step.model.op == "sum"]
    summed = [program.resolve(step.args[0]) for step in sums if isinstance(step.args[0], Step)]
    widest = max((tensor.numel() for tensor in summed if tensor.requires_grad), default=0)
    hidden = 4 * max(widest / max(leaf.numel(), 1) - 1, 0)
    own: Array | float = program.resolve(leaf).gradient_slack
    return own + hidden * max(each.eps for each in dtypes)


def check_gradient(
    objective: Objective,
    leaf: Input,
    name: str,
    grad: Array,
    dtypes: Collection[DType],
    allowed: Array | float,
) -> bool:
    """Whether anything could be checked.

    `dtypes` are the inexact ones on the gradient's way. `allowed` is the leaf's `gradient_slack`.
    """

    def fits(values: Array, allowance: ArrayLike) -> bool:
        try:
            _compare(objective, leaf, name, values, dtypes, allowed, allowance)
        except Mismatch:
            return False
        return True

    try:
        return _compare(objective, leaf, name, grad, dtypes, allowed)
    except Mismatch as mismatch:
        mismatch.gradient = Gradient(grad, fits)
        raise


def _compare(
    objective: Objective,
    leaf: Input,
    name: str,
    grad: Array,
    dtypes: Collection[DType],
    allowed: Array | float,
    excused: ArrayLike | None = None,
) -> bool:
    """`excused` is a known bug's allowance for each element. Then no culprit is searched for."""
    extra = np.broadcast_to(0.0 if excused is None else excused, leaf.shape)
    eps, largest = max(each.eps for each in dtypes), min(each.max for each in dtypes)
    checked = sharp = False

    def mismatch(direction: Array) -> Mismatch | None:
        nonlocal checked, sharp
        direction = np.where(np.isinf(extra), 0, direction)
        if not (used := direction != 0).any():
            return None
        with np.errstate(all="ignore"):
            got = float((grad[used].conj() * direction[used]).real.sum())
        # Each term may be rounded as it is added, and a formula's inner terms may cancel.
        sizes = np.abs(direction[used])
        inner, limit = objective.weight * float(sizes.sum()), largest / 2 * sizes.min()
        if leaf.dtype.is_complex:  # each part is rounded relative to the modulus
            inner += float((finite_size(grad[used]) * sizes).sum())
        for slope in objective.slopes(leaf, direction):
            if slope is None or slope.magnitude > limit:  # it may overflow
                return None
            slack = slope.noise + eps * ((4 + slope.terms) * slope.magnitude + 4 * inner)
            slack += objective.weight * float((np.abs(direction) * allowed).sum())
            slack += float((sizes * extra[used]).sum())
            low, high = slope.low - slack, slope.high + slack
            if low <= got <= high:
                checked, sharp = True, (high - low) * leaf.numel() < _SHARP * slope.magnitude
                return None
        return _mismatch(name, direction, got, low, high)

    for direction in _dense(leaf):
        if found := mismatch(direction):
            singles = _single(leaf, _SEARCHED if excused is None else 0)
            raise next(filter(None, map(mismatch, singles)), found)
        if sharp and leaf.numel() > _SAMPLED:
            return True
    for found in filter(None, map(mismatch, _single(leaf, _SAMPLED))):
        raise found
    return checked


def _dense(leaf: Input) -> Iterator[Array]:
    """A mixed direction sees any one wrong element; all ones, how ties share a gradient."""
    if leaf.numel() > _SAMPLED:
        yield _mixed(leaf.numel(), leaf.dtype).reshape(leaf.shape)
    if leaf.numel() > 1:
        yield np.ones(leaf.shape)


@lru_cache(maxsize=256)
def _mixed(count: int, dtype: DType) -> Array:
    return (Fill("eighths", seed=7).cells(count, dtype) + 1 / 16) / 4


def _single(leaf: Input, most: int) -> Iterator[Array]:
    count = leaf.numel()
    tried = min(count, most)
    for flat in (k * (count - 1) // max(tried - 1, 1) for k in range(tried)):
        for unit in (1, 1j) if leaf.dtype.is_complex else (1,):
            direction = np.zeros(count, leaf.dtype.wide)
            direction[flat] = unit
            yield direction.reshape(leaf.shape)


def _mismatch(name: str, direction: Array, got: float, low: float, high: float) -> Mismatch:
    if np.count_nonzero(direction) == 1:
        index = tuple(map(int, np.argwhere(direction)[0]))
        part = "" if direction.dtype.kind == "f" else ".imag" if direction[index].imag else ".real"
        what = f"{subscripted(f'{name}.grad', index)}{part}"
        code = f"{subscripted(f'{name}.grad', index)}.item(){part}"
    else:
        what = f"the product of {name}.grad with a direction"
        pairs = f"zip({name}.grad.flatten().tolist(), {literal(direction.ravel().tolist())})"
        code = f"sum((g.conjugate() * d).real for g, d in {pairs})"
    message = f"{what} is {got!r}, should be {(low + high) / 2:.6g} ± {(high - low) / 2:.2g}"
    absent = f"{name}.grad is None or " if low <= 0 <= high else ""  # which stands for zeros
    return Mismatch("gradient", "wrong-grad", message, f"{absent}{low!r} <= {code} <= {high!r}")

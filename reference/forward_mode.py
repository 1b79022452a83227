"""`torch.func.jvp`, once and twice: derivatives by differences of the float64 model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import UNSPECIFIED, finite_size, unspecified_where
from torchconform.reference.core.case import Case, Input, Step
from torchconform.reference.core.context import Context
from torchconform.reference.core.derivatives import LONG_STEP, STEP, moved_leaf
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import Terms, unspecified_if
from torchconform.reference.core.program import Program
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.core.transform import combined, definition, evaluated, substituted

#: Where the model is evaluated: a multiple of the step along each direction.
Point = tuple[int, ...]

_SIDES: list[Point] = [(-1, 0), (1, 0)]
_ROUNDINGS = 256  # of each term of a derivative's formula, whose terms may cancel
_CARRIED = 8  # how many times the result's own error may come back in its derivative
_CURVATURE = 256  # how much larger than a derivative those of two orders more may be
_JUMP = 2.0**-13  # a value that moves by this part of itself in one step is not continuous
_KINK = 1e-2  # differences that disagree by this part of their size straddle one


@dataclass(frozen=True, eq=False)
class Jvp(Context):
    """The step gives the tangent of its result. With `again`, the tangent of that."""

    primals: Sequence[Input]
    tangents: Sequence[Input]
    again: Sequence[Input] = ()

    name = "forward-mode"
    differentiates = True

    @property
    def directions(self) -> list[Sequence[Input]]:
        return [self.tangents, self.again] if self.again else [self.tangents]

    def source(
        self, step: Step, result: str, lines: list[str], text: Callable[[Any], str]
    ) -> list[str]:
        def tangent(function: str, along: Sequence[Input]) -> str:
            return (
                f"torch.func.jvp({function}, {text(tuple(self.primals))}, {text(tuple(along))})[1]"
            )

        call = tangent("f", self.tangents)
        if self.again:
            call = tangent(f"lambda {', '.join(map(text, self.primals))}: {call}", self.again)
        return [*definition(step, result, lines, text, self.primals), f"{result} = {call}"]

    def plain(self, step: Step, sample: int) -> Step:
        return substituted(step, {x: replace(x, requires_grad=True) for x in self.primals})

    def run(self, program: Program, step: Step) -> Any:
        overlaps = any(program.resolve(x).overlaps_itself() for x in self.primals)
        unspecified_if(overlaps, "a tangent, which is laid out like its primal, in shared cells")
        unspecified_if(set(self.primals) & set(self.tangents), "a tangent that moves too")
        order, held = len(self.directions), list[Any]()
        length = STEP if order == 1 else LONG_STEP

        def exact(point: Point, held: list[Any] = held) -> Any:
            moved = {}
            for x, *along in zip(self.primals, *self.directions):
                move = sum(k * length * each.values for k, each in zip(point, along))
                moved[x] = replace(moved_leaf(x, x.values + move), tracked=False)
            return evaluated(step, Terms(program.terms.device, rounding=False, held=held), moved)

        points = list(product((0, -1, 1), repeat=order))
        reach = prod(max(np.abs(v.values).max(initial=0) for v in vs) for vs in self.directions)

        def tangent(results: list[Tensor]) -> Tensor:
            result, *others = results
            if not result.dtype.is_inexact:
                return new(np.zeros(result.shape), result.dtype)
            values = dict(zip(points, (each.values for each in others)))
            slopes = _slopes(values, length)
            slack = _slack(slopes, result, replace(step, context=None), reach, length)
            for point, unheld in zip(_SIDES, others[len(points) :]):
                slack = unspecified_where(unheld.values != values[point], slack)
            return new(slopes.mean(0), result.dtype, slack)

        results = [evaluated(step, program.terms), *map(exact, points)]
        if held and self.again:  # a branch that is held at a kink decides no second derivative
            results += [exact(point, []) for point in _SIDES]
        return combined(results, tangent)


def _slopes(values: dict[Point, Array], length: float) -> Array:
    """The difference quotient on each side, or for a second derivative in each quadrant."""

    def quotient(signs: Point) -> Any:
        corners = product(*((sign, 0) for sign in signs))
        change = sum((-1) ** corner.count(0) * values[corner] for corner in corners)
        return change / prod(sign * length for sign in signs)

    return np.stack([quotient(point) for point in values if all(point)])


def _slack(slopes: Array, result: Tensor, call: Step, reach: float, length: float) -> Array:
    """`reach` is the product of the directions' sizes, and `length` that of a step along one.

    Where the differences show no derivative, the tangent is open. But at a kink that autograd's
    notes speak of, it lies between the two sides.
    """
    operands = [x for x in Case.of(call).inputs if x.dtype.is_inexact]
    coarsest = max([result.dtype, *(x.dtype for x in operands)], key=lambda each: each.eps)
    if coarsest.eps > dtypes.float32.eps:  # a formula rounds to half precision after each kernel
        return np.full(result.shape, UNSPECIFIED)
    order = len(slopes) // 2
    middle, divisor = slopes.mean(0), length**order
    spread, size = np.abs(slopes - middle).max(0), finite_size(middle)
    value = finite_size(result.values) + 1
    own_error = 0.0 if result.slack is None else result.slack

    def widest(sizes: Array) -> Any:
        """Outside elementwise functions, the terms of one element may be as large as any other."""
        return sizes if call.model.elementwise else sizes.max(initial=0)

    terms = widest(size) + reach * value
    rounding = _ROUNDINGS * coarsest.eps * terms + _CARRIED * reach * own_error
    # The differences have errors of their own: they are truncated, and the float64 model rounds.
    rate = reach + widest(size / value)  # a normalisation of equal values bends within sqrt(eps)
    truncation = _CURVATURE * length**2 * (widest(size) + reach) * rate ** (2 / order)
    products = sum(np.square(finite_size(x.values).clip(max=1e3)).sum() for x in operands)
    cancelled = products / 16 / max(result.numel(), 1)
    added = 1 if call.model.elementwise else max(1, *(x.numel() for x in operands))
    in_double = 2 * len(slopes) * own_error * dtypes.float64.eps / result.dtype.eps
    noise = ((widest(value) * added**0.5 + cancelled) * 2.0**-48 + in_double) / divisor
    is_kink = spread > _KINK * (size + reach) + noise
    is_jump = finite_size(slopes).max(0) * divisor > _JUMP * value
    is_open = ~np.isfinite(middle + result.values) | is_jump | (terms > coarsest.max / 2)
    is_open |= is_kink & (order > 1 or not call.model.kinks)
    return unspecified_where(is_open, spread + rounding + truncation + noise)

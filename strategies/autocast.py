"""Cases under autocast: any operation's call, and programs that use a weight several times."""

from dataclasses import dataclass, replace
from typing import Any

from torchconform.reference.autocast import Autocast, writes
from torchconform.reference.autocast_lists import CPU, CUDA, Policy
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, leaves, step
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.contexts import ContextGenerator, entering
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import retyped, with_backward

LISTED = frozenset({*CPU, *CUDA})
_HALVES = (dtypes.bfloat16, dtypes.float16)
_MIXED = {op for table in (CPU, CUDA) for op, policy in table.items() if policy is Policy.MIXED}


@dataclass(frozen=True)
class UnderAutocast(ContextGenerator):
    def prepare(self, draw: Draw) -> None:
        draw.smooth = self.gradient and draw.sometimes(0.3 if self._op in LISTED else 0.1)
        floats = [each for each in (dtypes.float32, *_HALVES) if each in self.dtypes]
        if self._op in _MIXED:  # their values must be exact in both dtypes
            draw.main_dtype(_HALVES)
        elif floats and (draw.smooth or not draw.sometimes(0.12)):
            draw.main_dtype([floats[0], *floats])
        else:
            draw.main_dtype([x for x in self.dtypes if x.is_inexact or not draw.smooth])

    def call_entered(self, made: Step, draw: Draw) -> Case:
        if not draw.smooth:
            return self.entered(self.perhaps_with_out(made, draw), draw)
        return with_backward(self.entered(Case.of(made), draw).steps[-1], draw)

    def entered(self, plain: Case, draw: Draw) -> Case:
        is_own = draw.dtype in _HALVES and (self._op in _MIXED or not draw.sometimes(0.1))
        lower = draw.dtype if is_own else draw.varied({dtypes.bfloat16: 3, dtypes.float16: 2})
        context = Autocast(lower, not draw.sometimes(0.1), False if draw.sometimes(0.04) else None)
        is_cast = self._op in LISTED and not any(map(writes, plain.steps))
        case = self._in_two_dtypes(plain, lower, draw) if is_cast else plain
        return entering(case, lambda each: None if each.model.op == "backward" else context)

    @property
    def _op(self) -> str:
        return Step(self.spellings[0]).model.op

    def _in_two_dtypes(self, case: Case, lower: DType, draw: Draw) -> Case:
        """As where activations meet weights. Some of its tensors are in `lower`."""
        share = draw.varied({0.0: 4, 0.5: 5, 1.0: 1})
        is_mixed = self._op in _MIXED
        named = [x for each in case.steps for x in each.args if isinstance(x, dict)]
        weights = set(leaves(named, Input))  # of a module, which autocast wants in float32

        def changed(x: Input) -> Input:
            if x.dtype not in (dtypes.float32, *_HALVES) or x.place == "numpy":
                return x
            if not (is_mixed or share):
                return x
            is_lower = x not in weights and draw.sometimes(share)
            if is_mixed:
                x = replace(retyped(x, lower), contents=lower.round(x.cells))
            return retyped(x, lower if is_lower else dtypes.float32)

        return case.with_inputs(changed)


def covers(example: Case, gradient: bool) -> bool:
    """What is not listed must be left alone. That is tried where training can meet it."""
    op = example.steps[-1].model.op
    return op in LISTED or (gradient and op != "backward")


def weight_cache(draw: Draw) -> Case:
    """One weight is used several times, with and without grad, and may be written to between."""
    region = Autocast(draw.varied(_HALVES), cache_enabled=not draw.chance(0.25))
    function = draw.one_of({"F.linear": 3, "torch.mm": 1, "torch.matmul": 1, "F.conv2d": 1})
    size, rest = draw.size(1), (2, 2) * (function == "F.conv2d")
    weight = _operand(draw, (size, size, *rest), dtypes.float32, tracked=0.9)
    input = _operand(draw, (draw.size(1), size, *rest), draw.varied([draw.dtype, region.dtype]))
    bias = [_operand(draw, (size,), dtypes.float32, 0.8)] if function[0] == "F" else []
    other = _HALVES[region.dtype is _HALVES[0]]
    steps: list[Step] = []
    uses: list[Step] = []
    for left in reversed(range(draw.integer(2, 3))):
        nested: Any = draw.one_of({None: 7, False: 1, other: 1})
        operand: Input | Step = input
        if nested is False:
            operand = Step("Tensor.float", (input,), context=region)
        no_grad, context = draw.chance(0.4 if left else 0.1), replace(region, nested=nested)
        steps.append(Step(function, (operand, weight, *bias), no_grad=no_grad, context=context))
        uses += steps[-1:] * (weight.requires_grad and not no_grad)
        if left and draw.chance(0.35):  # inside the region, or between two
            write = step(draw.varied(["Tensor.mul_", "Tensor.add_"]), weight, 2)
            steps.append(replace(write, no_grad=True, context=draw.one_of([region, region, None])))
            uses = []  # the backward pass might need what was overwritten
    if uses:
        shape = (*input.shape[:2], *(1 for _ in rest))
        seeds = [draw.tensor(shape, region.dtype, values=("positive", "eighths")) for _ in uses]
        steps.append(step("torch.autograd.backward", uses, seeds))
    return Case.of(*steps)


def _operand(draw: Draw, shape: Shape, dtype: DType, tracked: float = 0.5) -> Input:
    values = ("positive", "eighths", "uniform")
    return draw.tracking(draw.tensor(shape, dtype, values=values, writable=True), tracked)

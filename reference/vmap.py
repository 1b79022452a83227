"""`torch.func.vmap`: the results of a step on each sample, stacked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from torchconform.reference.core.accuracy import UNSPECIFIED, accumulator
from torchconform.reference.core.case import Case, Constant, Input, Step, leaves
from torchconform.reference.core.context import Context
from torchconform.reference.core.dtypes import Array, bool_, uint8
from torchconform.reference.core.outcomes import may_refuse_if
from torchconform.reference.core.program import Program
from torchconform.reference.core.tensor import Breach, Promise, Tensor, new
from torchconform.reference.core.transform import combined, definition, evaluated, substituted


@dataclass(frozen=True, eq=False)
class Vmap(Context):
    """Its other operands are the same for every sample."""

    batched: Sequence[Input]
    in_dims: Sequence[int]

    name = "vmap"
    stacks = True

    def source(
        self, step: Step, result: str, lines: list[str], text: Callable[[Any], str]
    ) -> list[str]:
        call = f"torch.func.vmap(f, {tuple(self.in_dims)})({', '.join(map(text, self.batched))})"
        return [*definition(step, result, lines, text, self.batched), f"{result} = {call}"]

    def plain(self, step: Step, sample: int) -> Step:
        slices = {x: _selected(x, dim, sample) for x, dim in zip(self.batched, self.in_dims)}
        return substituted(step, slices)

    def run(self, program: Program, step: Step) -> Any:
        may_refuse_if(self._is_beyond_limits(step))
        count = self.batched[0].shape[self.in_dims[0]]
        results = [evaluated(self.plain(step, k), program.terms) for k in range(count)]
        in_half = any(accumulator(x.dtype) is not x.dtype for x in Case.of(step).inputs)
        return combined(results, lambda samples: _stacked(samples, in_half))

    def _is_beyond_limits(self, step: Step) -> bool:
        if step.model.op in ("getitem", "setitem", "index_put"):  # a mask decides a shape
            indices = leaves((step.args[1:2], step.kwargs.get("indices")), Input)
            return any(x in self.batched and x.dtype in (bool_, uint8) for x in indices)
        if step.model.op == "view_as_complex":  # the samples must lie whole numbers apart
            return bool(self.batched[0].strides[self.in_dims[0]] % 2)
        return any("channels_last" in x.name for x in leaves(step.kwargs, Constant))


def _selected(batch: Input, dim: int, index: int) -> Input:
    shape, strides = list(batch.shape), list(batch.strides)
    del shape[dim]
    offset = batch.offset + index * strides.pop(dim) * bool(batch.numel())
    layout: dict[str, Any] = {"shape": tuple(shape), "strides": tuple(strides), "offset": offset}
    return replace(batch, contents=batch.cells, **layout)


def _stacked(samples: list[Tensor], in_half: bool) -> Tensor:
    values, dtype = np.stack([each.values for each in samples]), samples[0].dtype
    slacks = [each.slack for each in samples]
    promise = _for_each(samples) if any(each.promise for each in samples) else None
    if all(slack is None for slack in slacks):
        return new(values, dtype, promise=promise)
    slack = np.stack([np.zeros(values.shape[1:]) if each is None else each for each in slacks])
    if in_half and dtype.is_inexact:  # a batching rule may round between several kernels
        slack = np.where(slack > 0, UNSPECIFIED, 0.0)
    return new(values, dtype, slack, promise=promise)


def _for_each(samples: list[Tensor]) -> Promise:
    def promise(actual: Array) -> Breach | None:
        for k, sample in enumerate(samples):
            if sample.promise and (breach := sample.promise(np.asarray(actual[k]))):
                return Breach(_about(k, breach.message), _about(k, breach.assertion))
        return None

    return promise


def _about(sample: int, text: str) -> str:
    """The text of a breach, with each result that it names narrowed to one sample."""
    return text.replace("{}", f"{{}}[{sample}]").replace("{all}", f"[y[{sample}] for y in {{all}}]")

"""Autocast: a listed operation runs on copies of its tensors, in the dtype that its list names."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from typing import Any, Literal

import numpy as np

from torchconform.reference.autocast_lists import CPU, CUDA, LAYERS, Policy, policy_of
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import ulps, unspecified_where
from torchconform.reference.core.case import Step, leaves, mapped
from torchconform.reference.core.context import Context
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import held, may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.program import Program
from torchconform.reference.core.promotion import promote_types
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.shapes import Shape, dense_strides, same_strides
from torchconform.reference.core.tensor import Tensor, new

_signature = cache(inspect.signature)


@dataclass(frozen=True, eq=False)
class Autocast(Context):
    """Steps in a row with the same `dtype` and `cache_enabled` share one region, and its cache.

    The cache only saves work, so the model has none.
    """

    dtype: DType
    cache_enabled: bool = True
    #: The dtype of a region inside that one, around this step alone, or False if it is disabled.
    nested: DType | Literal[False] | None = None

    name = "autocast"

    @property
    def lower(self) -> DType | None:
        """The dtype that is in force for the step."""
        return self.dtype if self.nested is None else self.nested or None

    @property
    def region(self) -> str:
        cache = "" if self.cache_enabled else ", cache_enabled=False"
        return f"torch.autocast(device.type, dtype={self.dtype}{cache})"

    def source(
        self, step: Step, result: str, lines: list[str], text: Callable[[Any], str]
    ) -> list[str]:
        if self.nested is None:
            return lines
        option = f"dtype={self.nested}" if self.nested else "enabled=False"
        return [f"with torch.autocast(device.type, {option}):", *(f"    {x}" for x in lines)]

    def run(self, program: Program, step: Step) -> Any:
        args, kwargs = program.arguments(step)
        policy, model = self.policy(step, args, kwargs), step.model
        require(policy is not Policy.REFUSED, self.name)
        terms().is_autocast = True
        if policy is None:
            return program.apply(step, args, kwargs)

        def function(*args: Any, **kwargs: Any) -> Any:
            copies = self._copies(step, policy, (args, kwargs))
            args, kwargs = mapped((args, kwargs), lambda x: _either(x, copies))
            result = model.function(*args, **kwargs)
            for tensor, copy in copies.items():
                _pass_on_gradient_slack(copy, tensor)
            return mapped(result, self._in_either_dtype) if policy is Policy.MIXED else result

        return program.apply(replace(step, own=replace(model, function=function)), args, kwargs)

    def operands(self, step: Step, arguments: Any) -> Any:
        policy = self.policy(step, *arguments)
        copies = self._copies(step, policy, arguments) if policy else {}
        return mapped(arguments, lambda x: _either(x, copies))

    def policy(self, step: Step, args: Any, kwargs: dict[str, Any]) -> Policy | None:
        """None for a call that runs as it would outside."""
        if not (self.lower and (step.model.op in CPU or step.model.op in CUDA)):
            return None
        if writes(step) or any(leaves((args, kwargs), DType)):
            return None
        given = {name: value for name, value in kwargs.items() if name != "inplace"}
        bound = _signature(step.model.function).bind(*args, **given)
        bound.apply_defaults()
        return policy_of(step, bound.arguments, terms().device)

    def _copies(self, step: Step, policy: Policy, arguments: Any) -> dict[Tensor, Tensor]:
        tensors = [x for x in leaves(arguments, Tensor) if is_eligible(x)]
        if not (tensors and self.lower):
            return {}
        widest = reduce(promote_types, (x.dtype for x in tensors))
        dtype = {Policy.FLOAT32: dtypes.float32, Policy.WIDEST: widest}.get(policy, self.lower)
        terms().cast_to.add(dtype)
        copies = {x: _cast(x, dtype, step.no_grad) for x in tensors if x.dtype is not dtype}
        if step.model.op == "view_as_complex":
            unspecified_if(not all(x.strides_promised for x in copies.values()), "a copy's strides")
        if policy is Policy.MIXED and terms().rounding:
            is_layer = step.model.op in LAYERS.split()
            may_refuse_if(not is_layer and len({x.dtype for x in tensors}) > 1)
            same = (np.array_equal(x.values, y.values, equal_nan=True) for x, y in copies.items())
            unspecified_if(not all(same), "which uses of an operand are rounded")
        return copies

    def _in_either_dtype(self, result: Any) -> Any:
        """As good as in the region's dtype, which float32 may stand in for."""
        if not (isinstance(result, Tensor) and result.dtype is self.lower and terms().rounding):
            return result
        values, dtype = result.values, result.dtype
        slack = ulps(values, dtype, 1) + (0.0 if result.slack is None else result.slack)
        slack = unspecified_where(~(np.abs(values) + slack <= dtype.max), slack)
        made = new(values, dtype, slack, promise=result.promise)
        return replace(made, sharing_promised=False, other_dtype=dtypes.float32)


def writes(step: Step) -> bool:
    return is_in_place(step.function) or "out" in step.kwargs or bool(step.kwargs.get("inplace"))


def is_eligible(tensor: Tensor) -> bool:
    is_float = tensor.dtype.is_floating_point and tensor.dtype is not dtypes.float64
    return is_float and tensor.place == "device"


def _either(value: Any, copies: dict[Tensor, Tensor]) -> Any:
    return copies.get(value, value) if isinstance(value, Tensor) else value


def _pass_on_gradient_slack(copy: Tensor, tensor: Tensor) -> None:
    """A tensor may be broadcast before it is cast. Its terms then cancel in its own dtype."""
    factor = max(tensor.dtype.eps / copy.dtype.eps, 1)
    for slack in copy.gradient_slack:
        tensor.gradient_slack += (partial(_scaled, slack, factor),)


def _scaled(slack: Callable[[Array], Array], factor: float, sizes: Array) -> Array:
    return factor * slack(sizes)


def _cast(tensor: Tensor, dtype: DType, no_grad: bool) -> Tensor:
    """A derivative is taken where the rounded values lie, and passes the rounding unchanged."""
    values = dtype.round(tensor.values)
    if not terms().rounding:
        values = tensor.values + held(np.nan_to_num(values - tensor.values, posinf=np.inf))
    strides = _copied_strides(tensor)
    is_dense = same_strides(tensor.shape, tensor.strides, strides)
    copy = new(values, dtype, strides=tensor.strides if is_dense else strides)
    copy.strides_promised = is_dense and tensor.strides_promised
    copy.tracked = copy.computed = tensor.requires_grad and not no_grad
    return copy


def _copied_strides(tensor: Tensor) -> Shape:
    """Known divergences go by these. The dims keep their order, and expanded ones their place."""
    stored = [dim for dim, stride in enumerate(tensor.strides) if stride]
    outermost = sorted(stored, key=lambda dim: (-tensor.strides[dim], -tensor.shape[dim]))
    moved = dict(zip(stored, outermost))
    return dense_strides(tensor.shape, [moved.get(dim, dim) for dim in range(tensor.ndim)])

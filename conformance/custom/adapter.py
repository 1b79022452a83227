"""A user's NumPy function as a model: ndarrays for tensors, and its accuracy as slack."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from torchconform.base.errors import UserError
from torchconform.custom.declaration import Condition, Declaration, Sum
from torchconform.custom.tracebacks import described, raised_at
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    rounds,
    sum_error,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import normwise
from torchconform.reference.core.outcomes import require, terms, unspecified_if
from torchconform.reference.core.shapes import wrap_dim
from torchconform.reference.core.tensor import Tensor, new

T = TypeVar("T")


@dataclass(frozen=True)
class Adapter:
    declared: Declaration

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor | tuple[Tensor, ...]:
        declared, arguments = self.declared, self.declared.arguments
        bound = arguments.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        for name in arguments.dims:
            if isinstance(given[name], int):
                given[name] = wrap_dim(given[name], given[arguments.first].ndim)
        for reason, condition in declared.rejects.items():
            require(not self._holds(condition, given), f"rejects-{reason}")
        if declared.unspecified:
            unspecified_if(self._holds(declared.unspecified, given), "the declaration says so")
        result = self._guarded(declared.model, given, lambda result: result)
        usual = (given[name] for name, layout in arguments.tensors.items() if not layout.dtype)
        main = next((x for x in usual if isinstance(x, Tensor)), given[arguments.first]).dtype
        if isinstance(result, tuple) and result:
            return tuple(self._tensor(each, main) for each in result)
        return self._tensor(result, main)

    def _holds(self, condition: Condition, given: dict[str, Any]) -> bool:
        wanted = {name: given[name] for name in inspect.signature(condition).parameters}
        return self._guarded(condition, wanted, lambda answer: bool(np.any(answer)))

    def _guarded(
        self, function: Callable[..., Any], given: dict[str, Any], read: Callable[[Any], T]
    ) -> T:
        arrays = {k: x.values.copy() if isinstance(x, Tensor) else x for k, x in given.items()}
        try:
            with warnings.catch_warnings(action="ignore"):  # as of the mean of nothing
                return read(function(**arrays))
        except (Exception, SystemExit) as error:
            where = raised_at(error, self.declared.file) or self.declared.place
            shown = ", ".join(f"{name}={_outline(value)}" for name, value in given.items())
            raise UserError(
                f"{where}: the model of {self.declared.name}, given {shown}, "
                f"raised {described(error)}"
            ) from None

    def _tensor(self, result: Any, main: DType) -> Tensor:
        values = result.values if isinstance(result, Sum) else result
        numeric = isinstance(values, np.ndarray | np.generic | int | float | complex)
        if not numeric or (array := np.asarray(values)).dtype.kind not in "biufc":
            what = f"an array of {array.dtype}" if numeric else type(values).__name__
            raise UserError(
                f"{self.declared.place}: the model of {self.declared.name} returned {what}, "
                "not an array of numbers or a tuple of those"
            )
        dtype = _result_dtype(array.dtype.kind, main)
        dtype = self.declared.returns.get(dtype, dtype)
        slack = self._slack(result, array, dtype) if rounds(dtype) else None
        if np.ma.is_masked(values):
            unspecified_if(not terms().rounding, "a derivative of what is left open")
            exact = array if slack is not None else dtype.round(array)
            mask = np.ma.getmaskarray(values)
            return new(exact, dtype, unspecified_where(mask, 0.0 if slack is None else slack))
        return new(array, dtype, slack)

    def _slack(self, result: Any, array: Array, dtype: DType) -> Array | None:
        count, floor = self.declared.ulps, self.declared.floor
        if isinstance(result, Sum):
            each = result.terms.size // max(array.size, 1)
            slack = sum_error(result.magnitude, each, accumulator(dtype), result.terms)
            if not count:
                return slack
            sizes = result.magnitude + each * max(dtype.tiny, floor)
            return unspecified_where(sizes > dtype.max, slack + count * dtype.eps * sizes)
        if not count:
            return None
        slack = normwise(array, dtype, count) if dtype.is_complex else ulps(array, dtype, count)
        return np.asarray(np.maximum(slack, ulps(floor, dtype, count)))


def _result_dtype(kind: str, main: DType) -> DType:
    """A model computes wide, so only the kind of its result tells anything."""
    if kind == "b":
        return dtypes.bool_
    if kind in "iu":
        return main if main.is_integer else dtypes.int64
    if kind == "f":
        return main.real if main.is_inexact else dtypes.float32
    return dtypes.complex128 if main.real is dtypes.float64 else dtypes.complex64


def _outline(value: Any) -> str:
    return f"{value.dtype.name}{list(value.shape)}" if isinstance(value, Tensor) else repr(value)

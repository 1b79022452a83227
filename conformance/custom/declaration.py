"""`declare` and `summed`: how users describe an operation of their own."""

import inspect
import keyword
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from torchconform.custom.arguments import Arguments
from torchconform.custom.tracebacks import place
from torchconform.reference.core.accuracy import finite_size
from torchconform.reference.core.dtypes import ALL, Array, DType, dtype_named

Function = TypeVar("Function", bound=Callable[..., Any])
Condition = Callable[..., object]

#: Names that a case's source has other uses for.
_TAKEN = re.compile(r"F|np|Tensor|attribute|builtins|operator|device|inf|nan|[xy]\d+")


@dataclass(frozen=True, eq=False)
class Declaration:
    model: Callable[..., Any]
    function: str
    module: str | None
    arguments: Arguments
    dtypes: tuple[DType, ...]
    returns: dict[DType, DType]
    ulps: float
    floor: float
    rejects: dict[str, Condition]
    unspecified: Condition | None
    gradient: bool

    @property
    def name(self) -> str:
        return self.model.__name__

    @property
    def file(self) -> str:
        return inspect.unwrap(self.model).__code__.co_filename

    @property
    def place(self) -> str:
        return place(self.file, inspect.unwrap(self.model).__code__.co_firstlineno)


#: All that were made in this process. A registry takes only those that its own modules made.
DECLARATIONS: list[Declaration] = []


def declare(
    function: str,
    *,
    module: str | None = None,
    arguments: Mapping[str, object] | None = None,
    dtypes: Iterable[str] = ("float32", "float64", "float16", "bfloat16"),
    returns: str | Mapping[str, str] | None = None,
    ulps: float = 0,
    floor: float = 0,
    rejects: Mapping[str, Condition] | None = None,
    unspecified: Condition | None = None,
    gradient: bool = False,
) -> Callable[[Function], Function]:
    """Make a NumPy function the model of `function`, the qualified name of a torch-side callable.

    `torchconform run --declare FILE` then checks it. docs/api.md describes each option.
    """
    imported = _module_of(function, module)
    names = dtypes.split() if isinstance(dtypes, str) else dtypes
    tried = tuple(dict.fromkeys(dtype_named(name, "dtypes") for name in names))
    if not any(dtype.is_inexact or not gradient for dtype in tried):
        raise ValueError(f"dtypes={dtypes!r} has no {'inexact ' * bool(gradient)}dtype")
    for name, number in {"ulps": ulps, "floor": floor}.items():
        if not isinstance(number, int | float) or not 0 <= number < math.inf:
            raise ValueError(f"{name}={number!r} is not a finite number from 0 up")
    for name, given in {"arguments": arguments, "rejects": rejects}.items():
        if not isinstance(given, Mapping | None):
            raise ValueError(f"{name}={given!r} is not a dict")
    changed = returns if isinstance(returns, Mapping | None) else dict.fromkeys(ALL, returns)
    results = {
        dtype_named(usual, "returns"): dtype_named(actual, "returns")
        for usual, actual in (changed or {}).items()
    }

    def register(model: Function) -> Function:
        if not inspect.isfunction(inspect.unwrap(model)) or not model.__name__.isidentifier():
            raise ValueError(f"the model of {function} must be written with def, unlike {model!r}")
        described = Arguments.of(inspect.signature(model), arguments or {})
        refusals = dict(rejects or {})
        for reason, condition in refusals.items():
            if reason == "bad-dim" or not re.fullmatch(r"[a-z0-9]+([-_][a-z0-9]+)*", str(reason)):
                raise ValueError(f"rejects has {reason!r}: name it like 'empty-dim', not 'bad-dim'")
            _check_condition(condition, f"rejects[{reason!r}]", described)
        if unspecified is not None:
            _check_condition(unspecified, "unspecified", described)
        DECLARATIONS.append(
            Declaration(
                model,
                function,
                imported,
                described,
                tried,
                results,
                ulps,
                floor,
                refusals,
                unspecified,
                bool(gradient),
            )
        )
        return model

    return register


@dataclass(frozen=True)
class Sum:
    values: Array
    terms: Array
    magnitude: Array  # of each value's terms


def summed(
    terms: ArrayLike, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
) -> object:
    """`np.sum`, for a model to return as it is: the terms may be added in any order."""
    array = np.asarray(terms)
    values, magnitude = (np.sum(x, axis, keepdims=keepdims) for x in (array, finite_size(array)))
    return Sum(np.asarray(values), array, np.asarray(magnitude))


def _module_of(function: str, module: str | None) -> str | None:
    """What must be imported, besides torch, before the function can be called."""
    if not _is_dotted(function) or "." not in function:
        raise ValueError(f"declare needs a name such as 'my_library.softsign', not {function!r}")
    owner = function.rpartition(".")[0]
    root = owner.partition(".")[0]
    if _TAKEN.fullmatch(root):
        raise ValueError(f"{function!r} cannot start with {root!r}; give the module's full name")
    if module is None:
        if function.startswith("torch.ops.") and not function.startswith("torch.ops.aten."):
            raise ValueError(f"{function} needs module=, the module that registers it")
        return None if root == "torch" else owner
    if not _is_dotted(module) or root not in ("torch", module.partition(".")[0]):
        raise ValueError(f"module={module!r} is not the name of a module that has {function}")
    return module


def _is_dotted(name: object) -> bool:
    parts = name.split(".") if isinstance(name, str) else [""]
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)


def _check_condition(condition: Condition, argument: str, arguments: Arguments) -> None:
    if not callable(condition):
        raise ValueError(f"{argument} is {condition!r}, not a function of the model's arguments")
    for name in inspect.signature(condition).parameters:
        if name not in arguments.signature.parameters:
            raise ValueError(f"{argument} takes {name}, which the model does not")

"""The arguments of a user's operation, as its model's signature and `declare` describe them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter, Signature
from typing import Any

from torchconform.reference.core.case import leaves
from torchconform.reference.core.dtypes import DType, dtype_named

_TENSOR = re.compile(r"(?:(\w+)\s*(?:<\s*(\w+)\s*)?:)?\s*(\.\.\.|\*)?([\w\s]*)", re.ASCII)
_DIM = re.compile(r"dim\d?|axis")
_SCALARS: dict[str, Sequence[Any]] = {
    "bool": (False, True),
    "int": (1, 2, 0, 3, -1),
    "float": (0.5, 1.0, 2.0, 0.0, -1.5, 0.1),
}
_PLAIN = (bool, int, float, complex, str, type(None))


class Dim:
    """A dim of the first tensor."""


@dataclass(frozen=True)
class Layout:
    """A tensor, as "int64<n: ... k" describes it."""

    dtype: DType | None = None
    below: str | None = None  # the size that its values are indices into
    leading: str | None = "..."
    sizes: tuple[str, ...] = ()


Kind = Dim | Layout | Sequence[Any]


@dataclass(frozen=True)
class Arguments:
    signature: Signature
    kinds: dict[str, Kind]  # of the parameters that are ever passed

    @staticmethod
    def of(signature: Signature, described: Mapping[str, object]) -> "Arguments":
        if unknown := [name for name in described if name not in signature.parameters]:
            raise ValueError(f"arguments has {unknown[0]!r}, which the model does not take")
        kinds = {name: _kind(p, described.get(name)) for name, p in signature.parameters.items()}
        made = Arguments(signature, {name: k for name, k in kinds.items() if k is not None})
        if not made.tensors or made.is_optional(made.first):
            raise ValueError("the model must take a tensor: a parameter without a default")
        sizes = {size for layout in made.tensors.values() for size in layout.sizes}
        for name, layout in made.tensors.items():
            if layout.below and layout.below not in sizes and not layout.below.isdecimal():
                raise ValueError(f"{name} is below {layout.below!r}, which no tensor has as a size")
        if made.dims and not (made.tensors[made.first].leading or made.tensors[made.first].sizes):
            raise ValueError(f"{made.dims[0]} is a dim of {made.first}, which has none")
        return made

    @property
    def tensors(self) -> dict[str, Layout]:
        return {name: kind for name, kind in self.kinds.items() if isinstance(kind, Layout)}

    @property
    def first(self) -> str:
        return next(iter(self.tensors))

    @property
    def dims(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if isinstance(kind, Dim)]

    def is_optional(self, name: str) -> bool:
        return self.signature.parameters[name].default is not Parameter.empty


def _kind(parameter: Parameter, described: object) -> Kind | None:
    """None for one that keeps its default."""
    name, optional = parameter.name, parameter.default is not Parameter.empty
    if parameter.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
        raise ValueError(f"the model's parameter {name} is {parameter.kind.description}")
    if name in ("out", "inplace"):
        raise ValueError(f"the model cannot take {name}: it returns its result")
    if isinstance(described, str):
        return _layout(name, described)
    if isinstance(described, list | tuple | range) and described:
        if isinstance(described, range) or all(map(_is_plain, described)):
            return described
    elif described is None:
        if _DIM.fullmatch(name):
            return Dim()
        annotation = getattr(parameter.annotation, "__name__", str(parameter.annotation))
        scalars = _SCALARS.get(annotation) or _SCALARS.get(type(parameter.default).__name__)
        return scalars or (None if optional else Layout())
    raise ValueError(
        f"arguments has {name}={described!r}: give a shape such as '... n', "
        "or a list of numbers, strings or tuples of those"
    )


def _is_plain(value: object) -> bool:
    return type(value) is not dict and all(type(x) in _PLAIN for x in leaves(value, object))


def _layout(name: str, text: str) -> Layout:
    if not (match := _TENSOR.fullmatch(text.strip())):
        raise ValueError(f"arguments has {name}={text!r}, which is no shape such as 'bool: ... n'")
    named, below, leading, sizes = match.groups()
    dtype = dtype_named(named, f"the shape of {name}") if named else None
    if below and not (dtype and dtype.is_integer and below.strip("0")):
        raise ValueError(f"arguments has {name}={text!r}: indices are integers below a size")
    return Layout(dtype, below, leading, tuple(sizes.split()))

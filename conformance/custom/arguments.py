"""The arguments of a user's operation: read from its model's signature, and drawn."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from inspect import Parameter, Signature
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call, leaves
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.draw import Draw

_TENSOR = re.compile(r"(?:(\w+)\s*(?:<\s*(\w+)\s*)?:)?\s*(\.\.\.|\*)?([\w\s]*)", re.ASCII)
_DIM = re.compile(r"dim\d?|axis")
_SCALARS: dict[str, Sequence[Any]] = {
    "bool": (False, True),
    "int": (1, 2, 0, 3, -1),
    "float": (0.5, 1.0, 2.0, 0.0, -1.5, 0.1),
}
_PLAIN = (bool, int, float, complex, str, type(None))


def dtype_named(name: object, argument: str) -> DType:
    if (dtype := dtypes.BY_NAME.get(str(name).removeprefix("torch."))) is None:
        raise ValueError(f"{argument} has {name!r}, which is none of {', '.join(dtypes.BY_NAME)}")
    return dtype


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

    def strategy(self, draw: Draw) -> Step:
        shapes = _Shapes(draw, list(self.tensors.values()), has_dim=bool(self.dims))
        drawn: dict[str, Any] = {name: shapes.tensor(each) for name, each in self.tensors.items()}
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for name, kind in self.kinds.items():
            if isinstance(kind, Dim):
                drawn[name] = draw.dim(drawn[self.first].ndim)
            elif not isinstance(kind, Layout):
                drawn[name] = draw.one_of(kind)
            if self.is_optional(name):
                kwargs |= draw.optional(**{name: drawn[name]})
            elif self.signature.parameters[name].kind is Parameter.KEYWORD_ONLY:
                kwargs[name] = drawn[name]
            else:
                args.append(drawn[name])
        return call(*args, **kwargs)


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


@dataclass
class _Shapes:
    """The sizes that the tensors of one call share."""

    draw: Draw
    layouts: list[Layout]
    has_dim: bool
    sizes: dict[str, int] = field(default_factory=dict)
    leading: Shape = ()

    def __post_init__(self) -> None:
        named = (size for each in self.layouts for size in each.sizes if not size.isdecimal())
        names = list(dict.fromkeys(named))
        shape: Shape = ()
        for start in range(0, len(names), 5):
            rank = len(names[start : start + 5])
            # Two named sizes may be those of a product, so neither may be huge.
            shape += self.draw.shape(rank, rank, large=len(names) == 1)
        indexed = {each.below for each in self.layouts}
        self.sizes = {name: max(size, int(name in indexed)) for name, size in zip(names, shape)}
        if any(each.leading for each in self.layouts):
            self.leading = self.draw.shape(self._least_rank(), 2 if names else 5, large=not names)

    def tensor(self, layout: Layout) -> Input:
        shape = (*self._leading(layout), *map(self._size, layout.sizes))
        if layout.below and layout.dtype:
            high = min(self._size(layout.below), int(layout.dtype.max))
            return self.draw.indices(shape, 0, high, layout.dtype)
        if layout.dtype is dtypes.bool_:
            return self.draw.mask(shape)
        return self.draw.tensor(shape, layout.dtype)

    def _least_rank(self) -> int:
        """NumPy has no axis in a 0-dim array."""
        return int(self.has_dim and not self.layouts[0].sizes)

    def _size(self, size: str) -> int:
        return int(size) if size.isdecimal() else self.sizes[size]

    def _leading(self, layout: Layout) -> Shape:
        if layout.leading != "*":
            return self.leading if layout.leading else ()
        dropped = self.draw.integer(0, len(self.leading) - self._least_rank())
        return tuple(1 if self.draw.chance(0.3) else size for size in self.leading[dropped:])

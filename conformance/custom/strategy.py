"""Draws a call of a user's operation from the description of its arguments."""

from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

from torchconform.custom.arguments import Arguments, Dim, Layout
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.draw import Draw


def draw_call(arguments: Arguments, draw: Draw) -> Step:
    shapes = _Shapes(draw, list(arguments.tensors.values()), has_dim=bool(arguments.dims))
    drawn: dict[str, Any] = {name: shapes.tensor(each) for name, each in arguments.tensors.items()}
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for name, kind in arguments.kinds.items():
        if isinstance(kind, Dim):
            drawn[name] = draw.dim(drawn[arguments.first].ndim)
        elif not isinstance(kind, Layout):
            drawn[name] = draw.one_of(kind)
        if arguments.is_optional(name):
            kwargs |= draw.optional(**{name: drawn[name]})
        elif arguments.signature.parameters[name].kind is Parameter.KEYWORD_ONLY:
            kwargs[name] = drawn[name]
        else:
            args.append(drawn[name])
    return call(*args, **kwargs)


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

"""A case is plain data: input tensors, and a short program of calls on them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core.context import Context
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.semantics import Model, Script, built_in_models
from torchconform.reference.core.shapes import Shape, dense_strides
from torchconform.reference.core.tensor import Storage, Tensor

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Input:
    """A tensor to start from. The same object used twice in a case is the same tensor."""

    dtype: DType
    shape: Shape
    strides: Shape
    offset: int
    size: int  # of the storage
    contents: Fill | Array  # of the storage
    conj: bool = False
    neg: bool = False
    requires_grad: bool = False
    place: str = "device"  # as in Tensor

    @staticmethod
    def of(values: ArrayLike, dtype: DType) -> "Input":
        """A contiguous tensor with these very values."""
        array = dtype.round(values)
        return Input(dtype, array.shape, dense_strides(array.shape), 0, array.size, array.flatten())

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def numel(self) -> int:
        return prod(self.shape)

    @cached_property
    def cells(self) -> Array:
        if isinstance(self.contents, Fill):
            return self.contents.cells(self.size, self.dtype)
        return self.contents

    @cached_property
    def data(self) -> bytes:
        """The storage, as torch holds it."""
        return self.cells.astype(self.dtype.numpy, copy=False).tobytes()

    @cached_property
    def values(self) -> Array:
        """Never write to it."""
        return self.tensor().values

    def tensor(self) -> Tensor:
        layout = (self.shape, self.strides, self.offset, self.conj, self.neg, self.place)
        storage = Storage(self.cells.copy())
        return Tensor(
            storage, self.dtype, *layout, tracked=self.requires_grad, strides_promised=True
        )


@dataclass(frozen=True)
class Constant:
    """A named value, such as `torch.channels_last`."""

    name: str


#: Stands for the device under test. The model gets it as it is.
DEVICE = Constant("device")
#: Stands for any object of this class, which is what a `grad_fn` holds.
GRAPH_NODE = Constant("torch.autograd.graph.Node")


@dataclass(frozen=True, eq=False)
class Step:
    """One step. Its arguments may hold inputs, earlier calls and items of those."""

    #: "torch.cat", "F.pad", "Tensor.view", "operator.add", "attribute.shape" or "builtins.float"
    function: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    no_grad: bool = False
    own: Model | None = None  # if it calls a user's own operation
    context: Context | None = None

    @cached_property
    def model(self) -> Model:
        return self.own or built_in_models()[self.function]

    @property
    def script(self) -> Script | None:
        model = self.own or built_in_models().get(self.function)
        return model.script if model else None

    def changed(self, change: Callable[[Any], Any]) -> "Step":
        """The step with every leaf of its arguments changed, and of its context's."""
        args, kwargs = mapped((self.args, self.kwargs), change)
        context = self.context and type(self.context)(*mapped(self.context.arguments, change))
        return replace(self, args=args, kwargs=kwargs, context=context)

    def item(self, index: int) -> "Item":
        return Item(self, index)


@dataclass(frozen=True)
class Item:
    """One tensor of a call that returns several."""

    call: Step
    index: int


def call(*args: Any, **kwargs: Any) -> Step:
    """A call of the operation being generated, in any of its spellings."""
    return Step("", args, kwargs)


def step(function: str, /, *args: Any, **kwargs: Any) -> Step:
    """A call in this very spelling."""
    return Step(function, args, kwargs)


@dataclass(frozen=True, eq=False)
class Case:
    inputs: tuple[Input, ...]  # named x0, x1, ...
    steps: tuple[Step, ...]  # their results are named y0, y1, ...

    @staticmethod
    def of(*calls: Step) -> "Case":
        """These calls in order, each after the calls that its arguments come from."""
        inputs: dict[Input, None] = {}
        steps: dict[Step, None] = {}
        _collect(calls, inputs, steps)
        return Case(tuple(inputs), tuple(steps))

    @cached_property
    def names(self) -> dict[Input | Step, str]:
        names: dict[Input | Step, str] = {x: f"x{k}" for k, x in enumerate(self.inputs)}
        return names | {y: f"y{k}" for k, y in enumerate(self.steps)}

    @property
    def context(self) -> str:
        """The name of the context that some of its steps run in, if any do."""
        return next((step.context.name for step in self.steps if step.context), "")

    def with_inputs(self, change: Callable[[Input], Input]) -> "Case":
        return self.with_leaves(lambda value: change(value) if type(value) is Input else value)

    def with_leaves(self, change: Callable[[Any], Any]) -> "Case":
        """The same program with each input, and each plain value among its arguments, changed."""
        return self._rebuilt(change, {})

    def with_model(self, step: Step, model: Model) -> "Case":
        """The same program, in which one step means something else."""
        return self._rebuilt(lambda value: value, {step: model})

    def _rebuilt(self, change: Callable[[Any], Any], models: dict[Step, Model]) -> "Case":
        changed: dict[Any, Any] = {x: change(x) for x in self.inputs}

        def renewed(value: Any) -> Any:
            if isinstance(value, Item):
                return Item(changed[value.call], value.index)
            return changed[value] if isinstance(value, Input | Step) else change(value)

        for old in self.steps:
            changed[old] = old.changed(renewed)
            if old in models:
                changed[old] = replace(changed[old], own=models[old])
        return Case(tuple(map(changed.__getitem__, self.inputs)), tuple(map(renewed, self.steps)))


_NESTED = (tuple, list, dict)


def _collect(values: Iterable[Any], inputs: dict[Input, None], steps: dict[Step, None]) -> None:
    for value in values:
        kind = type(value)
        if kind is Input:
            inputs[value] = None
        elif kind is Item:
            _collect([value.call], inputs, steps)
        elif kind is Step and value not in steps:
            _collect((*value.args, *value.kwargs.values()), inputs, steps)
            if value.context:
                _collect(value.context.arguments, inputs, steps)
            steps[value] = None
        elif kind in _NESTED:
            _collect(value.values() if kind is dict else value, inputs, steps)


def leaves(value: Any, kind: type[T]) -> Iterator[T]:
    """Everything of one type in nested tuples, lists and dicts."""
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, _NESTED):
        value = (value,)
    for item in value:
        if isinstance(item, _NESTED):
            yield from leaves(item, kind)
        elif isinstance(item, kind):
            yield item


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Nested tuples, lists and dicts with every leaf changed."""
    if not isinstance(value, _NESTED):
        return change(value)
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()} if value else {}
    return type(value)([mapped(x, change) if isinstance(x, _NESTED) else change(x) for x in value])


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python number that torch takes it for."""
    return value.item() if isinstance(value, np.generic) else value

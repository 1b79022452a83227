"""Runs a case's steps on the model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from torchconform.reference.core.case import (
    DEVICE,
    Case,
    Constant,
    Input,
    Item,
    Step,
    leaves,
    mapped,
    plain,
)
from torchconform.reference.core.destination import check_overlap, deliver
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import (
    Terms,
    may_refuse_if,
    require,
    under,
    unspecified_if,
)
from torchconform.reference.core.semantics import Model, is_in_place
from torchconform.reference.core.tensor import Tensor


@dataclass(frozen=True, eq=False)
class Node:
    """A step that autograd recorded."""

    call: Step
    sources: tuple[Tensor, ...]
    results: tuple[Tensor, ...]
    versions: dict[Tensor, int]  # of its sources and results, just after it
    tracked: tuple[bool, ...]  # whether each source required grad, just before it


@dataclass
class Program:
    """The model's state part of the way through a case."""

    terms: Terms = field(default_factory=Terms)
    values: dict[Input | Step, Any] = field(default_factory=dict)
    graph: list[Node] = field(default_factory=list)
    #: What each backward pass started from: an output's values then and the gradient given, flat.
    seeds: list[tuple[Array, Array]] = field(default_factory=list)
    freed: list[Node] = field(default_factory=list)  # by a backward pass

    def resolve(self, value: Any) -> Any:
        """The model's value for an argument."""
        kind = type(value)
        if kind is Input and value not in self.values:
            tensor = self.values[value] = value.tensor()
            if tensor.place == self.terms.device:
                tensor.place = "device"
        if kind is Item:
            return self.values[value.call][value.index]
        return self.values[value] if kind is Input or kind is Step else plain(value)

    def run(self, call: Step) -> Any:
        """Take one step. Raises Refused or Unspecified; `terms` says if torch may refuse."""
        self.terms.refusal_allowed = False
        with under(self.terms), np.errstate(all="ignore"):
            if call.context:
                result = call.context.run(self, call)
            else:
                result = self.apply(call, *self.arguments(call))
        self.values[call] = result
        return result

    def arguments(self, call: Step) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The model's values for a step's `args` and `kwargs`."""
        keeps_scalars = call.model.numpy_scalars
        args, kwargs = mapped(
            (call.args, call.kwargs),
            lambda x: x if keeps_scalars and isinstance(x, np.generic) else self.resolve(x),
        )
        return args, kwargs

    def tensors(self, case: Case) -> Iterator[tuple[str, Tensor]]:
        """Every live tensor, by its name in the source."""
        for key, name in case.names.items():
            value = self.resolve(key) if isinstance(key, Input) else self.values.get(key)
            if isinstance(value, Tensor):
                yield name, value
            elif isinstance(value, tuple | list):
                yield from ((f"{name}[{k}]", t) for k, t in enumerate(value) if type(t) is Tensor)

    def apply(self, call: Step, args: Any, kwargs: dict[str, Any]) -> Any:
        """The model of the call outside any context, on these arguments."""
        model = call.model
        if model.op == "backward":  # the one operation that reads the graph
            return model.function(self, *args, **kwargs)
        out = kwargs.pop("out", None)
        in_place = is_in_place(call.function) or kwargs.pop("inplace", False)
        sources = [args[0]] if model.template else list(leaves((args, kwargs), Tensor))
        needs_grad = model.differentiable and any(t.requires_grad for t in sources)
        recording = needs_grad and not call.no_grad
        may_refuse_if(any(t.has_lost_its_history for t in sources))
        if in_place and model.writes:
            _check_write(args[0], sources, model, recording)
        result = model.function(*args, **kwargs)
        if self.terms.device != "cpu" and _stays_on_host(model, (args, kwargs)):
            for tensor in leaves(result, Tensor):
                tensor.place = tensor.place.replace("device", "cpu")
        if out is not None:
            result = _deliver_out(result, out, sources, model, recording)
        elif in_place and not model.mutates:
            result = deliver(result, args[0], "in-place", model.elementwise)
        made = [t for t in leaves(result, Tensor) if in_place or t not in sources]
        for view in (t for t in made if t.base is not None and not in_place):
            unspecified_if(needs_grad and call.no_grad, "a view that is made under no_grad")
            inherited = any(t.restricted for t in sources if t.storage is view.storage)
            view.restricted = inherited or call.no_grad or isinstance(result, tuple)
        if recording and out is None:
            self._record(call, sources, [t for t in made if t.dtype.is_inexact], in_place)
        return result

    def _record(self, call: Step, sources: list[Tensor], made: list[Tensor], wrote: bool) -> None:
        tracked = tuple(t.requires_grad for t in sources)
        if not wrote:  # a view depends on the tensor that it shows, and on no other
            shown = [t.storage for t in sources if t.requires_grad]
            made = [t for t in made if t.base is None or t.storage in shown]
        bases = [t.base for t in made if wrote and t.base is not None]
        for tensor in (*made, *bases):
            tensor.tracked = tensor.computed = True
        versions = {t: t.version.count for t in (*sources, *made)}
        self.graph.append(Node(call, tuple(sources), (*made, *bases), versions, tracked))


def _stays_on_host(model: Model, arguments: Any) -> bool:
    """A model's result is on the device unless it says otherwise, or nothing of the call is."""
    places = {tensor.place for tensor in leaves(arguments, Tensor)}
    return places == {"cpu"} and model.op != "cuda" and DEVICE not in leaves(arguments, Constant)


def _check_write(target: Tensor, sources: list[Tensor], model: Model, recording: bool) -> None:
    if recording:
        roots = (target, target.base or target)
        require(not any(t.requires_grad and t.is_leaf for t in roots), "in-place")
        unspecified_if(target.restricted, "a recorded write to one of several views")
    if not model.partial:
        check_overlap(target, sources[1:], "in-place", model.elementwise)


def _deliver_out(
    result: Any, out: Any, sources: list[Tensor], model: Model, recording: bool
) -> Any:
    pairs = list(zip(leaves(result, Tensor), leaves(out, Tensor), strict=True))
    require(not (recording and any(made.dtype.is_inexact for made, _ in pairs)), "out")
    for made, target in pairs:
        lends_dtype = not sources and made.dtype is not target.dtype
        unspecified_if(lends_dtype, "whether a new tensor is made in the dtype of out=")
        check_overlap(target, sources, "out", model.elementwise)
        deliver(made, target, "out", model.elementwise)
    return out

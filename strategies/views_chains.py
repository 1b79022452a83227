"""Chains of views, copies and writes. They run on the model as they are drawn, to stay valid."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Item, Step, step
from torchconform.reference.core.outcomes import Refused, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.shapes import broadcasts_to
from torchconform.reference.core.tensor import Tensor
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.layouts import span
from torchconform.strategies.indexing import basic_index
from torchconform.strategies.views_reshape import regrouped
from torchconform.strategies.views_slice import layout_within

Name = Input | Step | Item

#: Steps that hide a write from autograd, or whose sharing depends on what torch chose before.
_OPAQUE = tuple(
    f"Tensor.{name}" for name in ("detach", "reshape", "contiguous", "flatten", "as_strided")
)

_WRITES = ("Tensor.fill_", "Tensor.copy_", "Tensor.add_", "operator.setitem")


class Chain:
    """The steps so far, and the model of every tensor that a further step may use."""

    def __init__(self, draw: Draw, inputs: list[Input]) -> None:
        self.draw = draw
        self.program = Program()
        self.steps: list[Step] = []
        self.tensors: dict[Name, Tensor] = {x: self.program.resolve(x) for x in inputs}
        self.tracked = any(x.requires_grad for x in inputs)

    def pick(self) -> tuple[Name, Tensor]:
        """Mostly the newest tensor, so that views of views come up."""
        newest_first = list(self.tensors.items())[::-1]
        return self.draw.varied(newest_first) if self.draw.sometimes(0.4) else newest_first[0]

    def add(self, made: Step) -> bool:
        """Take the step, unless the model refuses it or leaves it open."""
        try:
            result = self.program.run(made)
        except (Refused, Unspecified):
            return False
        self.steps.append(made)
        if isinstance(result, Tensor):
            self.tensors[made] = result
        elif result:
            index = self.draw.varied(range(len(result)))
            self.tensors[made.item(index)] = result[index]
        return True


def chains(draw: Draw) -> Case:
    chain, length = Chain(draw, _inputs(draw)), draw.varied(range(2, 8))
    for _ in range(2 * length):
        left = length - len(chain.steps)
        if not left:
            break
        move = _write if left == 1 and not draw.sometimes(0.25) else draw.varied(_MOVES)
        made = move(chain, *chain.pick())
        if chain.tracked and is_in_place(made.function) and draw.sometimes(0.3):
            made = replace(made, no_grad=True)
        if not chain.add(made) and (not chain.steps or draw.sometimes(0.12)):
            return Case.of(*chain.steps, made)
    return Case.of(*chain.steps, *_backward(chain))


def _inputs(draw: Draw) -> list[Input]:
    tracked = draw.sometimes(0.3) and draw.dtype.is_inexact
    shape = draw.shape(max_rank=4, large=False)
    return [
        replace(
            draw.tensor(shape, values=("counting", "eighths"), writable=True),
            requires_grad=tracked and not draw.sometimes(0.25),
        )
        for _ in range(draw.varied({1: 3, 2: 1}))
    ]


def _backward(chain: Chain) -> list[Step]:
    """A backward pass, where the model's derivative is the one that autograd must give."""
    name, tensor = chain.pick()
    opaque = any(made.no_grad or made.function in _OPAQUE for made in chain.steps)
    if opaque or not tensor.requires_grad:
        return []
    gradient = chain.draw.tensor(tensor.shape, tensor.dtype, values=("eighths",))
    return [step("Tensor.backward", name, gradient)]


def _view(chain: Chain, name: Name, tensor: Tensor) -> Step:
    draw = chain.draw
    dim, other = (draw.varied(range(-tensor.ndim, tensor.ndim) or [0]) for _ in range(2))
    method = draw.varied(
        ["transpose", "view", "reshape", "permute", "squeeze", "unsqueeze", "expand"]
    )
    match method:
        case "transpose":
            return step("Tensor.transpose", name, dim, other)
        case "view" | "reshape":
            return step(f"Tensor.{method}", name, regrouped(draw, tensor.shape))
        case "permute":
            return step("Tensor.permute", name, draw.permutation(range(tensor.ndim)))
        case "expand":
            return step("Tensor.expand", name, draw.varied([2, 1]), *tensor.shape)
    return step(f"Tensor.{method}", name, dim)


def _cut(chain: Chain, name: Name, tensor: Tensor) -> Step:
    if not tensor.ndim:
        return _view(chain, name, tensor)
    dim = chain.draw.varied(range(-tensor.ndim, tensor.ndim))
    length = tensor.shape[dim]
    if length <= 5 and chain.draw.sometimes(0.35):
        return step("Tensor.unbind", name, dim)
    if chain.draw.sometimes(0.5):
        return step("Tensor.chunk", name, chain.draw.varied([2, 3]), dim)
    return step("Tensor.split", name, [length // 2, length - length // 2], dim)


def _window(chain: Chain, name: Name, tensor: Tensor) -> Step:
    if not (tensor.ndim and tensor.numel()):
        return _view(chain, name, tensor)
    draw = chain.draw
    dim = draw.varied(range(tensor.ndim))
    length = tensor.shape[dim]
    start = draw.varied([length // 2, 0, length - 1])
    arguments: dict[str, Callable[[], tuple[Any, ...]]] = {
        "narrow": lambda: (dim, start, draw.varied([length - start, 1])),
        "select": lambda: (dim, start),
        "flatten": lambda: (max(dim - 1, 0),),
        "unflatten": lambda: (dim, regrouped(draw, (length,)) or (1,)),
        "movedim": lambda: (dim, draw.varied([0, -1])),
        "broadcast_to": lambda: ((draw.varied([1, 2]), *tensor.shape),),
        "tensor_split": lambda: (draw.varied([2, 3, [start]]), dim),
        "unfold": lambda: (dim, min(length, draw.varied([2, 3])), draw.varied([2, 1, 3])),
        "as_strided": lambda: layout_within(draw, span(tensor.shape, tensor.strides)),
    }
    if tensor.ndim > 1:
        arguments["diagonal"] = lambda: (draw.varied([0, 1, -1]), dim, dim - 1)
    method = draw.varied(list(arguments))
    return step(f"Tensor.{method}", name, *arguments[method]())


def _complex(chain: Chain, name: Name, tensor: Tensor) -> Step:
    if tensor.dtype.is_complex:
        spellings = ["attribute.real", "attribute.imag", "Tensor.conj", "torch.view_as_real"]
        return step(chain.draw.varied(spellings), name)
    if tensor.dtype in (dtypes.float32, dtypes.float64) and tensor.shape[-1:] == (2,):
        return step("torch.view_as_complex", name)
    return _window(chain, name, tensor)


def _index(chain: Chain, name: Name, tensor: Tensor) -> Step:
    return step("operator.getitem", name, basic_index(chain.draw, tensor.shape))


def _copy(chain: Chain, name: Name, tensor: Tensor) -> Step:
    """A copy, or a call that looks like one and may be none."""
    method = chain.draw.varied(["clone", "contiguous", "detach", "to"])
    if method != "to":
        return step(f"Tensor.{method}", name)
    wider = [dtype for dtype in dtypes.ALL if dtype.category >= tensor.dtype.category]
    dtype = chain.draw.varied(wider) if chain.draw.sometimes(0.6) else tensor.dtype
    return step("Tensor.to", name, dtype)


def _write(chain: Chain, name: Name, tensor: Tensor) -> Step:
    draw = chain.draw
    number = draw.scalar(tensor.dtype, awkward=0)
    spelling = draw.varied(_WRITES)
    if spelling == "operator.setitem":
        return step(spelling, name, basic_index(draw, tensor.shape), number)
    if spelling == "Tensor.fill_" or (spelling == "Tensor.add_" and draw.sometimes(0.5)):
        return step(spelling, name, number)
    return step(spelling, name, _source(chain, tensor))


def _source(chain: Chain, target: Tensor) -> Name:
    """A tensor of the chain that fits the target, or a new one."""
    fitting = [
        name
        for name, tensor in chain.tensors.items()
        if tensor.dtype is target.dtype and broadcasts_to(tensor.shape, target.shape)
    ]
    if fitting and chain.draw.sometimes(0.5):
        return chain.draw.varied(fitting)
    source = chain.draw.tensor(target.shape, target.dtype, values=("counting", "eighths"))
    return replace(source, requires_grad=chain.tracked and source.dtype.is_inexact)


Move = Callable[[Chain, Name, Tensor], Step]

VIEW_MOVES: dict[Move, float] = {_view: 5, _index: 3, _cut: 1.5}
_MOVES: dict[Move, float] = {**VIEW_MOVES, _window: 2, _complex: 4, _copy: 3.5, _write: 3.5}

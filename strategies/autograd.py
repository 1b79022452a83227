"""Short differentiable programs, and what autograd says and does after them."""

from dataclasses import replace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, step
from torchconform.reference.core.shapes import Shape, broadcasts_to
from torchconform.reference.core.tensor import Tensor
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.views_chains import VIEW_MOVES, Chain, Move, Name

_MODERATE = 4.0  # exp and mul are applied below this, so that no sum loses much by cancelling


def backward(draw: Draw) -> Case:
    return _with_passes(_program(draw, unrecorded=0.05))


def no_grad(draw: Draw) -> Case:
    """Unrecorded steps among recorded ones, or an optimiser's update between two passes."""
    chain = _program(draw, unrecorded=0.4)
    leaf, tensor = next(iter(chain.tensors.items()))
    if chain.add(_pass(chain, *chain.pick())) and tensor.requires_grad:
        update = step("Tensor.sub_", leaf, _operand(chain, tensor), alpha=0.5)
        chain.add(replace(update, no_grad=True))
        chain.add(step("operator.mul", leaf, leaf))
    return _with_passes(chain)


def query(draw: Draw) -> Case:
    """A question to any tensor of a program."""
    chain = _program(draw, unrecorded=0.15, least=0)
    return Case.of(*chain.steps, step(draw.spelling, chain.pick()[0]))


def grad(draw: Draw) -> Case:
    chain = _program(draw, unrecorded=0.05)
    if not draw.sometimes(0.1):
        chain.add(_pass(chain, *chain.pick()))
    name = chain.pick()[0] if draw.sometimes(0.2) else next(iter(chain.tensors))
    return Case.of(*chain.steps, step("attribute.grad", name))


def requires_grad_(draw: Draw) -> Case:
    wanted = not draw.chance()
    tensor = draw.tensor(draw.shape(large=False), values=("eighths",))
    tracked = tensor.dtype.is_inexact and draw.sometimes(0.4 if wanted else 0.8)
    tensor = replace(tensor, requires_grad=tracked)
    # Whether a view follows its base when that is switched on is not documented.
    method = draw.one_of(["Tensor.unsqueeze", "torch.mul"] if tracked else ["torch.mul"])
    earlier = step(method, tensor, 0)
    target = earlier if draw.chance(0.3) else tensor
    if draw.sometimes(0.3):
        switch = step("Tensor.requires_grad_", target, requires_grad=wanted)
    else:
        switch = step("Tensor.requires_grad_", target, *([wanted] * (not wanted or draw.chance())))
    return Case.of(earlier, switch, step("Tensor.clone", target))


def _program(draw: Draw, unrecorded: float, least: int = 1) -> Chain:
    """`unrecorded` is the share of steps that run under no_grad."""
    first = _input(draw, draw.shape(max_rank=3, large=False), tracked=not draw.breaks(0.03))
    chain = Chain(draw, [first])
    for _ in range(draw.varied(range(least, 6))):
        made = draw.varied(_MOVES)(chain, *chain.pick())
        if made.function != "Tensor.reshape":  # a write may or may not show through it
            chain.add(replace(made, no_grad=True) if draw.sometimes(unrecorded) else made)
    return chain


def _input(draw: Draw, shape: Shape, tracked: bool) -> Input:
    tensor = draw.tensor(shape, values=("eighths", "positive", "small"), writable=True)
    return replace(tensor, requires_grad=tracked and tensor.dtype.is_inexact)


def _with_passes(chain: Chain) -> Case:
    """Perhaps a write that spoils the graph, then one backward pass or two."""
    draw = chain.draw
    tracked = [pair for pair in chain.tensors.items() if pair[1].requires_grad]
    outputs = tracked if tracked and not draw.breaks(0.02) else list(chain.tensors.items())
    spoilers = [_overwrite(chain)] if draw.sometimes(0.25) else []
    if not draw.sometimes(0.3):
        return Case.of(*chain.steps, *spoilers, _pass(chain, *outputs[-1]))
    first = _pass(chain, *outputs[-1], **draw.optional(retain_graph=not draw.sometimes(0.15)))
    second = _pass(chain, *(draw.varied(outputs) if draw.sometimes(0.4) else outputs[-1]))
    return Case.of(*chain.steps, first, *spoilers, second)


def _pass(chain: Chain, name: Name, tensor: Tensor, **options: bool) -> Step:
    draw = chain.draw
    implicit = tensor.numel() == 1 and not tensor.dtype.is_complex and draw.sometimes(0.6)
    gradient = None
    if not (implicit or draw.breaks(0.03)):
        shape = (*tensor.shape, 2) if draw.breaks(0.02) else tensor.shape
        gradient = draw.tensor(shape, tensor.dtype, values=("positive", "eighths"))
    if draw.sometimes(0.2):
        return step("torch.autograd.backward", [name], [gradient], **options)
    return step("Tensor.backward", name, *([gradient] if gradient else []), **options)


def _overwrite(chain: Chain) -> Step:
    """A write to any tensor so far: recorded, under no_grad, or through a detached alias."""
    draw = chain.draw
    target = draw.varied(list(chain.tensors))
    how = draw.varied({"no_grad": 3, "detach": 2, "recorded": 2})
    if how == "detach":
        target = step("Tensor.detach", target)
    spelling = draw.varied(["Tensor.add_", "operator.imul", "Tensor.fill_"])
    return Step(spelling, (target, 2), no_grad=how == "no_grad")


def _is_moderate(tensor: Tensor) -> bool:
    return bool(np.abs(tensor.values).max(initial=0) <= _MODERATE)


def _operand(chain: Chain, like: Tensor) -> Name:
    """A tensor that broadcasts to `like`: one that the program has used before, or a new leaf."""
    draw = chain.draw
    fitting = [
        name
        for name, tensor in chain.tensors.items()
        if broadcasts_to(tensor.shape, like.shape) and _is_moderate(tensor)
    ]
    if fitting and draw.sometimes(0.5):
        return draw.varied(fitting)
    kept = like.shape[draw.varied([0, 0, 1]) :]
    shape = tuple(1 if draw.sometimes(0.25) else size for size in kept)
    leaf = _input(draw, shape, tracked=not draw.sometimes(0.3))
    chain.tensors = {leaf: chain.program.resolve(leaf)} | chain.tensors
    return leaf


def _combine(chain: Chain, name: Name, tensor: Tensor) -> Step:
    draw = chain.draw
    other = _operand(chain, tensor)
    if draw.sometimes(0.15):
        other = step("Tensor.detach", other)
        chain.add(other)
        del chain.tensors[other]  # the derivative's model takes it for a copy
    spelling = draw.varied(["operator.mul", "torch.mul", "operator.add", "operator.sub"])
    return step(spelling, *draw.varied([(name, other), (other, name)]))


def _curve(chain: Chain, name: Name, tensor: Tensor) -> Step:
    if not _is_moderate(tensor):
        return step("operator.mul", name, 0.125)
    return step(chain.draw.varied(["torch.exp", "Tensor.exp_", "torch.sin", "torch.square"]), name)


def _sum(chain: Chain, name: Name, tensor: Tensor) -> Step:
    return step("Tensor.sum", name, *chain.draw.varied([(), (0,), (-1, True)]))


def _copy(chain: Chain, name: Name, tensor: Tensor) -> Step:
    if chain.draw.sometimes(0.5):
        return step("Tensor.clone", name)
    among = dtypes.COMPLEX if tensor.dtype.is_complex else dtypes.FLOATS
    return step("Tensor.to", name, chain.draw.varied(among))


def _write(chain: Chain, name: Name, tensor: Tensor) -> Step:
    other = _operand(chain, tensor)
    spelling = chain.draw.varied(["Tensor.copy_", "operator.iadd", "Tensor.mul_"])
    onto_itself = chain.tensors[other].storage is tensor.storage
    return step("operator.iadd", name, 1) if onto_itself else step(spelling, name, other)


_MOVES: dict[Move, float] = {
    **{move: weight / 3 for move, weight in VIEW_MOVES.items()},
    _combine: 6,
    _curve: 3,
    _sum: 1.5,
    _copy: 2,
    _write: 3,
}

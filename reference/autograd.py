"""Autograd's flags and backward pass. `core/derivatives.py` works out the gradients."""

from collections.abc import Sequence

import numpy as np

from torchconform.reference.copying import copied_strides
from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.case import GRAPH_NODE, Constant
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.formats import PRESERVE
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.program import Node, Program
from torchconform.reference.core.semantics import is_in_place, models
from torchconform.reference.core.shapes import dense_strides
from torchconform.reference.core.source import BACKWARD_TWICE
from torchconform.reference.core.tensor import Tensor, new

_TWICE = """\
first = torch.autograd.grad({1}, {3}, {2}, create_graph=True, allow_unused=True)
pairs = [(g, d) for g, d in zip(first, {4}) if g is not None and g.requires_grad]
{0} = torch.autograd.backward([g for g, _ in pairs], [d for _, d in pairs])"""


@models("attribute.requires_grad", differentiable=False)
def requires_grad(input: Tensor) -> bool:
    return input.requires_grad


@models("attribute.is_leaf", op="requires_grad", differentiable=False)
def is_leaf(input: Tensor) -> bool:
    return input.is_leaf


@models("Tensor.requires_grad_", differentiable=False, mutates=True)
def requires_grad_(input: Tensor, requires_grad: bool = True) -> Tensor:
    require(input.dtype.is_inexact or not requires_grad, "rejects-integer")
    require(input.is_leaf or requires_grad, "rejects-non-leaf")
    input.tracked = requires_grad
    return input


@models("attribute.grad", differentiable=False, opaque=True)
def grad(input: Tensor) -> Tensor | None:
    return input.grad


@models("attribute.grad_fn", differentiable=False)
def grad_fn(input: Tensor) -> Constant | None:
    return None if input.is_leaf else GRAPH_NODE


@models("Tensor.backward")
def backward(
    program: Program, output: Tensor, gradient: Tensor | None = None, retain_graph: bool = False
) -> None:
    backward_from(program, [output], [gradient], retain_graph)


@models("torch.autograd.backward", op="backward")
def backward_from(
    program: Program,
    tensors: Sequence[Tensor],
    grad_tensors: Sequence[Tensor | None],
    retain_graph: bool = False,
) -> None:
    for output, gradient in zip(tensors, grad_tensors, strict=True):
        program.seeds.append((output.values.flatten(), _seed(output, gradient).flatten()))
    if not program.terms.rounding:  # derivatives need no more
        return
    may_refuse_if(any(output.has_lost_its_history for output in tensors))
    nodes, reached = _ancestry(program.graph, tensors)
    for node in nodes:
        overwritten = {t for t, count in node.versions.items() if t.version.count != count}
        needed = {t for t in _needed(node) if t.numel()}
        require(not (needed and node in program.freed), "rejects-freed")
        require(not needed & overwritten, "rejects-overwritten")
        # What else a step saves is torch's choice. Where it goes on, it must be right.
        may_refuse_if(overwritten or node in program.freed)
    if not retain_graph:
        program.freed += nodes
    for leaf in reached:
        if leaf.is_leaf and leaf.requires_grad and leaf.grad is None:
            strides = copied_strides(leaf, PRESERVE) or dense_strides(leaf.shape)
            leaf.grad = new(np.zeros(leaf.shape), leaf.dtype, UNSPECIFIED, strides=strides)
            leaf.grad.place = leaf.place


@models(BACKWARD_TWICE, op="backward", script=_TWICE.format)
def backward_twice(
    program: Program,
    outputs: Sequence[Tensor],
    gradients: Sequence[Tensor],
    inputs: Sequence[Tensor],
    directions: Sequence[Tensor],
) -> None:
    """A pass from the gradients of `inputs`, which starts from `directions`."""
    backward_from(program, outputs, gradients)


def _needed(node: Node) -> list[Tensor]:
    """The tensors that a step's derivative is plainly made of."""
    match node.call.model.op:
        case "exp":
            return [node.results[0]]
        case "sin" | "square":
            needed = list(node.sources)
        case "mul" if len(node.sources) == 2:
            needed = [other for other, wanted in zip(node.sources[::-1], node.tracked) if wanted]
        case _:
            return []
    # An in-place step has to keep a copy of what it overwrites.
    return [t for t in needed if not (is_in_place(node.call.function) and t is node.sources[0])]


def _seed(output: Tensor, gradient: Tensor | None) -> Array:
    require(output.requires_grad, "rejects-untracked")
    if gradient is None:
        require(output.numel() == 1, "rejects-non-scalar")
        unspecified_if(output.dtype.is_complex, "an implicit gradient of a complex output")
        return np.ones(output.shape)
    require(gradient.shape == output.shape, "rejects-mismatch")
    # Under autocast, the output's dtype depends on the device, and the gradient is cast to it.
    is_cast = terms().is_autocast and gradient.dtype.category == output.dtype.category
    unspecified_if(not (is_cast or gradient.dtype is output.dtype), "a gradient of another dtype")
    return gradient.values


def _ancestry(graph: list[Node], outputs: Sequence[Tensor]) -> tuple[list[Node], list[Tensor]]:
    """The steps and the tensors that `outputs` were computed from."""
    nodes: list[Node] = []
    reached = [*outputs, *(t.base for t in outputs if t.base is not None)]
    for node in reversed(graph):
        if any(result in reached for result in node.results):
            nodes.append(node)
            reached += [*node.sources, *(t.base for t in node.sources if t.base is not None)]
    return nodes, reached

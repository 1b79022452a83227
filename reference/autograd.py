"""The backward pass. What gradients it must give is worked out in `core/derivatives.py`."""

from collections.abc import Sequence

import numpy as np

from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.program import Node, Program
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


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
        program.seeds.append((new(output.values, output.dtype), _seed(output, gradient)))
    nodes, reached = _ancestry(program.graph, tensors)
    for node in nodes:
        # Which tensors a step saves is torch's choice. Where it goes on, it must be right.
        may_refuse_if(any(t.version.count != count for t, count in node.versions.items()))
        may_refuse_if(node in program.freed)
    if not retain_graph:
        program.freed += nodes
    for leaf in reached:
        if leaf.is_leaf and leaf.requires_grad and leaf.grad is None:
            leaf.grad = new(np.zeros(leaf.shape), leaf.dtype, UNSPECIFIED)


def _seed(output: Tensor, gradient: Tensor | None) -> Tensor:
    require(output.requires_grad, "rejects-untracked")
    if gradient is None:
        require(output.numel() == 1, "rejects-non-scalar")
        unspecified_if(output.dtype.is_complex, "an implicit gradient of a complex output")
        return new(np.ones(output.shape), output.dtype)
    require(gradient.shape == output.shape, "rejects-mismatch")
    unspecified_if(gradient.dtype is not output.dtype, "a gradient of another dtype")
    return new(gradient.values, gradient.dtype)


def _ancestry(graph: list[Node], outputs: Sequence[Tensor]) -> tuple[list[Node], list[Tensor]]:
    """The steps and the tensors that `outputs` were computed from."""
    nodes: list[Node] = []
    reached = [*outputs, *(t.base for t in outputs if t.base is not None)]
    for node in reversed(graph):
        if any(result in reached for result in node.results):
            nodes.append(node)
            reached += [*node.sources, *(t.base for t in node.sources if t.base is not None)]
    return nodes, reached

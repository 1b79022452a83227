"""The state of a module: its weights and its mode."""

from dataclasses import replace
from typing import Any

from torchconform.reference.core.case import Case, Input, Step, step
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.modules import Shapes
from torchconform.reference.core.shapes import Shape, dense_strides
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import with_backward

_TRACKED = 3  # operands, unless all are: each one's gradient takes several runs of the model


def weights(draw: Draw, shapes: Shapes) -> dict[str, Input]:
    """Of the size that a layer starts with, so that no gate saturates. They are mostly dense."""
    plain, seed = not draw.sometimes(0.25), 100 * draw.varied(range(30))
    made = {}
    for k, (name, shape) in enumerate(shapes.items()):
        fill = Fill("initial", seed + k, high=shape[-1] if len(shape) == 2 else 1)
        made[name] = _dense(draw, shape, fill) if plain else draw.tensor(shape, values=fill)
    return made


def _dense(draw: Draw, shape: Shape, fill: Fill) -> Input:
    strides = dense_strides(shape)
    return Input(draw.dtype, shape, strides, 0, strides[0] * shape[0], fill)


def activations(draw: Draw, shape: Shape) -> Input:
    """Mostly of moderate size. Now and then some are special."""
    fill = Fill(draw.varied({"eighths": 2, "uniform": 1, "initial": 2}), draw.varied(range(3000)))
    tensor = draw.tensor(shape, values=fill)
    if tensor.numel() and not draw.smooth and draw.sometimes(0.08):
        return draw.placing(tensor, (float("nan"), 500.0, -500.0, float("inf")))
    return tensor


def mode(draw: Draw, evaluating: float, usual_dropout: float = 0.0) -> dict[str, Any]:
    """Training without dropout or with all of it, or evaluation, in which it does nothing."""
    if draw.sometimes(evaluating):
        return {"training": False} | draw.optional(dropout=draw.varied([0.5, 0.0, 1.0]))
    if draw.sometimes(0.08):
        return {"dropout": 1.0}
    return {"dropout": 0.0} if usual_dropout or draw.sometimes(0.3) else {}


def run(draw: Draw, made: Step, needed: Input) -> Step | Case:
    """The call as it is, under no_grad, or with a backward pass from all or one of its results.

    `needed` is an operand that every result depends on.
    """
    operands = Case.of(made).inputs
    if not draw.smooth:
        if not draw.sometimes(0.25):
            return made
        case = Case.of(replace(made, no_grad=True))
        return case.with_inputs(lambda x: replace(x, requires_grad=x.dtype.is_inexact))
    tracked = [needed, *(draw.varied(operands) for _ in range(_TRACKED - 1))]
    constant = [] if draw.sometimes(0.1) else [x for x in operands if x not in tracked]
    case = with_backward(made, draw, constant)
    last = case.steps[-1]
    if last.function == "torch.autograd.backward" and draw.sometimes(0.35):
        return Case.of(step("Tensor.backward", *draw.varied(list(zip(*last.args)))))
    return case

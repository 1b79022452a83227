"""Cases for recurrent layers."""

from typing import Any

from torchconform.reference.core.case import Case, Step, step
from torchconform.reference.recurrent import Recurrent
from torchconform.strategies.core import modules
from torchconform.strategies.core.draw import Draw

_FEATURES = {2: 3, 1: 1.5, 3: 3, 4: 2, 8: 1, 17: 1, 33: 0.3}


def lstm(draw: Draw) -> Step | Case:
    """oneDNN takes those without a projection whose input is not packed."""
    return _layer(draw, gates=4)


def gru(draw: Draw) -> Step | Case:
    return _layer(draw, gates=3)


def _layer(draw: Draw, gates: int) -> Step | Case:
    options = _options(draw, gates)
    passes = options.get("num_layers", 1) * (1 + options.get("bidirectional", False))
    steps = min(
        draw.one_of({2: 3, 1: 2, 3: 3, 5: 1, 12: 0.4}), (6 if draw.smooth else 12) // passes
    )
    batch = draw.one_of({(2,): 4, (1,): 2, (3,): 3, (): 1.5, (0,): 0.5, (19,): 1, (70,): 0.3})
    layer = Recurrent(gates, **options)
    shape = (*batch, steps) if layer.batch_first else (steps, *batch)
    shape += (layer.input_size + draw.breaks(0.02),)
    input = modules.activations(draw, (1, 1, *shape) if draw.breaks(0.01) else shape)
    state = []
    if draw.sometimes(0.6):
        shapes = layer.state_shapes(*batch)
        if draw.breaks(0.04):
            which = draw.varied(range(len(shapes)))
            count, *others, size = shapes[which]
            wrong = [(count + 1, *others, size), (count, *others, size + 1), (count, 1, size)]
            shapes[which] = draw.varied(wrong)
        parts = tuple(modules.activations(draw, each) for each in shapes)
        state = [parts if gates == 4 else parts[0]]
    if input.ndim == 3 and batch and batch[0] and draw.sometimes(0.25):
        options["lengths"] = [steps - draw.varied(range(steps)) for _ in range(batch[0])]
    weights = modules.weights(draw, layer.shapes)
    made = step(draw.spelling, weights, input, *state, **options)
    return modules.run(draw, made, draw.varied([input, weights["weight_ih_l0"]]))


def _options(draw: Draw, gates: int) -> dict[str, Any]:
    hidden = draw.varied(_FEATURES)
    options: dict[str, Any] = {"input_size": draw.varied(_FEATURES), "hidden_size": hidden}
    if draw.chance(0.35):
        options["num_layers"] = draw.varied({2: 4, 3: 1})
    if draw.chance(0.35):
        options["bidirectional"] = True
    if draw.sometimes(0.25):
        options["bias"] = False
    if draw.sometimes(0.4):
        options["batch_first"] = True
    if gates == 4 and draw.sometimes(0.25):
        options["proj_size"] = hidden if draw.breaks() else draw.varied([hidden // 2, hidden - 1])
    return options | modules.mode(draw, evaluating=0.4)

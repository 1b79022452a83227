"""Cases for dropout."""

from typing import Any

from numpy import nan

from torchconform.reference.core.case import Input, Step, call, step
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.random import sample_shape, seeded

_CHANCES = {0.5: 3, 0.1: 4, 0.25: 1, 0.3: 2, 0.9: 2, 0.99: 0.5, 0.01: 1, 0.0: 1, 1.0: 1}
_MANY_CHANNELS = [(40, 50, 1, 2), (1, 3000, 2, 2), (2000, 2, 3), (200, 100, 2, 1), (4, 60, 3, 3)]


@seeded
def dropout(draw: Draw) -> Step:
    if draw.smooth:
        return _dropping(draw, draw.shape())
    return _dropping(draw, (400, 500) if draw.sometimes(0.01) else sample_shape(draw))


@seeded
def dropout2d(draw: Draw) -> Step:
    rank = draw.one_of({4: 4, 3: 1})
    is_large = not draw.smooth and draw.sometimes(0.2)
    return _dropping(draw, draw.varied(_MANY_CHANNELS) if is_large else draw.shape(rank, rank))


def _dropping(draw: Draw, shape: Shape) -> Step:
    p = draw.varied([1.5, -0.1, nan]) if draw.breaks(0.03) else draw.varied(_CHANCES)
    training = not draw.sometimes(0.1)
    is_functional = draw.spelling.startswith("F.")
    options: dict[str, Any] = draw.optional(inplace=draw.sometimes(0.4)) if is_functional else {}
    draw.in_place |= options.get("inplace", False)
    tensor: Input | Step = draw.tensor(shape, values=("positive",) if draw.sometimes(0.3) else None)
    if draw.smooth and not (draw.in_place or (training and p and 0 not in shape)):
        tensor = step("Tensor.clone", tensor)  # the call may return its very input
    if is_functional and draw.sometimes(0.5):
        return call(tensor, **draw.optional(p=p), training=training, **options)
    return call(tensor, p, training, **options)

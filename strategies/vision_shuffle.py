"""Cases for pixel_shuffle and pixel_unshuffle."""

from torchconform.reference.core.case import Input, Step
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.windows import often_channels_last


def pixel_shuffle(draw: Draw) -> Step:
    input, factor = _operands(draw, powers=(2, 0, 0))
    return spelled(draw, input, upscale_factor=factor)


def pixel_unshuffle(draw: Draw) -> Step:
    input, factor = _operands(draw, powers=(0, 1, 1))
    return spelled(draw, input, downscale_factor=factor)


def _operands(draw: Draw, powers: Shape) -> tuple[Input, int]:
    """These powers of the factor divide the last three dims."""
    factor = draw.one_of({2: 5, 1: 1.5, 3: 3, 4: 1})
    shape = draw.shape(2, 2) if draw.breaks(0.03) else draw.shape(3, 5, large=False)
    for dim, power in zip(range(len(shape))[::-1], powers[::-1]):
        shape = replaced(shape, dim, shape[dim] * factor**power + (power and draw.breaks(0.03)))
    if draw.breaks(0.04):
        factor = draw.one_of([0, -1, -factor])
    elif 0 not in shape[-3:]:
        factor = draw.or_extreme(factor, 2**32, 2**62, 2**63 - 1)  # whose squares wrap around
    return often_channels_last(draw, draw.tensor(shape)), factor

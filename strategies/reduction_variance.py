"""Cases for variance and standard deviation."""

from dataclasses import replace

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.case import Case, Input, Step, call
from torchconform.reference.core.fills import Fill
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import along, reducing, without_out

_CORRECTIONS = {0: 4, 1: 2, 2: 3, 3: 1, -1: 1, 0.5: 1, 17: 0.5, 2**31: 0.3, None: 0.5}


def spread(draw: Draw) -> Step | Case:
    if draw.breaks(0.03):
        draw.dtype = draw.varied((*dtypes.INTEGERS, dtypes.bool_))
    input, dim = reducing(draw)
    if draw.smooth:  # a spread that is small beside the mean leaves the gradient ill-conditioned
        input = replace(input, contents=Fill("small", draw.varied(range(50))))
    elif input.dtype.is_inexact and draw.sometimes(0.3):
        input = _far_from_zero(draw, input)
    options = along(draw, dim)
    form = draw.varied({"correction": 5, "unbiased": 3, "default": 2})
    if form == "correction":
        options["correction"] = draw.varied(_CORRECTIONS)
    elif form == "unbiased":
        options["unbiased"] = draw.sometimes(0.4)
        if "dim" not in options:
            alone = call(input, options["unbiased"])
            return without_out(draw, alone if draw.sometimes(0.5) else call(input, **options))
    positions = ("dim", "unbiased", "keepdim") if form == "unbiased" else ("dim",)
    return passing(draw, input, positions, options)


def _far_from_zero(draw: Draw, input: Input) -> Input:
    """Values whose mean is so large that the one-pass formula loses their variance."""
    mean = int(min(4 / accumulator(input.dtype).eps ** 0.5, 1 / input.dtype.eps))
    low = draw.varied([mean, -mean])
    return replace(input, contents=Fill("between", draw.varied(range(50)), low, low + 5))

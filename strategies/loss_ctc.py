"""Cases for connectionist temporal classification."""

from typing import Any

import numpy as np

from torchconform.reference.activation import log_probabilities
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.fills import Fill
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.loss import reduction


def ctc_loss(draw: Draw) -> Step:
    batched = not draw.chance(0.15)
    time = draw.integer(1, 8) if draw.smooth or not draw.chance(0.1) else draw.integer(20, 70)
    samples, classes = draw.size(1) if batched else 1, 1 + draw.size(1)
    blank = draw.varied([0, 0, classes - 1, 1])
    frames = [draw.varied({time: 6, -(-time // 2): 2, 1: 1, 0: 1}) for _ in range(samples)]
    # Repeated labels need a blank between them, so some of these cannot be aligned.
    lengths = [draw.varied([n // 2, n // 3, min(n, 1), 0, n // 2, n, n + 1]) for n in frames]
    log_probs = _log_probs(draw, (time, samples, classes) if batched else (time, classes))
    targets = _targets(draw, np.array(lengths), classes, blank, batched)
    if draw.breaks(0.06):
        spoilt, value = draw.varied(
            [(frames, time + 1), (lengths, 200), (frames, -1), (lengths, -1)]
        )
        spoilt[-1] = value
    elif draw.breaks(0.02):
        blank = draw.varied([classes, -1])
    options = {"blank": blank} if blank else draw.optional(blank=0)
    options |= reduction(draw, legacy=False) | draw.optional(zero_infinity=draw.sometimes(0.6))
    return call(log_probs, targets, *_lengths(draw, batched, frames, lengths), **options)


def _log_probs(draw: Draw, shape: tuple[int, ...]) -> Input:
    """Mostly normalised, and now and then with a class that a frame rules out."""
    tensor = draw.tensor(shape, values=("negative", "uniform", "eighths", "constant"))
    if draw.sometimes(0.15) and not draw.smooth:
        return draw.placing(tensor, (-np.inf, -1000.0, np.nan))
    if draw.sometimes(0.15):
        return draw.tensor(shape, values=("negative",))
    return draw.with_values(log_probabilities(tensor.values, -1), draw.dtype)


def _targets(draw: Draw, lengths: Array, classes: int, blank: int, batched: bool) -> Input:
    """One after the other, or in rows whose padding need not be a class."""
    shape = (len(lengths), lengths.max() + draw.varied([0, 0, 2]))
    fill = Fill("between", draw.varied(range(200)), 0, classes - 1)
    labels = fill.cells(int(np.prod(shape)), dtypes.int64).reshape(shape)
    labels, used = labels + (labels >= blank), np.arange(shape[1]) < lengths[:, None]
    if lengths[0] and draw.breaks(0.03):
        labels[0, 0] = classes
    is_padded = batched and draw.sometimes(0.6)
    values = np.where(used, labels, draw.varied([blank, -1, -100])) if is_padded else labels[used]
    return draw.with_values(values, draw.varied({dtypes.int64: 3, dtypes.int32: 1}))


def _lengths(draw: Draw, batched: bool, *both: list[int]) -> list[Any]:
    form = draw.varied([tuple, list, dtypes.int64, dtypes.int64, dtypes.int32])
    if not isinstance(form, dtypes.DType):
        return [tuple(each) if form is tuple else each for each in both]
    return [draw.with_values(each if batched else each[0], form) for each in both]

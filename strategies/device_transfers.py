"""Cases for pinned memory, and for tensors that travel between the host and the device."""

from dataclasses import replace

from torchconform.reference.core.case import DEVICE, Case, Input, Step, call, step
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.copying import cast_partner
from torchconform.strategies.core.draw import Draw


def pin_memory(draw: Draw) -> Step:
    if draw.breaks():
        return call(draw.tensor(draw.shape()))
    return call(_perhaps_pinned(draw, draw.shape(least=1), 0.2))


def is_pinned(draw: Draw) -> Step:
    shape = draw.shape(least=1)  # a tensor without memory has none that could be pinned
    if draw.chance(0.2):
        return call(draw.tensor(shape))
    source = _perhaps_pinned(draw, shape, 0.7)
    if draw.chance(0.4):
        return call(step(draw.one_of(["Tensor.clone", "Tensor.detach"]), source))
    return call(source)


def transfers(draw: Draw) -> Case:
    """There and back, then a write to the first host tensor, which must reach no other."""
    shape = draw.shape(least=1)
    source = _perhaps_pinned(draw, shape, 0.6)
    waiting = [{"non_blocking": draw.sometimes(0.7)} for _ in range(2)]
    if draw.chance():
        there = step("Tensor.to", source, DEVICE, cast_partner(draw, 0.3), **waiting[0])
    else:
        target = draw.tensor(shape, cast_partner(draw, 0.3), writable=True)
        there = step("Tensor.copy_", target, source, **waiting[0])
    if draw.chance():
        back = step("Tensor.to", there, "cpu", **waiting[1])
    else:
        back = step("Tensor.copy_", _perhaps_pinned(draw, shape, 0.6), there, **waiting[1])
    return Case.of(back, step("Tensor.zero_", source))


def _perhaps_pinned(draw: Draw, shape: Shape, probability: float) -> Input | Step:
    tensor = replace(draw.tensor(shape, writable=True), place="cpu")
    return step("Tensor.pin_memory", tensor) if draw.chance(probability) else tensor

"""Cases for what a tensor says of itself."""

from torchconform.reference.attributes import DEVICE_TYPES
from torchconform.reference.core.case import DEVICE, Input, Step, call, step
from torchconform.reference.core.formats import CONTIGUOUS
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.views_reshape import shape_and_format


def query(draw: Draw) -> Step:
    """A question that takes no arguments."""
    return call(_subject(draw, draw.shape()))


def _subject(draw: Draw, shape: Shape) -> Input | Step:
    """An input, or a view of one, of this rank."""
    tensor = draw.tensor(shape)
    if not shape or not draw.sometimes(0.3):
        return tensor
    if draw.sometimes(0.4):
        return step("Tensor.transpose", tensor, 0, -1)
    return step("operator.getitem", tensor, (..., slice(shape[-1] // 2, None, draw.varied([1, 2]))))


def size(draw: Draw) -> Step:
    shape = draw.shape()
    if draw.spelling == "builtins.len" or not draw.chance(0.7):
        return call(_subject(draw, shape))
    return spelled(draw, _subject(draw, shape), dim=draw.dim(len(shape)))


def as_size(draw: Draw) -> Step:
    shape = draw.shape()
    if draw.breaks():
        return call([*shape, draw.one_of([1.5, 2.0, None])])
    if draw.sometimes(0.3):
        return call(step("attribute.shape", draw.tensor(shape)))
    return call(draw.varied([list, tuple])(shape))


def numel(draw: Draw) -> Step:
    if draw.sometimes(0.15):
        return step("Tensor.numel", step("attribute.shape", draw.tensor(draw.shape())))
    if draw.sometimes(0.05):
        return step("Tensor.numel", step("torch.Size", [*draw.shape(), 2**31 + 1]))
    return query(draw)


def stride(draw: Draw) -> Step:
    """Of inputs alone: a view's strides are open on its dims of size 1."""
    tensor = draw.tensor(draw.shape())
    return spelled(draw, tensor, dim=draw.dim(tensor.ndim)) if draw.chance(0.6) else call(tensor)


def is_contiguous(draw: Draw) -> Step:
    shape, memory_format = shape_and_format(draw)
    if memory_format == CONTIGUOUS and draw.sometimes(0.7):
        return call(_subject(draw, shape))
    return call(_subject(draw, shape), memory_format=memory_format)


def storage(draw: Draw) -> Step:
    if draw.spelling.endswith("nbytes"):
        return query(draw)
    shape = tuple(draw.size() for _ in range(draw.integer(0, 2)))  # storages are slow to list
    return call(_subject(draw, shape))


def torch_device(draw: Draw) -> Step:
    kind, index = draw.one_of(DEVICE_TYPES), draw.one_of([0, 1, 7, 12])
    if draw.breaks(0.2):
        names = ["gpu", "", kind.upper(), f"{kind}:", f"{kind}:-1", f"{kind}:x", f"{kind} 0"]
        return draw.one_of([*map(call, names), call(kind, -1), call(f"{kind}:0", index)])
    indexed = [call(f"{kind}:{index}"), call(kind, index), call(type=kind, index=index)]
    return draw.one_of([call(kind), *indexed, call(DEVICE)])

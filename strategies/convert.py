"""Cases for conversions between tensors, Python numbers and ndarrays."""

from dataclasses import replace

from torchconform.reference.convert import DEVICE_TYPES
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import DEVICE, Case, Input, Step, call, step
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.copying import anywhere
from torchconform.strategies.core.draw import Draw


def ndarray(
    draw: Draw, shape: Shape, dtype: DType, *, backward: float = 0.08, writable: bool = False
) -> Input:
    """An ndarray in any layout. With probability `backward`, one dim has a negative stride."""
    dtype = dtypes.float32 if dtype is dtypes.bfloat16 else dtype
    array = draw.tensor(shape, dtype, writable=writable)
    array = replace(array, place="numpy", conj=False, neg=False)
    if not (shape and array.numel() and backward and draw.breaks(backward)):
        return array
    dim = draw.integer(0, len(shape) - 1)
    stride = array.strides[dim]
    offset = array.offset + (shape[dim] - 1) * stride
    return replace(array, strides=replaced(array.strides, dim, -stride), offset=offset)


def item(draw: Draw) -> Step:
    shape = draw.shape() if draw.breaks(0.15) else (1,) * draw.integer(0, 3)
    real = draw.spelling in ("builtins.float", "builtins.int") and draw.dtype.is_complex
    tensor = draw.tensor(shape, draw.dtype.real if real and not draw.sometimes(0.1) else None)
    return call(anywhere(draw, draw.tracking(tensor)))


def tolist(draw: Draw) -> Step:
    return call(anywhere(draw, draw.tracking(draw.tensor(draw.shape(max_rank=4, large=False)))))


def numpy(draw: Draw) -> Case:
    writes = draw.chance(0.3)
    tensor = anywhere(draw, draw.tensor(draw.shape(), writable=writes), on_host=0.7)
    tensor = tensor if writes else draw.tracking(tensor)
    force = draw.varied([{}, {"force": True}, {"force": False}])
    array = step("Tensor.numpy", tensor, **force)
    return Case.of(array, *([_write(draw, tensor, array)] if writes else []))


def from_numpy(draw: Draw) -> Step | Case:
    if draw.breaks(0.03):
        return call(draw.one_of([[1.0], 1.0, draw.tensor((2,))]))
    if not draw.chance(0.3):
        return call(ndarray(draw, draw.shape(), draw.dtype, backward=0.2))
    array = ndarray(draw, draw.shape(), draw.dtype, backward=0, writable=True)
    tensor = step("torch.from_numpy", array)
    return Case.of(tensor, _write(draw, tensor, array))


def _write(draw: Draw, tensor: Input | Step, array: Input | Step) -> Step:
    """To one side, for the other to show."""
    return draw.one_of([step("Tensor.fill_", tensor, 1), step("operator.setitem", array, ..., 1)])


def torch_device(draw: Draw) -> Step:
    kind, index = draw.one_of(DEVICE_TYPES), draw.one_of([0, 1, 7, 12])
    if draw.breaks(0.2):
        names = ["gpu", "", kind.upper(), f"{kind}:", f"{kind}:-1", f"{kind}:x", f"{kind} 0"]
        return draw.one_of([*map(call, names), call(kind, -1), call(f"{kind}:0", index)])
    indexed = [call(f"{kind}:{index}"), call(kind, index), call(type=kind, index=index)]
    return draw.one_of([call(kind), *indexed, call(DEVICE)])

"""Cases for tensors to and from Python, NumPy and DLPack."""

from typing import Any

from torchconform.reference.core.case import DEVICE, Case, Input, Step, call, mapped, step
from torchconform.strategies.copying import anywhere, cast_partner, cast_source
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.creation import ndarray, nested, numpy_type


def as_tensor(draw: Draw) -> Step | Case:
    return _conversion(draw, *_data_and_options(draw))


def asarray(draw: Draw) -> Step | Case:
    data, options = _data_and_options(draw)
    options |= _copying(draw, 0.55)
    if draw.sometimes(0.6 if draw.smooth else 0.15):
        keeps_graph = draw.smooth or getattr(data, "requires_grad", False)
        options["requires_grad"] = keeps_graph or draw.sometimes(0.6)
    return _conversion(draw, data, options)


def from_dlpack(draw: Draw) -> Step:
    if draw.breaks(0.03):
        return call(draw.one_of([[1.0], 1.0, None]))
    options = _copying(draw, 0.25) | _device(draw, 0.1)
    if draw.chance(0.4):
        tensor = cast_source(draw, draw.shape(), draw.dtype, draw.dtype)
        return call(anywhere(draw, draw.tracking(tensor, 0.05)), **options)
    return call(ndarray(draw, draw.shape(), draw.dtype, backward=0.1), **options)


def _data_and_options(draw: Draw) -> tuple[Any, dict[str, Any]]:
    """Something to convert, and the `dtype=` and `device=` to convert it to."""
    kinds = {"tensor": 4, "ndarray": 4, "python": 2, "numpy": 1}
    kind = "tensor" if draw.smooth else draw.one_of(kinds)
    options = _device(draw, 0.3) | ({"dtype": draw.dtype} if draw.sometimes(0.55) else {})
    source = cast_partner(draw, 0.5) if "dtype" in options else draw.dtype
    if kind == "tensor":
        data = cast_source(draw, draw.shape(), source, draw.dtype)
        return anywhere(draw, draw.tracking(data, 0.1)), options
    if kind == "ndarray":
        return ndarray(draw, draw.shape(), source), options
    if source.is_complex or draw.dtype.is_integer:
        source = draw.dtype  # what a list's numbers don't fit is left open
    single = draw.sometimes(0.3)
    numbers = draw.tensor((), source).values.item() if single else nested(draw, source)
    return mapped(numbers, numpy_type(source)) if kind == "numpy" else numbers, options


def _conversion(draw: Draw, data: Any, options: dict[str, Any]) -> Step | Case:
    """The call; as a finished case unless gradients are checked, so that its flags stay."""
    return call(data, **options) if draw.smooth else Case.of(step(draw.spelling, data, **options))


def _copying(draw: Draw, probability: float) -> dict[str, Any]:
    if not draw.sometimes(probability):
        return {}
    return {"copy": draw.varied({True: 3, False: 2, None: 1})}


def _device(draw: Draw, probability: float) -> dict[str, Any]:
    return {"device": draw.varied([DEVICE, "cpu", None])} if draw.sometimes(probability) else {}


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

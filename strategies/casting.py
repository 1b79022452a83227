"""Cases for conversions to another dtype or device."""

from typing import Any

from torchconform.reference.casting import SHORTHANDS, TENSOR_TYPES
from torchconform.reference.core.case import DEVICE, Constant, Input, Step, call
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.copying import anywhere, cast_partner, cast_source, shape_and_format
from torchconform.strategies.core.draw import Draw


def to(draw: Draw) -> Step:
    shape, options = shape_and_format(draw, 0.3)
    dtype = _target(draw)
    form = draw.varied({"dtype": 5, "both": 2, "device": 2, "other": 2, "neither": 0.5})
    input = _source(draw, shape, dtype)
    device = draw.varied([DEVICE, "cpu"])
    flags = {"non_blocking": draw.sometimes(0.3), "copy": draw.sometimes(0.6)}
    leading: dict[str, dict[str, Any]] = {
        "dtype": {"dtype": dtype},
        "both": {"device": device, "dtype": dtype},
        "device": {"device": device},
        "other": {"other": _model(draw, dtype)},
        "neither": {},
    }
    if form in ("dtype", "both", "other") and draw.sometimes(0.1):
        return call(input, *leading[form].values(), *flags.values(), **options)
    options |= {name: flag for name, flag in flags.items() if draw.sometimes(0.35)}
    if form != "other" and draw.sometimes(0.3):
        return call(input, **leading[form], **options)
    return call(input, *leading[form].values(), **options)


def shorthand(draw: Draw) -> Step:
    shape, options = shape_and_format(draw, 0.15)
    return call(_source(draw, shape, SHORTHANDS[draw.spelling.removeprefix("Tensor.")]), **options)


def type_(draw: Draw) -> Step:
    name = draw.varied(list(TENSOR_TYPES))
    wanted = draw.varied({cast_partner(draw, 0.8): 3, name: 1, Constant(name): 1})
    input = _source(draw, draw.shape(), wanted if isinstance(wanted, DType) else TENSOR_TYPES[name])
    options = {"non_blocking": draw.sometimes(0.5)} if draw.sometimes(0.2) else {}
    if draw.sometimes(0.2):
        return call(input, dtype=wanted, **options)
    return call(input, wanted, **options)


def type_as(draw: Draw) -> Step:
    dtype = _target(draw)
    return call(_source(draw, draw.shape(), dtype), _model(draw, dtype))


def cpu(draw: Draw) -> Step:
    shape, options = shape_and_format(draw, 0.25)
    return call(_source(draw, shape, draw.dtype), **options)


def cuda(draw: Draw) -> Step:
    shape, options = shape_and_format(draw, 0.25)
    input = anywhere(draw, draw.tensor(shape), on_host=0.8)
    placing = {"device": draw.varied([DEVICE, "cuda", None]), "non_blocking": draw.sometimes(0.5)}
    if draw.sometimes(0.2):
        return call(input, *placing.values(), **options)
    return call(input, **(draw.optional(**placing) if draw.sometimes(0.5) else {}), **options)


def _target(draw: Draw) -> DType:
    """A shell dtype is the target more often than the source, since that is where casts round."""
    dtype = cast_partner(draw, 0.8)
    if draw.dtype.is_shell and draw.sometimes(0.7):
        draw.dtype, dtype = dtype, draw.dtype
    return dtype


def _source(draw: Draw, shape: Shape, target: DType) -> Input:
    return anywhere(draw, cast_source(draw, shape, draw.dtype, target))


def _model(draw: Draw, dtype: DType) -> Input:
    """A tensor that only lends its dtype and device."""
    return anywhere(draw, draw.tensor(draw.varied([(2,), (), (0,), (3, 2)]), dtype), on_host=0.3)

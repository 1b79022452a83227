"""Cases for optimisers and for the clipping of gradients."""

from dataclasses import replace
from math import inf, prod
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape, dense_strides
from torchconform.strategies.core.draw import Draw

_ORDINARY = ("eighths", "uniform", "small", "sparse")
_RATES = (0.5, 0.1, 1e-3, 1.0, 0.0)
_DECAYS = (0.25, 0.01, 0.0)
_IMPLEMENTATIONS: dict[tuple[str, ...], float] = {(): 2, ("foreach",): 3, ("fused",): 4}


def sgd(draw: Draw) -> Step:
    options: dict[str, Any] = {"lr": draw.varied(_RATES)}  # old releases have no default
    if draw.sometimes(0.65):
        options["momentum"] = -0.5 if draw.breaks(0.01) else draw.varied([0.5, 0.9, 1.0])
        if draw.sometimes(0.35):
            options["nesterov"] = True
    if draw.breaks(0.03) if "nesterov" in options else draw.sometimes(0.4):
        options["dampening"] = draw.varied([0.25, 0.9, 1.0])
    return _training(draw, options, {"momentum": 0.75})


def adam(draw: Draw) -> Step:
    betas: Any = draw.varied([(0.5, 0.75), (0.9, 0.999), (0.9, 0.95), (0.0, 0.0), (0.25, 0.5)])
    if draw.breaks(0.01):
        betas = draw.varied([(1.0, 0.5), (0.5, -0.5)])
    elif draw.sometimes(0.05):
        betas = tuple(Input.of(beta, dtypes.float32) for beta in betas)
    eps = -1e-8 if draw.breaks(0.005) else draw.varied([1e-3, 0.5, 1e-8, 1e-6, 0.0])
    options = draw.optional(lr=draw.varied(_RATES), betas=betas, eps=eps)
    if draw.sometimes(0.4):
        options["amsgrad"] = True
    if draw.sometimes(0.02):
        options["capturable"] = True
    if draw.spelling == "builtins.Adam" and draw.sometimes(0.15):
        options["decoupled_weight_decay"] = True
    return _training(draw, options, {"betas": (0.75, 0.5), "amsgrad": True})


def _training(draw: Draw, options: dict[str, Any], of_group: dict[str, Any]) -> Step:
    """Some steps on some parameters. A second group of those may have options of its own."""
    chosen = ("fused", "foreach") if draw.breaks(0.01) else draw.varied(_IMPLEMENTATIONS)
    options |= dict.fromkeys(chosen, True) or draw.optional(foreach=False)
    if draw.sometimes(0.5):
        options["weight_decay"] = -0.5 if draw.breaks(0.01) else draw.varied(_DECAYS)
    if draw.sometimes(0.3):
        options["maximize"] = True
    params = [] if draw.breaks(0.005) else _parameters(draw)
    if params and draw.breaks(0.01):
        options["lr"] = -0.5
    elif "lr" in options and draw.sometimes(0.1):
        options["lr"] = Input.of(options["lr"], dtypes.float32)
    is_large = sum(param.numel() for param in params) > 10_000
    count, lacking = draw.one_of({1: 2, 2: 3, 3: 3, 6: 0.7}), draw.varied({0.0: 4, 0.3: 1})
    grads = [_gradients(draw, params, lacking) for _ in range(min(count, 2) if is_large else count)]
    if len(params) < 2 or not draw.sometimes(0.3):
        return call(params, grads, **options)
    own = draw.optional(lr=0.25, weight_decay=0.125, **of_group)
    return call([{"params": params[:1]}, {"params": params[1:], **own}], grads, **options)


def clip_grad_norm_(draw: Draw) -> Step:
    params = _parameters(draw)
    grads = _gradients(draw, params, draw.varied({0.0: 4, 0.3: 1}))
    options = draw.optional(
        norm_type=draw.varied([2.0, 2, 1, inf, "inf", 3.0, 0.5]),
        error_if_nonfinite=draw.sometimes(0.3),
        foreach=draw.varied([None, True, False]),
    )
    return call(params, grads, draw.varied([1.0, 0.1, 5, 100.0, 1e-3, 0.0, inf]), **options)


def _parameters(draw: Draw) -> list[Input]:
    """Mostly dense, as those of a model are, and of one dtype."""
    count, mixed = draw.one_of({1: 3, 2: 3, 3: 2}), draw.varied({0.0: 5, 0.5: 1})
    params = []
    for _ in range(count):
        shape = draw.shape(max_rank=4, large=draw.chance(0.3))
        dtype = draw.other_dtype(mixed, dtypes.FLOATS)
        param = draw.tensor(shape, dtype, values=draw.or_any(_ORDINARY), writable=True)
        param = _laid_out(param, dense_strides(shape)) if draw.sometimes(0.7) else param
        params.append(draw.tracking(replace(param, conj=False, neg=False), 0.7))
    return params


def _gradients(draw: Draw, params: list[Input], lacking: float) -> list[Input | None]:
    return [None if draw.sometimes(lacking) else _gradient(draw, param) for param in params]


def _gradient(draw: Draw, param: Input) -> Input:
    """Mostly laid out as autograd does it: like its parameter, if that is dense."""
    grad = draw.tensor(param.shape, param.dtype, values=draw.or_any(_ORDINARY), writable=True)
    if draw.sometimes(0.06):
        return grad
    reach = sum((size - 1) * stride for size, stride in zip(param.shape, param.strides))
    strides = param.strides if reach + 1 == param.numel() else dense_strides(param.shape)
    return replace(_laid_out(grad, strides), conj=False, neg=False)


def _laid_out(tensor: Input, strides: Shape) -> Input:
    """In a storage of its own size, under dense strides."""
    fill, size = tensor.contents, prod(tensor.shape)
    assert isinstance(fill, Fill)
    fill = replace(fill, placed=tuple((at % size, value) for at, value in fill.placed))
    return replace(tensor, strides=strides, offset=0, size=size, contents=fill)

"""Dropout. Which elements it drops is open; the gradient follows the mask that torch drew."""

from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from torchconform.reference.core.accuracy import UNSPECIFIED, allow_backward_roundings, finite_size
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import held, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.statistics import Trials
from torchconform.reference.core.tensor import Breach, Tensor, new
from torchconform.reference.random import drawn

_ROUNDINGS = 1.25  # in eps: 1 - p and its reciprocal may each be stored in the input's dtype
_GRAIN = 2.0**-23  # of the uniform number that p is compared with


@models("F.dropout torch.dropout torch.dropout_")
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _dropped(input, input.ndim, p, training, inplace)


@models("F.dropout2d torch.feature_dropout torch.feature_dropout_")
def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Three dims are a batch of sequences, as its docs warn."""
    unspecified_if(input.ndim not in (3, 4), "a rank that is deprecated")
    return _dropped(input, 2, p, training, inplace)


def _dropped(input: Tensor, dims: int, p: float, training: bool, inplace: bool) -> Tensor:
    """The first `dims` dims number the units, each of which is kept or dropped as a whole."""
    unspecified_if(inplace, "inplace by position")
    require(0 <= p <= 1, "rejects-probability")
    values, dtype = input.values, input.dtype
    if not (training and p and values.size):
        unspecified_if(input.requires_grad and input.is_leaf, "whether a leaf itself is returned")
        return replace(new(values, dtype), sharing_promised=False)
    scale = 1 / (1 - p) if p < 1 else 0.0
    unspecified_if(not dtype.is_floating_point or scale > dtype.max, "a scale that does not fit")
    units = input.shape[:dims]
    if not terms().rounding:
        return new(scale * _masked(values, prod(units)), dtype)
    allow_backward_roundings(2)
    scaled = values.reshape(prod(units), -1) * scale
    # A unit of zeros does not show whether it was kept, and 0 times infinity may be NaN.
    shows, may_show = (np.isfinite(scaled) & (scaled != 0)).any(1), (scaled != 0).any(1)
    kept = Trials(
        lambda result: (np.abs(result) > 0).reshape(*units, -1).any(-1),
        f"({{}}.abs() > 0).reshape{(*units, -1)}.any(-1)",
        shows.reshape(units) * (1 - p - _GRAIN),
        may_show.reshape(units) * (1 - p + _GRAIN),
    )
    blank = new(scaled.reshape(input.shape), dtype, UNSPECIFIED)
    blank.place = input.place
    return drawn(blank, ("dropout", input, dims, p), [kept], partial(_neither, scaled, dtype))


def _masked(values: Array, units: int) -> Array:
    """Under the mask that torch's result shows. Where that hides it, a kink allows either slope."""
    rows = values.reshape(units, -1)
    result = rows if terms().given is None else terms().given.reshape(units, -1)
    kept, hidden = held(((result != 0).any(1, keepdims=True), ~rows.any(1, keepdims=True)))
    return np.where(hidden, np.maximum(rows, 0), rows * kept).reshape(values.shape)


def _neither(scaled: Array, dtype: DType, result: Array) -> Breach | None:
    """Each row of `scaled` is what a unit becomes if it is kept."""
    rows, slack = result.reshape(scaled.shape), _ROUNDINGS * dtype.eps * finite_size(scaled)
    with np.errstate(over="ignore"):
        low, high = dtype.round(scaled - slack), dtype.round(scaled + slack)
    undefined = np.isnan(rows) & ~np.isfinite(scaled)
    as_kept = ((low <= rows) & (rows <= high)) | (undefined & np.isnan(scaled))
    as_dropped = (rows == 0) | undefined
    if (fits := as_kept.all(1) | as_dropped.all(1)).all():
        return None
    unit = int(fits.argmin())
    at, other = int(as_kept[unit].argmin()), int(as_dropped[unit].argmin())
    found, witness = (f"{{}}.flatten()[{unit * len(rows[unit]) + k}].item()" for k in (at, other))
    wanted = dtype.round(scaled[unit, at]).item()
    message = f"{found} is {rows[unit, at].item()!r}, should be {wanted!r} unless {witness} is 0"
    kept = f"{low[unit, at].item()!r} <= {found} <= {high[unit, at].item()!r}"
    return Breach(message, f"{kept} or {witness} == 0")

"""Says whether two results for the same inputs differ by more than rounding, and how."""

from __future__ import annotations

import contextlib
import ctypes
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchconform.worker import rounding
from torchconform.worker.lockstep.tensors import dense, found_in

_CHUNK = 2**20  # elements, so that temporaries stay small
_MASK = 1e3  # elements beyond this size set the scale only if they differ themselves
_M_PERTURB = -6  # glibc then fills fresh memory with a given byte


class Gap(NamedTuple):
    largest: float = 0.0  # difference between finite elements
    size: float = 0.0  # of old's largest finite element
    exact: bool = False  # whether what differs cannot be rounding: integers, NaN or infinity
    symptom: str = "values"

    def units(self, eps: float) -> float:
        if self.exact or not eps:
            return math.inf if self.exact or self.largest else 0.0
        return self.largest / rounding.ulp(eps, max(self.size, 2.0**-126))


def _pairs(old: Tensor, new: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """In chunks of real numbers that have at least single precision."""
    flat = [torch.view_as_real(x) if x.is_complex() else x for x in (old, new.detach())]
    wide = torch.float64 if any(x.dtype is torch.float64 for x in flat) else torch.float32
    wide = wide if flat[0].is_floating_point() else torch.float64
    chunks = (x.reshape(-1).split(_CHUNK) for x in flat)
    return ((a.to(wide), b.to(wide)) for a, b in zip(*chunks))


def _largest(tensor: Tensor) -> float:
    low, high = torch.aminmax(tensor)
    return max(high.item(), -low.item())


def measure(old: Tensor, new: Tensor) -> Gap:
    """Of two dense tensors whose bytes differ."""
    largest = size = 0.0
    for a, b in _pairs(old, new):
        gap, top = _largest(a - b), _largest(a)
        if not math.isfinite(gap) or top > _MASK:
            same = (a == b) | (a.isnan() & b.isnan())
            if not (same | (a.isfinite() & b.isfinite())).all():
                return Gap(exact=True, symptom=_symptom(a[~same], b[~same]))
            gap = _largest((a - b).masked_fill(same, 0))
            top = max(_largest(a.masked_fill(same, 0)), min(_largest(a.nan_to_num(0, 0, 0)), 1.0))
        largest, size = max(largest, gap), max(size, top)
    return Gap(largest, size, not (old.is_floating_point() or old.is_complex()))


def _symptom(old: Tensor, new: Tensor) -> str:
    if (old.isfinite() & ~new.isfinite()).any():
        return "not finite"
    return "finite" if (~old.isfinite() & new.isfinite()).any() else "other infinity"


def share_beyond(old: Tensor, new: Tensor, allowed: float) -> float:
    """Of the elements, how many differ by more."""
    beyond = total = 0
    for a, b in _pairs(old, new):
        close = ((a - b).abs() <= allowed) | (a == b) | (a.isnan() & b.isnan())
        beyond, total = beyond + a.numel() - int(close.sum()), total + a.numel()
    return beyond / total


def is_other_distribution(old: Tensor, new: Tensor) -> bool:
    """Of independent draws: whether mean or spread differ by far more than chance allows."""
    a, b = (x.double() for x in next(_pairs(old, new)))
    if a.numel() < 256:
        return False
    for gaps in (a - b, a * a - b * b):
        if abs(gaps.mean().item()) > 8 * gaps.std().item() / math.sqrt(a.numel()):
            return True
    return False


class Rerun(NamedTuple):
    """Makes the call again on this build, to get one of its results or gradients."""

    func: Any
    args: Any
    kwargs: Any
    position: int
    upstream: dict[int, Tensor] | None  # the results' gradients, if an input's is wanted
    is_sum: bool

    def __call__(self, convert: Callable[[Tensor], Tensor], weigh: Any = None) -> Tensor | None:
        def converted(tensor: Tensor) -> Tensor:
            is_float = tensor.is_floating_point() or tensor.is_complex()
            made = convert(tensor.detach()) if is_float else tensor
            return made.requires_grad_() if is_float and tensor.requires_grad else made

        try:
            with _quietly(), torch.set_grad_enabled(self.upstream is not None):
                args, kwargs = mapped((self.args, self.kwargs), converted)
                results = found_in((self.func(*args, **kwargs),), [])
                if self.upstream is None:
                    return dense(results[self.position].detach())
                weights = [(weigh or convert)(each.detach()) for each in self.upstream.values()]
                [gradient] = torch.autograd.grad(
                    [results[k] for k in self.upstream],
                    found_in((args, kwargs), [])[self.position],
                    weights,
                )
                return dense(gradient)
        except Exception:  # there is no such kernel, or the call refuses the other dtype
            return None


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def mapped(value: Any, convert: Callable[[Tensor], Any], done: Any = None) -> Any:
    """A tensor that is there twice is converted once."""
    done = {} if done is None else done
    if isinstance(value, Tensor):
        if id(value) not in done:
            done[id(value)] = convert(value)
        return done[id(value)]
    if type(value) is dict:
        return {key: mapped(item, convert, done) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(mapped(item, convert, done) for item in value)
    return value


def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def _wide_size(tensor: Tensor) -> Tensor:
    return _wide(tensor.abs().to(tensor.dtype))


def second_opinion(old: Tensor, new: Tensor, gap: Gap, eps: float, rerun: Rerun) -> str | None:
    """ "rounding", "wrong" or "differs"; None if a rerun in float64 has no say."""
    truth = rerun(_wide) if eps >= rounding.SINGLE and not gap.exact else None
    if truth is None or truth.shape != old.shape or truth.element_size() <= old.element_size():
        return None
    differing = old != new
    errors = [(_wide(side) - truth)[differing].abs().nan_to_num(0, 0, 0) for side in (old, new)]
    worst = errors[0].max().item(), errors[1].max().item()
    sizes = None
    if rerun.is_sum or rerun.upstream is not None:
        sizes = rerun(_wide_size if rerun.is_sum else _wide, _wide_size)
    terms = 0.0 if sizes is None else sizes[differing].abs().nan_to_num(0, 0, 0).max().item()
    if rounding.is_explained(gap.largest, eps, gap.size, worst, terms):
        return "rounding"
    is_obvious = gap.units(eps) > rounding.piled_up(eps)
    if not is_obvious and min(worst) > 16 * gap.largest:  # as for eigenvectors of another sign
        return "rounding"
    return "wrong" if is_obvious and worst[1] > 16 * worst[0] else "differs"


def repeats(new: Tensor, eps: float, rerun: Rerun) -> bool:
    """Fresh memory is soiled meanwhile, so that reading it shows."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)
    mallopt(_M_PERTURB, 0xA5)
    try:
        again = rerun(lambda tensor: tensor)
    finally:
        mallopt(_M_PERTURB, 0)
    if again is None or (again.shape, again.dtype) != (new.shape, new.dtype):
        return True
    if not eps:
        return bool(torch.equal(again, new))
    return measure(new, again).units(eps) <= rounding.piled_up(eps)

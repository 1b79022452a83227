"""What the gate takes for rounding, between two builds that got the same inputs.

The gate's own process imports this too, so it needs no torch.
"""

from __future__ import annotations

import math

SINGLE = 2.0**-23
FEW = 16  # ulp: what the steps of a formula add up to, if each of them rounds


def ulp(eps: float, size: float, terms: float = 0.0) -> float:
    """The unit of rounding, at the precision `eps`.

    `size` is that of a result's largest element, since beside a sum that cancels any error is
    vast. `terms` is the size of what cancelled, which is added up in at least single precision.
    """
    return eps * size + min(eps, SINGLE) * terms


def strict(eps: float) -> float:
    """In ulp: what one formula may differ by. Halves are computed in single, and rounded once."""
    return 2 if eps > SINGLE else FEW


def plain(eps: float) -> float:
    """In ulp: what needs no second look. Nothing wider could vouch for a long sum in float64."""
    return strict(eps) if eps >= SINGLE else 2**16


def unchecked(eps: float) -> float:
    """In ulp: what passes where no rerun in float64 can say more."""
    return plain(eps) * (2 if eps > SINGLE else 16)


def piled_up(eps: float) -> float:
    """In ulp: half of the digits, which a long chain of operations may lose."""
    return 1 / math.sqrt(eps)


def is_explained(
    gap: float, eps: float, size: float, errors: tuple[float, float], terms: float = 0.0
) -> bool:
    """`errors` are old's and new's against float64. `terms` is a sum's size before it cancels."""
    old, new = errors
    noise = max(ulp(eps, size), ulp(eps, 0, terms / 4))
    if min(errors) <= math.sqrt(eps) * max(size, terms):  # or else float64 computes something else
        noise = max(noise, min(errors))
    if size + gap <= eps * terms / 16:  # it cancelled to nothing, and only noise is left
        return True
    is_closer = new < old and gap <= unchecked(eps) * ulp(eps, size)
    return is_closer or gap <= (4 if eps > SINGLE else FEW) * noise

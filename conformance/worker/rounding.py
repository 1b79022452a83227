"""What lockstep and replay take for rounding, between two builds that got the same inputs.

A unit is the precision `eps` times the size of a result's largest element: beside a sum that
cancels, any error is vast. The judge imports this too, so it needs no torch.
"""

from __future__ import annotations

import math

SINGLE = 2.0**-23


def plain(eps: float) -> float:
    """In units: what needs no second look. Halves are computed in single, and rounded once."""
    return 2 if eps > SINGLE else 16 if eps == SINGLE else 2**16


def unchecked(eps: float) -> float:
    """In units: what passes where no rerun in float64 can say more."""
    return plain(eps) * (2 if eps > SINGLE else 16)


def piled_up(eps: float) -> float:
    """In units: half of the digits, which a long chain of operations may lose."""
    return 1 / math.sqrt(eps)


def is_explained(
    gap: float, eps: float, size: float, errors: tuple[float, float], terms: float = 0.0
) -> bool:
    """`errors` are old's and new's against float64. `terms` is a sum's size before it cancels."""
    old, new = errors
    noise = max(eps * size, min(eps, SINGLE) * terms / 4)
    if min(errors) <= math.sqrt(eps) * max(size, terms):  # or else float64 computes something else
        noise = max(noise, min(errors))
    if size + gap <= eps * terms / 16:  # it cancelled to nothing, and only noise is left
        return True
    is_closer = new < old and gap <= unchecked(eps) * eps * size
    return is_closer or gap <= (4 if eps > SINGLE else 16) * noise

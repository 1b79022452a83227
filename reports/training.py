"""The geometry of the smoke test's curves and digits, for inline SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_SIDE = 28
_SHADES = 4


@dataclass(frozen=True)
class Curve:
    """Points in a box of 100 by 100 whose axes start at zero."""

    points: list[tuple[float, float]]
    right: float
    top: float


def curve(values: Sequence[tuple[float, float]], top: float = 0) -> Curve:
    right = max(x for x, _ in values) or 1
    top = _rounded_up(max(top, *(y for _, y in values)))
    points = [(round(100 * x / right, 2), round(100 - 100 * y / top, 2)) for x, y in values]
    return Curve(points, right, top)


def _rounded_up(top: float) -> float:
    """To one significant digit, so that the axis has plain labels."""
    if not 1e-9 < top < 1e9:
        return top or 1
    unit = 10 ** math.floor(math.log10(top))
    return math.ceil(top / unit) * unit


def strokes(pixels: bytes) -> dict[float, str]:
    """An SVG path for each opacity."""
    paths: dict[float, str] = {}
    for k, level in enumerate(pixels[: _SIDE**2]):
        if opacity := round(level / 255 * _SHADES) / _SHADES:
            paths[opacity] = paths.get(opacity, "") + f"M{k % _SIDE} {k // _SIDE}h1v1h-1z"
    return paths

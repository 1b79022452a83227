"""Cases for outer and cross products, and for distances."""

from math import inf
from typing import Any

from torchconform.reference.blas_vectors import MODES
from torchconform.reference.core.case import Step, call
from torchconform.reference.core.shapes import inserted, replaced
from torchconform.strategies.blas import matrix_sizes
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw

_ORDERS = {2.0: 6, 1.0: 2, inf: 2, 0.0: 1, 3: 1, 1.5: 1, 0.5: 1, 2.5: 0.5}
#: Either side of the 25 rows at which the method changes, and of a vector register's width.
_ROWS, _COORDINATES = (26, 25, 33, 70), (8, 9, 17, 33)


def outer(draw: Draw) -> Step:
    rows, _, columns = matrix_sizes(draw)
    shape = draw.one_of([(), (columns, 1)]) if draw.breaks(0.04) else (columns,)
    a, b = draw.tensor((rows,)), draw.tensor(shape, draw.other_dtype(0.2))
    return passing(
        draw, a, ["vec2"], {"vec2": a if a.shape == shape and draw.sometimes(0.2) else b}
    )


def cross(draw: Draw) -> Step:
    batch = draw.shape(0, 3, large=draw.sometimes(0.3))
    dim, other = draw.integer(0, len(batch)), draw.broadcastable(batch)
    shapes = [batch, (1,) * (len(batch) - len(other)) + other]
    lengths = draw.one_of([(2, 2), (3, 1), (1, 3), (4, 3)]) if draw.breaks() else (3, 3)
    a, b = (draw.tensor(inserted(shape, dim, n)) for shape, n in zip(shapes, lengths))
    a, b = (b, a) if draw.sometimes(0.3) else (a, a if draw.sometimes(0.05) else b)
    is_linalg = "linalg" in draw.spelling
    if (dim == len(batch) if is_linalg else 3 not in batch[:dim]) and draw.sometimes(0.5):
        return call(a, b)
    dim = a.ndim if draw.breaks(0.03) else dim - a.ndim * draw.sometimes(0.4)
    return call(a, b, dim=dim) if is_linalg or draw.sometimes(0.5) else call(a, b, dim)


def cdist(draw: Draw) -> Step:
    batch = tuple(min(draw.size(), 3) for _ in range(draw.one_of({0: 4, 1: 3, 2: 1.5})))
    rows = [draw.varied(_ROWS) if draw.sometimes(0.15) else draw.size() for _ in range(2)]
    width = draw.varied(_COORDINATES) if draw.sometimes(0.25) else draw.size()
    if min(rows) > 24:
        batch, width = batch[:1], min(width, 9)
    shapes = [(*batch, rows[0], width), (*draw.broadcastable(batch), rows[1], width)]
    if draw.breaks(0.04):
        shapes[1] = draw.one_of([(width,), replaced(shapes[1], len(shapes[1]) - 1, width + 1)])
    a, b = (draw.matrices(draw.tensor(shape)) for shape in shapes)
    a, b = (b, a) if draw.sometimes(0.4) else (a, a if draw.sometimes(0.15) else b)
    options: dict[str, Any] = draw.optional(p=draw.varied(_ORDERS), compute_mode=draw.varied(MODES))
    if draw.breaks(0.03):
        options |= draw.one_of([{"p": -1.0}, {"compute_mode": "use_mm"}])
    return passing(draw, a, ("x2", "p", "compute_mode"), {"x2": b} | options)

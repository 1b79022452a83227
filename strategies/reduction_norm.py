"""Cases for vector norms."""

from math import inf

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Step
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import along, reducing

_ORDERS = {2: 4, 1: 4, inf: 3, -inf: 1.5, 0: 1.5, 3: 1.5, 0.5: 1, 2.5: 1, -1: 1, -2: 0.5, 20: 1.5}


def norm(draw: Draw) -> Step:
    if draw.breaks(0.03):
        draw.dtype = draw.varied((*dtypes.INTEGERS, dtypes.bool_))
    input, dim = reducing(draw, single=0.15)
    name = "ord" if draw.spelling.endswith("vector_norm") else "p"
    options = along(draw, dim)
    if name == "p" and draw.sometimes(0.1):
        options[name] = draw.varied(["fro", None])
    elif draw.sometimes(0.88):
        order = draw.varied(_ORDERS)
        # The powers in a derivative need not fit the dtype, least of all half precision.
        if draw.smooth and (order == 20 or (-inf < order < 1 and input.dtype.eps > 1e-4)):
            order = 3
        options[name] = float(order) if draw.sometimes(0.3) else order
    if draw.sometimes(0.2):
        wider = dtypes.COMPLEX if input.dtype.is_complex else (dtypes.float64, dtypes.float32)
        options["dtype"] = draw.varied(dtypes.ALL if draw.sometimes(0.2) else (*wider, input.dtype))
    return passing(draw, input, (name, "dim", "keepdim"), options)

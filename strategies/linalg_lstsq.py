"""Cases for least squares and the pseudoinverse."""

from typing import Any

from torchconform.reference.core.case import Case, Input, Step, call, step
from torchconform.reference.linalg_lstsq import DRIVERS
from torchconform.strategies.core import matrices
from torchconform.strategies.core.arguments import without_out
from torchconform.strategies.core.draw import Draw

#: Between rounding and the least singular value, or in the midst of them.
_TOLERANCES = {1e-3: 3, 0.3: 1, 0.0: 0.5}
_KINDS = {**matrices.ANY, "low-rank": 4, "zero-line": 2}
_SMOOTH_KINDS = {"conditioned": 4, "low-rank": 1}


def lstsq(draw: Draw) -> Step:
    *batch, rows, columns = matrices.shape(draw, square=False)
    batches = [batch, [1 if draw.sometimes(0.1) else size for size in batch]]
    own, other = batches[:: draw.varied([1, -1])]
    a = matrices.general(draw, (*own, rows, columns), matrices.REGULAR if draw.smooth else _KINDS)
    shape = (
        (*own, rows) if draw.sometimes(0.25) else (*other, rows + draw.breaks(0.03), draw.size())
    )
    options = draw.optional(rcond=draw.varied(_TOLERANCES), driver=draw.varied(DRIVERS))
    if draw.breaks(0.02):
        options["driver"] = "gesv"
    is_alone = draw.smooth or draw.sometimes(0.15)
    function = "builtins.lstsq_solution" if is_alone else "torch.linalg.lstsq"
    return step(function, matrices.operand(draw, a), matrices.right_side(draw, shape), **options)


def pinv(draw: Draw) -> Step | Case:
    is_linalg = "linalg" in draw.spelling or draw.sometimes(0.6)
    is_hermitian = is_linalg and draw.chance(0.25)
    shape = matrices.shape(draw, square=is_hermitian)
    if is_hermitian:
        a = matrices.hermitian(draw, shape, negative=draw.varied([0.4, 0]))
        a = a if draw.smooth else matrices.with_unread_triangle(draw, a, upper=True)
    else:
        a = matrices.general(draw, shape, _SMOOTH_KINDS if draw.smooth else _KINDS)
    A = matrices.operand(draw, a)
    if not is_linalg:
        made = call(A, **draw.optional(rcond=draw.varied(_TOLERANCES)))
        return without_out(draw, made, "torch.pinverse")
    names = draw.varied([["rtol"], [], ["atol"], ["atol", "rtol"], ["rcond"]])
    options: dict[str, Any] = {name: draw.varied(_TOLERANCES) for name in names}
    if not draw.smooth and draw.sometimes(0.2):
        options = {name: Input.of(value, A.dtype.real) for name, value in options.items()}
    return step("torch.linalg.pinv", A, **options, **({"hermitian": True} if is_hermitian else {}))

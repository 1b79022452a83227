"""Cases for diagonals and triangles."""

from dataclasses import replace
from math import prod

from torchconform.reference.core.case import Case, Step, call
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import takes_out, with_out

_MOST_SPARE = 200_000


def _matrix(draw: Draw) -> Shape:
    """Often with both sides long, so that the diagonal is long too."""
    if not draw.sometimes(0.2):
        return draw.shape(2, 2)
    side = draw.varied({17: 3, 33: 3, 67: 2, 130: 1, 190: 0.7, 300: 0.3})
    return side + draw.varied([0, 5, -3]), side + draw.varied([0, 2])


def triangle(draw: Draw) -> Step | Case:
    """For `tril` and `triu`."""
    if draw.breaks(0.03):
        return call(draw.tensor(draw.shape(max_rank=1)))
    shape = draw.shape(min_rank=3) if draw.chance(0.55) else _matrix(draw)
    input = draw.tensor(shape)
    if draw.in_place and draw.sometimes(0.2):
        dim = draw.varied(range(len(shape)))
        input = replace(input, strides=replaced(input.strides, dim, 0))
    made = spelled(draw, input, diagonal=_diagonal(draw, *shape[-2:]))
    if draw.sometimes(0.2):
        made = call(input)
    if len(shape) < 4 or draw.smooth or not takes_out(draw.spelling):
        return made
    made = replace(made, function=draw.spelling)
    return _with_spare_out(made, draw) if draw.sometimes(0.5) else Case.of(made)


def _with_spare_out(made: Step, draw: Draw) -> Case:
    """Torch steps through several batch dims of `out=` by the last one's stride alone.

    Spare storage turns what would overrun the heap into a stray write that can be seen. A lazily
    conjugated `out=` would be swapped for a tight copy.
    """
    case = with_out(made, draw)
    out = case.inputs[-1]
    spare = prod(out.shape[:-2]) * max(out.strides[-3], 1) if out.numel() else 0
    if spare > _MOST_SPARE:
        return Case.of(made)
    roomy = replace(out, size=out.size + spare, conj=False)
    return case.with_inputs(lambda tensor: roomy if tensor is out else tensor)


def _diagonal(draw: Draw, rows: int, columns: int) -> int:
    """Near the main one, at a corner, or far outside the matrix."""
    near = [0, 1, -1, 2, -2, columns // 2, -(rows // 2)]
    corners = [columns - 1, columns, columns + 1, 1 - rows, -rows, -rows - 1]
    far = [2**31, -(2**31) - 1, 2**32 + 1, -(2**32)]
    among = draw.one_of([near, near, near, corners, corners, far])
    return int(draw.or_extreme(draw.varied(among)))


def trace(draw: Draw) -> Step:
    if draw.breaks(0.04):
        return call(draw.tensor(draw.shape(*draw.one_of([(0, 1), (3, 3)]))))
    return call(draw.tensor(_matrix(draw)))


def fill_diagonal_(draw: Draw) -> Step:
    if draw.breaks(0.05):
        shape = draw.shape(*draw.one_of([(0, 1), (3, 4)]))
    elif draw.chance(0.25):
        shape = (draw.size(),) * draw.one_of({3: 3, 4: 1})
    else:
        shape = _matrix(draw)
    arguments = {"fill_value": draw.scalar(draw.other_dtype(0.25), awkward=0.3)}
    if draw.chance(0.6):
        arguments["wrap"] = not draw.sometimes(0.25)
    return spelled(draw, draw.tensor(shape), **arguments)

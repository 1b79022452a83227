"""Cases for einsum and tensordot."""

from collections.abc import Sequence
from math import prod
from typing import Any

from torchconform.reference.blas_einsum import LETTERS
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.blas import matrix_sizes
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import SUMMABLE

#: What models write. The sizes of i, j and k are those of a matrix product.
_EVERYDAY = (
    "ij,jk->ik", "bij,bjk->bik", "bhij,bhkj->bhik", "bijh,bkjh->bhik", "...ij,...jk->...ik",
    "i,k->ik", "...i,k->...ik", "bhij,ikj->bhik", "bj,bj->b", "bi,ijk,bk->bj", "bij,j", "jj",
    "...jj->...j", "bhij->bjhi", "ij->", "bhij,hjk->bik",
)  # fmt: skip
_MOST_TERMS = 150_000


def einsum(draw: Draw) -> Step:
    terms, output, sizes = _invented(draw) if draw.chance(0.6) else _everyday(draw)
    batch = tuple(min(draw.size(), 3) for _ in range(draw.varied([1, 2, 0])))
    shapes = [_shape(draw, term, sizes, batch) for term in terms]
    if any(shapes) and draw.breaks(0.04):
        k = draw.varied([k for k, shape in enumerate(shapes) if shape])
        shapes[k] = draw.varied([(*shapes[k][:-1], shapes[k][-1] + 2), shapes[k][1:]])
    elif draw.breaks(0.03):
        output = (output or "") + draw.varied(["y", (output or "y")[-1], "......"])
    operands = _operands(draw, shapes)
    if draw.sometimes(0.15) and "." not in (output or "").replace("...", ""):
        pairs = [each for x, term in zip(operands, terms) for each in (x, _sublist(term))]
        return call(*pairs, *([] if output is None else [_sublist(output)]))
    gap = draw.varied({"": 3, " ": 1})
    equation = f",{gap}".join(terms) + ("" if output is None else f"{gap}->{gap}{output}")
    return call(equation, operands) if draw.sometimes(0.12) else call(equation, *operands)


def tensordot(draw: Draw) -> Step:
    rows, inner, columns = matrix_sizes(draw)
    shared, left, right = (_split(draw, size) for size in (inner, rows, columns))
    if prod((*shared, *left, *right)) > _MOST_TERMS:
        shared, left, right = shared[:1], left[:1], right[:1]
    a, b = [*left, *shared], [*shared, *right]
    if shared and draw.sometimes(0.12):
        b[0] = 1
    elif shared and draw.breaks(0.04):
        b[0] += 2
    dims: Any = len(shared)
    if draw.sometimes(0.6):
        order_a, order_b = (_shuffled(draw, range(len(shape))) for shape in (a, b))
        back = draw.varied([0, 1])
        dims = draw.varied([tuple, list])(
            [
                [order_a.index(len(left) + k) - back * len(a) for k in range(dims)],
                [order_b.index(k) for k in range(dims)],
            ]
        )
        a, b = [a[d] for d in order_a], [b[d] for d in order_b]
    if draw.breaks(0.05):
        dims = draw.varied([-1, len(a) + 1, ([0], []), ([len(a)], [0]), ([0, 0], [0, -1])])
    operands = _operands(draw, [tuple(a), tuple(b)])
    if dims == 2 and draw.sometimes(0.5):
        return call(*operands)
    return call(*operands, dims=dims) if draw.sometimes(0.5) else call(*operands, dims)


def _everyday(draw: Draw) -> tuple[list[str], str | None, dict[str, int]]:
    left, arrow, output = draw.varied(_EVERYDAY).partition("->")
    sizes = dict(zip("ijk", matrix_sizes(draw)))
    if "jj" in left:
        sizes["j"] = min(sizes["j"], 130)
    most = 5 if prod(sizes.values()) < 2000 else 2 if prod(sizes.values()) < 30_000 else 1
    sizes |= {label: min(draw.size(), most) for label in "bh"}
    return left.split(","), output if arrow else None, sizes


def _invented(draw: Draw) -> tuple[list[str], str | None, dict[str, int]]:
    """Any subscripts at all, with diagonals, capitals and an ellipsis anywhere."""
    sizes = dict(zip(_shuffled(draw, "ijkaZB"), draw.shape(large=False)))
    small = [label for label, size in sizes.items() if size < 8]

    def some(labels: Sequence[str], share: float, ellipsis: float) -> list[str]:
        chosen = [label for label in labels if draw.sometimes(share)]
        return chosen + ["..."] * draw.sometimes(ellipsis)

    ellipsis, terms = draw.varied([0.0, 0.0, 0.7]), []
    for _ in range(draw.varied({2: 6, 1: 3, 3: 2, 4: 0.5})):
        own = some(list(sizes), 0.7, ellipsis)
        diagonal = some([label for label in small if label in own][:1], 0.15, 0)
        terms.append("".join(_shuffled(draw, own + diagonal)))
    used = [label for label in sizes if label in "".join(terms)]
    output = "".join(_shuffled(draw, some(used, 0.55, ellipsis)))
    return terms, None if draw.sometimes(0.25) else output, sizes


def _shape(draw: Draw, term: str, sizes: dict[str, int], batch: Shape) -> Shape:
    """A labelled dim now and then has size 1, and is broadcast."""
    own = {label: (1 if draw.sometimes(0.05) else size,) for label, size in sizes.items()}
    covered = batch[draw.varied([0, 0, 1]) :]
    dims = own | {".": replaced(covered, 0, 1) if covered and draw.sometimes(0.3) else covered}
    return tuple(size for label in term.replace("...", ".") for size in dims[label])


def _operands(draw: Draw, shapes: Sequence[Shape]) -> list[Input]:
    is_long = max(max(shape, default=0) for shape in shapes) > 15
    exact = not draw.smooth and draw.sometimes(0.45 if is_long or len(shapes) > 2 else 0.1)
    operands = [draw.tensor(shape, values=SUMMABLE if exact else None) for shape in shapes]
    if shapes[0] == shapes[-1] and draw.sometimes(0.15):
        operands[-1] = operands[0]
    return operands


def _split(draw: Draw, size: int) -> Shape:
    """None, one or two dims, in the place of a matrix's one."""
    return (size, min(draw.size(), 3))[: draw.one_of({1: 4, 2: 3, 0: 1.5})]


def _shuffled(draw: Draw, items: Sequence[Any]) -> list[Any]:
    left = list(items)
    return [left.pop(draw.varied(range(len(left)))) for _ in items]


def _sublist(term: str) -> list[Any]:
    return [... if label == "." else LETTERS.index(label) for label in term.replace("...", ".")]

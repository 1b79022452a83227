"""Cases for square systems of linear equations, and for inverses."""

from torchconform.reference.core.case import Step, call, step
from torchconform.reference.core.conditioning import adjoint
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core import matrices
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw


def solve(draw: Draw) -> Step:
    shape, options = (
        matrices.shape(draw, threaded=0.012),
        draw.optional(left=not draw.sometimes(0.4)),
    )
    left = options.get("left", True)
    if left and draw.sometimes(0.3):
        shapes = shape, draw.varied([shape[:-1], shape[-2:-1]])
    else:
        shapes = system(draw, shape, left)
    a = matrices.general(draw, shapes[0], matrices.REGULAR if draw.smooth else matrices.ANY)
    return call(matrices.operand(draw, a), matrices.right_side(draw, shapes[1]), **options)


def solve_triangular(draw: Draw) -> Step:
    upper = draw.sometimes(0.5)
    options = draw.optional(left=not draw.sometimes(0.5), unitriangular=draw.sometimes(0.4))
    in_place = draw.in_place and not draw.smooth
    own, other = system(draw, matrices.shape(draw), options.get("left", True), grows=not in_place)
    b = matrices.right_side(draw, other)
    a = matrices.triangular(draw, own) * draw.varied([1, -1, 1j if draw.dtype.is_complex else 1])
    unit = options.get("unitriangular", False)
    a = matrices.with_unread_triangle(draw, a, upper=True, diagonal=unit)
    A = matrices.operand(draw, adjoint(a) if upper else a)
    if in_place:
        return step("builtins.solve_triangular_", b, A, upper=upper, **options)
    return step("torch.linalg.solve_triangular", A, b, upper=upper, **options)


def cholesky_solve(draw: Draw) -> Step:
    own, other = system(draw, matrices.shape(draw))
    options, a = draw.optional(upper=draw.sometimes(0.6)), matrices.triangular(draw, own)
    factor = matrices.operand(draw, adjoint(a) if options.get("upper") else a)
    b = matrices.right_side(draw, other)
    return passing(draw, b, ("input2", "upper"), {"input2": factor} | options)


def inv(draw: Draw) -> Step:
    kinds = matrices.REGULAR if draw.smooth else matrices.ANY
    return call(matrices.operand(draw, matrices.general(draw, matrices.shape(draw), kinds)))


def system(
    draw: Draw, shape: Shape, left: bool = True, *, grows: bool = True
) -> tuple[Shape, Shape]:
    """The shapes of A and B, of which either batch may be broadcast if B `grows`."""
    batches = [draw.broadcastable(shape[:-2]), shape[:-2]]
    own, other = batches[::-1] if grows and draw.sometimes(0.5) else batches
    count = draw.varied([17, 70]) if not draw.smooth and draw.sometimes(0.08) else draw.size()
    rows = shape[-2] + draw.breaks(0.03)
    return (*own, *shape[-2:]), (*other, *((rows, count) if left else (count, rows)))

"""Cases for decompositions. Those with a gradient use the forms whose results are unique."""

from torchconform.reference.core.case import Step, step
from torchconform.strategies.core import matrices
from torchconform.strategies.core.draw import Draw


def cholesky(draw: Draw) -> Step:
    a = matrices.hermitian(draw, matrices.shape(draw), negative=0.01 * draw.breaks(0.08))
    options = draw.optional(upper=draw.sometimes(0.6))
    if _is_unique(draw):
        return step("builtins.cholesky_of_hermitian_part", matrices.laid_out(draw, a), **options)
    return step("torch.linalg.cholesky", matrices.operand(draw, a), **options)


def qr(draw: Draw) -> Step:
    shape = matrices.shape(draw, square=False)
    a = matrices.general(
        draw, shape, {"conditioned": 3, "uniform": 1} if draw.smooth else matrices.ANY
    )
    if _is_unique(draw):
        mode = draw.varied(["reduced", "reduced" if shape[-2] > shape[-1] else "complete"])
        return step("builtins.unique_qr", matrices.laid_out(draw, a), **draw.optional(mode=mode))
    mode = "raw" if draw.breaks(0.02) else draw.varied(["reduced", "complete", "r"])
    return step("torch.linalg.qr", matrices.operand(draw, a), **draw.optional(mode=mode))


def eigh(draw: Draw) -> Step:
    a = matrices.hermitian(draw, matrices.shape(draw), negative=draw.varied([0.4, 0, 1]))
    options = draw.optional(UPLO=draw.varied("LUU"))
    if _is_unique(draw):
        return step("builtins.unique_eigh", matrices.laid_out(draw, a), **options)
    a = matrices.with_unread_triangle(draw, a, upper=options.get("UPLO") != "U")
    options = {"UPLO": "X"} if draw.breaks(0.02) else options
    function = draw.varied({"torch.linalg.eigh": 3, "torch.linalg.eigvalsh": 1})
    return step(function, matrices.operand(draw, a), **options)


def svd(draw: Draw) -> Step:
    shape = matrices.shape(draw, square=False)
    a = matrices.general(draw, shape, matrices.REGULAR if draw.smooth else matrices.ANY)
    options = draw.optional(full_matrices=draw.sometimes(0.3))
    if draw.sometimes(0.2):
        return step("torch.linalg.svdvals", matrices.operand(draw, a))
    if _is_unique(draw):
        return step("builtins.unique_svd", matrices.laid_out(draw, a), **options)
    return step("torch.linalg.svd", matrices.operand(draw, a), **options)


def _is_unique(draw: Draw) -> bool:
    return draw.smooth or draw.sometimes(0.1)

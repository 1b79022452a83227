"""Cases for determinants."""

from torchconform.reference.core.case import Case, Step, call
from torchconform.strategies.core import matrices
from torchconform.strategies.core.arguments import without_out
from torchconform.strategies.core.draw import Draw


def det(draw: Draw) -> Step | Case:
    """It is a polynomial, so it has a gradient at singular matrices too."""
    made = call(matrices.operand(draw, matrices.general(draw, matrices.shape(draw))))
    return without_out(draw, made, "torch.det")


def slogdet(draw: Draw) -> Step:
    kinds = matrices.REGULAR if draw.smooth else matrices.ANY
    return call(matrices.operand(draw, matrices.general(draw, matrices.shape(draw), kinds)))

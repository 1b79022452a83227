"""Rules for products of vectors and matrices."""

from torchconform.spec.operation import Operation
from torchconform.strategies import blas
from torchconform.strategies.core.forms import Strategy

_BOUND = "Integers wrap; other results are within the error bound of a sum in any order."
_ADDED = (
    "The result is beta * input + alpha * the product. If beta is 0, NaN and inf in the input are "
    "ignored."
)


def _product(
    strategy: Strategy,
    left: str,
    right: str,
    *,
    values: str,
    shape: str,
    ranks: str,
    effort: float = 1,
) -> Operation:
    """`left` and `right` are the sizes of two factors that fit, and whose inner size is 3."""
    name = strategy.__name__
    addend = "tensor(1.0), " if "add" in name else ""

    def called(left: str, right: str) -> str:
        return f"torch.{name}({addend}counting({left}), counting({right}))"

    target = f"counting({left.removesuffix('3')}{right.partition('3')[2].lstrip(', ')})"
    in_place = f"{target}.{name}_(counting({left}), counting({right}))"
    return Operation(
        name,
        strategy,
        example=called(left, right),
        says={"values": f"{values} {_BOUND}", "shape": shape},
        rejects={
            "rank": (f"Factors other than {ranks} are refused.", called("", right)),
            "mismatch": (
                "Operands whose sizes do not fit together are refused.",
                called(left, right.replace("3", "4")),
            ),
            "mixed-dtypes": (
                "Operands of different dtypes are refused.",
                called(left, f"{right}, dtype=torch.float64"),
            ),
            "devices": called(left, f"{right}, place='cpu'"),
        },
        out=True,
        gradient=True,
        pinned=[in_place] if addend else [],
        effort=effort,
    )


OPERATIONS = [
    _product(
        blas.dot,
        "3",
        "3",
        values="The result is the sum of the elements' products, with neither conjugated.",
        shape="The result is 0-dim.",
        ranks="two vectors",
    ),
    _product(
        blas.mv,
        "2, 3",
        "3",
        values="Each element is the dot product of a row with the vector.",
        shape="(n, m) and (m,) give (n,).",
        ranks="a matrix and a vector",
    ),
    _product(
        blas.mm,
        "2, 3",
        "3, 4",
        values="Each element is the dot product of a row with a column.",
        shape="(n, m) and (m, p) give (n, p).",
        ranks="two matrices",
    ),
    _product(
        blas.bmm,
        "2, 1, 3",
        "2, 3, 4",
        values="The matrices of two batches are multiplied pair by pair.",
        shape="(b, n, m) and (b, m, p) give (b, n, p).",
        ranks="two batches of matrices",
    ),
    _product(
        blas.matmul,
        "2, 2, 3",
        "3, 4",
        values="The last two dims multiply as matrices. A vector is a row on the left, and a "
        "column on the right.",
        shape="Batch dims broadcast, and the dim that a vector was lent is dropped.",
        ranks="tensors with dims",
    ),
    _product(
        blas.addmv,
        "2, 3",
        "3",
        values=_ADDED,
        shape="The result has the product's shape, which the input broadcasts to.",
        ranks="a matrix and a vector",
    ),
    _product(
        blas.addmm,
        "2, 3",
        "3, 4",
        values=_ADDED,
        shape="The result has the product's shape, which the input broadcasts to.",
        ranks="two matrices",
    ),
    _product(
        blas.baddbmm,
        "2, 1, 3",
        "2, 3, 4",
        values=_ADDED,
        shape="The result has the shape of the batch of products, which the input broadcasts to.",
        ranks="two batches of matrices",
        effort=0.5,
    ),
]

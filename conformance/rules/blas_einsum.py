"""Rules for einsum and tensordot."""

from torchconform.spec.operation import Operation
from torchconform.strategies import blas_einsum

_BOUND = "Integers wrap; other results are within the error bound of any order of contraction."

OPERATIONS = [
    Operation(
        "einsum",
        blas_einsum.einsum,
        example="torch.einsum('ij,jk->ik', counting(2, 3), counting(3, 4))",
        says={
            "values": "The operands' elements are multiplied along equal subscripts, and summed "
            f"over those that the output lacks. A repeated subscript takes a diagonal. {_BOUND}",
            "shape": "The dims are those of the output's subscripts. Without an arrow they are "
            "the ellipsis, then the subscripts that occur once, in alphabetical order.",
        },
        rejects={
            "equation": (
                "An equation that is malformed, or does not fit the operands' ranks, is refused.",
                "torch.einsum('ij->k', counting(2, 3))",
            ),
            "mismatch": (
                "Sizes under one subscript must broadcast, and within an operand be equal.",
                "torch.einsum('i,i', counting(2), counting(3))",
            ),
        },
        sharing=("returns-copy", "The result of several operands shares no memory with them."),
        gradient=True,
        effort=0.8,
    ),
    Operation(
        "tensordot",
        blas_einsum.tensordot,
        example="torch.tensordot(counting(2, 3), counting(3, 4), 1)",
        says={
            "values": "The products are summed over the listed pairs of dims, or over the last "
            f"dims of a and the first of b. A size of 1 is broadcast. {_BOUND}",
            "shape": "The other dims of a are followed by the other dims of b.",
        },
        rejects={
            "count": (
                "A count of dims that is negative or too large, or lists of unequal length, are "
                "refused.",
                "torch.tensordot(counting(2), counting(2), -1)",
            ),
            "bad-dim": "torch.tensordot(counting(2), counting(2), ([1], [0]))",
            "repeated-dim": "torch.tensordot(counting(2, 2), counting(2, 2), ([0, 0], [0, 1]))",
            "mismatch": "torch.tensordot(counting(2), counting(3), 1)",
        },
        out=True,
        gradient=True,
        effort=0.4,
    ),
]

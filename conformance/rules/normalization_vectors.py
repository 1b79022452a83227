"""Rules for vectors that are scaled to unit length."""

from torchconform.reference.core import dtypes
from torchconform.rules.activation import NON_FLOAT
from torchconform.spec.operation import Operation
from torchconform.strategies import normalization_vectors

OPERATIONS = [
    Operation(
        "normalize",
        normalization_vectors.normalize,
        example="F.normalize(counting(2, 3))",
        says={
            "values": "Each vector along dim is divided by its p-norm, or by eps if that is more."
        },
        rejects={
            "bad-dim": "F.normalize(counting(3))",
            "integer": ("Integers are refused.", "F.normalize(tensor([[1, 2]]))"),
        },
        dtypes=dtypes.FLOATS,
        out=True,
        gradient=True,
        effort=0.6,
    ),
    Operation(
        "cosine_similarity",
        normalization_vectors.cosine_similarity,
        example="F.cosine_similarity(counting(2, 3), tensor([2.0, -1.0, 1.0]))",
        says={
            "values": "The operands are broadcast, and the dot product of two vectors along dim is "
            "divided by each one's 2-norm, or by eps if that is more.",
            "shape": "The result has the operands' broadcast shape, less dim.",
            "dtype": "The result has the dtype that the operands promote to.",
        },
        rejects={
            "bad-dim": "F.cosine_similarity(counting(3), counting(3))",
            "mismatch": "F.cosine_similarity(counting(1, 2), counting(1, 3))",
            "non-float": (NON_FLOAT, "F.cosine_similarity(tensor([[1]]), tensor([[2]]))"),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
        effort=0.6,
    ),
]

"""Rules for attention."""

from torchconform.reference.core import dtypes
from torchconform.rules.activation import NON_FLOAT
from torchconform.spec.operation import Operation
from torchconform.strategies import attention

_ATTEND = "F.scaled_dot_product_attention"
_OPERANDS = "counting(2, 1), counting(3, 1), counting(3, 2)"

OPERATIONS = [
    Operation(
        "scaled_dot_product_attention",
        attention.scaled_dot_product_attention,
        example=f"{_ATTEND}({_OPERANDS})",
        says={
            "values": "A query's result is the mean of the values, weighted by the softmax of its "
            "scaled products with the keys, within the rounding error of that formula in float32 "
            "or better. A float mask is added to the products. False in a bool mask hides a key, "
            "and is_causal hides those after the query's own position.",
            "shape": "The result has the broadcast batch dims, a row for each query, and the "
            "values' last size.",
        },
        rejects={
            "rank": (
                "An operand with fewer than two dims is refused.",
                f"{_ATTEND}(counting(2), counting(2), counting(2))",
            ),
            "mismatch": (
                "Queries and keys must have the same features, keys and values the same length, "
                "and all three batch dims that broadcast.",
                f"{_ATTEND}(counting(2, 1), counting(3, 2), counting(3, 2))",
            ),
            "mixed-dtypes": (
                "Queries, keys and values of different dtypes are refused.",
                f"{_ATTEND}(counting(1, 1), counting(1, 1), counting(1, 1, dtype=torch.float64))",
            ),
            "non-float": (NON_FLOAT, f"{_ATTEND}(tensor([[1]]), tensor([[1]]), tensor([[1]]))"),
            "heads": (
                "With enable_gqa, heads of keys or values that do not divide those of the queries "
                "are refused.",
                f"{_ATTEND}(counting(3, 1, 1), counting(2, 1, 1), counting(2, 1, 1), "
                "enable_gqa=True)",
            ),
            "mask-shape": (
                "A mask that does not broadcast to the attention weights is refused.",
                f"{_ATTEND}({_OPERANDS}, counting(2, 2))",
            ),
            "mask-dtype": (
                "A mask that is neither bool nor floating-point is refused.",
                f"{_ATTEND}({_OPERANDS}, tensor([[1]]))",
            ),
            "mask-and-causal": (
                "A mask together with is_causal is refused.",
                f"{_ATTEND}({_OPERANDS}, counting(2, 3), is_causal=True)",
            ),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
        releases={"rejects-heads": ">=2.5", "autocast": ">=2.3"},
    ),
]

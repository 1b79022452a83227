"""Rules for writing whole slices, or single elements, by index vectors."""

from torchconform.reference.core import dtypes
from torchconform.rules.indexing_gather_scatter import (
    BEYOND_EITHER_END,
    INDEX_DTYPE,
    OUT_OF_RANGE,
    Refusals,
)
from torchconform.rules.indexing_mask import SOURCE_DTYPE, value_refusals
from torchconform.spec.operation import Operation
from torchconform.strategies import indexing_put


def _index_refusals(call: str, out_of_range: str) -> Refusals:
    """`call` is a call on a vector of two, with `{}` for its dim and index."""
    return {
        "bad-dim": call.format("1, tensor([0])"),
        "rank": ("An index of two or more dims is refused.", call.format("0, tensor([[0]])")),
        "index-dtype": (INDEX_DTYPE, call.format("0, tensor([0.0])")),
        "out-of-range": (out_of_range, call.format("0, tensor([2])")),
    }


def _source_refusals(name: str, more: str = "") -> Refusals:
    """`more` is the arguments after the source."""
    return {
        **_index_refusals(f"counting(2).{name}({{}}, counting(1){more})", OUT_OF_RANGE),
        "source-dtype": (SOURCE_DTYPE, f"counting(2).{name}(0, tensor([0]), tensor([1]){more})"),
        "source-shape": (
            "A source is refused unless it has the input's shape, with a slice along dim for "
            "each index.",
            f"counting(2).{name}(0, tensor([0]), counting(2){more})",
        ),
    }


def _putting(indices: str, values: str = "tensor(1.0)") -> str:
    return f"counting(2, 3).index_put([{indices}], {values})"


OPERATIONS = [
    Operation(
        "index_add",
        indexing_put.index_add,
        example="torch.index_add(counting(3, 2), 0, tensor([2, 0, 2]), counting(3, 2), alpha=2)",
        says={
            "values": "Alpha times the source's k-th slice along dim is added to slice number "
            "index[k], within the error of a sum in any order, and the other slices stay.",
        },
        rejects=_source_refusals("index_add"),
        out=True,
        gradient=True,
        docs="generated/torch.Tensor.index_add_.html",
    ),
    Operation(
        "index_reduce",
        indexing_put.index_reduce,
        example="torch.index_reduce(counting(3, 2), 0, tensor([2, 0, 2]), counting(3, 2), 'mean')",
        says={
            "values": "A slice along dim that the index names holds the prod, mean, amax or amin "
            "of the source's slices that go to it and, with include_self, of itself. The other "
            "slices stay.",
        },
        rejects={
            **_source_refusals("index_reduce", ", 'prod'"),
            "reduce": (
                "Any other reduction is refused.",
                "counting(2).index_reduce(0, tensor([0]), counting(1), 'median')",
            ),
        },
        dtypes=(*dtypes.FLOATS, dtypes.int64),
        out=True,
        gradient=True,
        docs="generated/torch.Tensor.index_reduce_.html",
        effort=0.7,
    ),
    Operation(
        "index_copy",
        indexing_put.index_copy,
        example="torch.index_copy(counting(3, 2), 0, tensor([2, 0]), counting(2, 2, offset=10))",
        says={
            "values": "The source's k-th slice along dim replaces slice number index[k], and the "
            "other slices stay. Of several values sent to one element, one wins.",
        },
        rejects=_source_refusals("index_copy"),
        out=True,
        gradient=True,
        docs="generated/torch.Tensor.index_copy_.html",
    ),
    Operation(
        "index_fill",
        indexing_put.index_fill,
        example="torch.index_fill(counting(2, 3), 1, tensor([2, 0]), 9.0)",
        says={
            "values": "The value, cast to the input's dtype, fills the slices along dim that the "
            "index names, and the other slices stay.",
        },
        rejects={
            **_index_refusals("counting(2).index_fill({}, 1.0)", BEYOND_EITHER_END),
            **value_refusals("counting(1, dtype=torch.int8).index_fill(0, tensor([0]), {})"),
        },
        gradient=True,
        docs="generated/torch.Tensor.index_fill_.html",
    ),
    Operation(
        "index_put",
        indexing_put.index_put,
        example="torch.index_put(counting(2, 3), (tensor([1, 1]),), counting(3), True)",
        says={
            "values": "The values, broadcast, go to the elements that x[indices] names. With "
            "accumulate they are added, within the error of a sum in any order. Without it, an "
            "element that is sent different values may hold anything.",
        },
        rejects={
            "mismatch": _putting("tensor([0, 1]), tensor([0, 1, 2])"),
            "out-of-range": (BEYOND_EITHER_END, _putting("tensor([2])")),
            "too-many": (
                "Indices that take more dims than the tensor has are refused.",
                _putting("tensor([0]), tensor([0]), tensor([0])"),
            ),
            "mask-shape": (
                "A mask unlike the dims that it covers is refused.",
                _putting("tensor([True])"),
            ),
            "index-dtype": (
                "An index that is neither int64, int32 nor a mask is refused.",
                _putting("tensor([0.0])"),
            ),
            "value-shape": (
                "Values that do not broadcast to the named elements are refused.",
                _putting("tensor([0])", "counting(2)"),
            ),
            "value-dtype": (
                "Several values of another dtype than the input's are refused.",
                _putting("tensor([0])", "tensor([1, 2, 3])"),
            ),
        },
        gradient=True,
        docs="generated/torch.Tensor.index_put_.html",
    ),
]

"""Rules for reading and writing along one dim by an index tensor."""

from torchconform.spec.operation import Operation
from torchconform.strategies import indexing_gather_scatter

INDEX_DTYPE = "An index whose dtype is neither int64 nor int32 is refused."
OUT_OF_RANGE = "An index that is negative, or not below the size of dim, is refused."
BEYOND_EITHER_END = "An index that lies outside, from whichever end it counts, is refused."

Refusals = dict[str, str | tuple[str, str]]


def _index_refusals(call: str) -> Refusals:
    """`call` is a call on a 2 by 2 input, with `{}` for its dim and index."""
    return {
        "bad-dim": call.format("2, tensor([[0]])"),
        "index-dtype": (INDEX_DTYPE, call.format("0, tensor([[0.0]])")),
        "rank": (
            "A non-empty index of another rank than the other tensors' is refused.",
            call.format("0, tensor([0])"),
        ),
        "size": (
            "A non-empty index that is larger than the input, other than along dim, is refused.",
            call.format("0, tensor([[0, 0, 0]])"),
        ),
        "out-of-range": (OUT_OF_RANGE, call.format("0, tensor([[-1]])")),
    }


def _scatter_refusals(name: str, more: str = "") -> Refusals:
    """`more` is the arguments after src."""
    return {
        **_index_refusals(f"torch.{name}(counting(2, 2), {{}}, counting(3, 3){more})"),
        "src-dtype": (
            "A src of another dtype than the input's is refused.",
            f"torch.{name}(counting(2), 0, tensor([0]), tensor([1]){more})",
        ),
        "small-src": (
            "A src that is smaller than the index in any dim is refused.",
            f"torch.{name}(counting(2), 0, tensor([0, 1]), counting(1){more})",
        ),
    }


OPERATIONS = [
    Operation(
        "index_select",
        indexing_gather_scatter.index_select,
        example="torch.index_select(counting(3, 2), 0, tensor([2, 0, 2]))",
        says={
            "values": "The result's k-th slice along dim is the input's slice number index[k].",
            "shape": "Dim is as long as the index, and the other sizes stay.",
        },
        rejects={
            "bad-dim": "torch.index_select(counting(2), 1, tensor([0]))",
            "rank": (
                "An index of two or more dims is refused.",
                "torch.index_select(counting(2), 0, tensor([[0]]))",
            ),
            "index-dtype": (INDEX_DTYPE, "torch.index_select(counting(2), 0, tensor([0.0]))"),
            "out-of-range": (OUT_OF_RANGE, "torch.index_select(counting(2), 0, tensor([-1]))"),
            "count": (
                "A 0-dim input, whose result is 0-dim too, is refused unless there is one index.",
                "torch.index_select(tensor(1.0), 0, tensor([0, 0]))",
            ),
        },
        out=True,
        gradient=True,
    ),
    Operation(
        "gather",
        indexing_gather_scatter.gather,
        example="torch.gather(counting(2, 3), 1, tensor([[2, 0], [1, 1]]))",
        says={
            "values": "Each element is the input's at the same coordinates, with the index's "
            "value in place of dim's.",
            "shape": "The result has the index's shape.",
        },
        rejects=_index_refusals("torch.gather(counting(2, 2), {})"),
        out=True,
        gradient=True,
    ),
    Operation(
        "scatter",
        indexing_gather_scatter.scatter,
        example="torch.scatter(counting(2, 3), 1, tensor([[2], [0]]), tensor([[7.0], [8.0]]))",
        says={
            "values": "Each element of src, or the value, goes to the same coordinates with the "
            "index's value in place of dim's, and the other slots stay. Of several sent to one "
            "slot, one wins; with reduce, all are added to it or multiplied into it.",
        },
        rejects={
            **_scatter_refusals("scatter"),
            "reduce": (
                "A reduce other than 'add' or 'multiply' is refused.",
                "torch.scatter(counting(2), 0, tensor([0]), 1.0, reduce='divide')",
            ),
        },
        out=True,
        gradient=True,
        docs="generated/torch.Tensor.scatter_.html",
    ),
    Operation(
        "scatter_add",
        indexing_gather_scatter.scatter_add,
        example="torch.scatter_add(counting(3), 0, tensor([2, 0, 2]), tensor([7.0, 8.0, 9.0]))",
        says={
            "values": "Each element of src is added at the same coordinates with the index's "
            "value in place of dim's, within the error of a sum in any order, and the other "
            "slots stay.",
        },
        rejects=_scatter_refusals("scatter_add"),
        out=True,
        gradient=True,
        docs="generated/torch.Tensor.scatter_add_.html",
    ),
    Operation(
        "scatter_reduce",
        indexing_gather_scatter.scatter_reduce,
        example="torch.scatter_reduce(counting(3), 0, tensor([2, 0, 2]), counting(3), 'mean')",
        says={
            "values": "A slot that src is sent to, as by scatter, holds the sum, prod, mean, amax "
            "or amin of what it was sent and, with include_self, of its own value. The other "
            "slots stay.",
        },
        rejects={
            **_scatter_refusals("scatter_reduce", ", 'sum'"),
            "reduce": (
                "An unknown reduction is refused.",
                "torch.scatter_reduce(counting(2), 0, tensor([0]), counting(1), 'median')",
            ),
        },
        out=True,
        gradient=True,
        docs="generated/torch.Tensor.scatter_reduce_.html",
        effort=1.5,
    ),
    Operation(
        "take",
        indexing_gather_scatter.take,
        example="torch.take(counting(2, 3), tensor([[5, 0], [1, 1]]))",
        says={
            "values": "The index names elements of the input in row-major order.",
            "shape": "The result has the index's shape.",
        },
        rejects={
            "index-dtype": (INDEX_DTYPE, "torch.take(counting(2), tensor([0.0]))"),
            "out-of-range": (BEYOND_EITHER_END, "torch.take(counting(2), tensor([2]))"),
        },
        out=True,
        gradient=True,
        effort=0.6,
    ),
    Operation(
        "take_along_dim",
        indexing_gather_scatter.take_along_dim,
        example="torch.take_along_dim(counting(2, 3), tensor([[2, 0]]), 1)",
        says={
            "values": "The result is gather's, once input and indices are broadcast off dim. "
            "Without a dim, both are flattened.",
            "shape": "Dim is as long as in the indices, and the other sizes broadcast. Without "
            "a dim, the result is a vector.",
        },
        rejects={
            "bad-dim": "torch.take_along_dim(counting(2), tensor([0]), 1)",
            "mismatch": "torch.take_along_dim(counting(2, 2), tensor([[0, 0, 0]]), 0)",
            "rank": (
                "With a dim, indices of another rank than the input's are refused.",
                "torch.take_along_dim(counting(2, 2), tensor([0]), 0)",
            ),
            "index-dtype": (INDEX_DTYPE, "torch.take_along_dim(counting(2), tensor([0.0]), 0)"),
            "out-of-range": (BEYOND_EITHER_END, "torch.take_along_dim(counting(2), tensor([2]))"),
        },
        out=True,
        gradient=True,
    ),
]

"""Rules for reading and writing through `x[index]`."""

from torchconform.spec.operation import Operation
from torchconform.strategies import indexing

_DOCS = "tensor_view.html"
_BAD_INDICES = {
    "out-of-range": (
        "An integer or an index array's element outside its dim is refused.",
        "[0, 3]",
    ),
    "too-many": ("An index that takes more dims than the tensor has is refused.", "0, 0, 0"),
    "step": ("A slice whose step is zero or negative is refused.", "::-1"),
    "mask-shape": ("A mask unlike the dims that it covers is refused.", "tensor([True, False])"),
    "index-dtype": ("A floating or complex index is refused.", "tensor([0.0])"),
    "mismatch": ("Index arrays that do not broadcast together are refused.", "[0, 1], [0, 1, 2]"),
}


def _refusals(statement: str) -> dict[str, tuple[str, str]]:
    return {name: (says, statement.format(bad)) for name, (says, bad) in _BAD_INDICES.items()}


OPERATIONS = [
    Operation(
        "getitem",
        indexing.getitem,
        example="counting(3, 4)[1:, ::2]",
        says={
            "values": "The result holds the elements that the index names, as in NumPy. A "
            "negative index counts from the end, and a mask picks in row-major order.",
            "shape": "An integer drops its dim, a slice keeps it and None adds one. Then the index "
            "arrays' broadcast shape replaces their dims: in place if those are adjacent, "
            "and in front if not.",
            "strides": "A view starts at the first element named, and a slice multiplies its "
            "dim's stride by its step.",
        },
        rejects=_refusals("counting(3, 4)[{}]"),
        sharing=(
            "views-if-basic",
            "Integers, 0-dim integer tensors, slices, None and ... give a view. "
            "Index arrays, masks and bools give a copy.",
        ),
        gradient=True,
        docs=_DOCS,
        pinned=(
            "counting(2, 3, 4)[0, :, [0, 1]]",
            "counting(3, 3)[[[0, 1], [1, 2]]]",
            "counting(2, 3, 4)[tensor([[1], [0]]), :, tensor([-1, 0, 2])]",
            "counting(2, 3, 8)[tensor([[True, True, False], [False, True, True]])]",
            "counting(3, requires_grad=True)[[0, 2, 0]].backward(tensor([1.0, 2.0, 4.0]))",
        ),
        effort=2,
    ),
    Operation(
        "setitem",
        indexing.setitem,
        example="x = counting(3, 4)\nx[1:, ::2] = tensor([20.0, 30.0])",
        says={
            "values": "The value, cast and broadcast, goes to the elements that the index names. "
            "An element that is sent different values may hold anything.",
            "shape": "The target keeps its shape.",
            "dtype": "The target keeps its dtype and device.",
            "in-place": "Assignment writes to the named elements alone, and moves the target's "
            "version counter. A leaf that requires grad is refused.",
        },
        rejects={
            **_refusals("counting(3, 4)[{}] = 1.0"),
            "value-shape": (
                "A value that, without its leading dims of size 1, does not broadcast to the "
                "named elements is refused.",
                "counting(3, 4)[0] = counting(3)",
            ),
            "overflow": (
                "A number that the target's dtype cannot hold is refused.",
                "counting(3, dtype=torch.int8)[0] = 300",
            ),
            "value-dtype": (
                "Through index arrays or masks, several values of another dtype are refused.",
                "counting(3)[[0, 1]] = tensor([1, 2])",
            ),
        },
        gradient=True,
        docs=_DOCS,
        pinned=(
            "counting(4, 2, 2)[tensor([1, 3])] = counting(2, 2, 2, offset=20)",
            "counting(4)[tensor([True, False, False, True])] = -1.0",
        ),
        effort=2,
    ),
]

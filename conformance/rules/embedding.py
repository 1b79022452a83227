"""Rules for embeddings and one-hot vectors."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import embedding

OPERATIONS = [
    Operation(
        "one_hot",
        embedding.one_hot,
        example="F.one_hot(tensor([2, 0]), 4)",
        says={
            "values": "Along the last dim, the label's place holds 1 and every other holds 0.",
            "shape": "A last dim of num_classes is added: by default the largest label plus one.",
            "dtype": "The result is int64.",
        },
        rejects={
            "dtype": ("Labels that are not int64 are refused.", "F.one_hot(counting(2))"),
            "empty": (
                "Without labels, the number of classes cannot be inferred.",
                "F.one_hot(counting(0, dtype=torch.int64))",
            ),
            "out-of-range": (
                "A label that is negative, or not below num_classes, is refused.",
                "F.one_hot(tensor([2]), 2)",
            ),
        },
        dtypes=[dtypes.int64],
        effort=0.5,
    ),
    Operation(
        "embedding",
        embedding.embedding,
        example="F.embedding(tensor([2, 0, 2]), counting(3, 2))",
        says={
            "values": "Each index is replaced by that row of the weight, bit for bit. With "
            "max_norm, a row whose norm is larger is first scaled down to it.",
            "shape": "The result has the indices' shape, and then the length of a row.",
            "dtype": "The result has the weight's dtype and device.",
            "keeps-inputs": "With max_norm, the rows that are looked up are scaled in the weight "
            "itself. Nothing else of the inputs changes.",
            "gradient": "A row's gradient is the sum over its uses, or with scale_grad_by_freq "
            "their mean. The row at padding_idx gets none.",
        },
        rejects={
            "rank": ("The weight must have 2 dims.", "F.embedding(tensor([0]), counting(2))"),
            "index-dtype": (
                "Indices that are neither int64 nor int32 are refused.",
                "F.embedding(counting(1), counting(2, 2))",
            ),
            "out-of-range": (
                "An index that is negative, or past the last row, is refused.",
                "F.embedding(tensor([2]), counting(2, 2))",
            ),
            "padding-idx": (
                "A padding_idx that names no row, from either end, is refused.",
                "F.embedding(tensor([0]), counting(2, 2), padding_idx=2)",
            ),
        },
        dtypes=dtypes.FLOATS * 4 + dtypes.ALL,
        gradient=True,
        pinned=["F.embedding(tensor([2, 0]), counting(3, 2), max_norm=2.0)"],
    ),
    Operation(
        "embedding_bag",
        embedding.embedding_bag,
        example="F.embedding_bag(tensor([2, 0, 2]), counting(3, 2), tensor([0, 1]))",
        says={
            "values": "Each bag gives the sum, the mean or the maximum of the rows that its "
            "indices name, without those at padding_idx. An empty bag gives zeros.",
            "shape": "The result has a row for each bag.",
            "dtype": "The result has the weight's dtype and device.",
            "keeps-inputs": "With max_norm, the rows that are looked up are scaled in the weight "
            "itself. Nothing else of the inputs changes.",
            "gradient": "A row's gradient is the sum over its uses, which scale_grad_by_freq "
            "divides by their number. The row at padding_idx gets none.",
        },
        rejects={
            "rank": ("The weight must have 2 dims.", "F.embedding_bag(tensor([[0]]), counting(2))"),
            "offsets": (
                "Indices of 1 dim need offsets of 1 dim, those of 2 take none, and no others do.",
                "F.embedding_bag(tensor([0]), counting(2, 2))",
            ),
            "mode": (
                "An unknown mode is refused. So are per_sample_weights outside a sum, and "
                "scale_grad_by_freq or sparse with a maximum.",
                "F.embedding_bag(tensor([[0]]), counting(2, 2), mode='max', sparse=True)",
            ),
            "sample-weights": (
                "per_sample_weights must have the shape of the indices.",
                "F.embedding_bag(tensor([[0]]), ones(1, 1), mode='sum', per_sample_weights=ones())",
            ),
            "out-of-range": (
                "An index that is negative, or past the last row, is refused.",
                "F.embedding_bag(tensor([[2]]), counting(2, 2))",
            ),
            "padding-idx": (
                "A padding_idx that names no row, from either end, is refused.",
                "F.embedding_bag(tensor([[0]]), counting(2, 2), padding_idx=2)",
            ),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
        effort=0.6,
    ),
]

"""Rules for normalisation."""

from torchconform.reference.core import dtypes
from torchconform.rules.activation import NON_FLOAT
from torchconform.spec.operation import Operation
from torchconform.strategies import normalization

_FORMULA = (
    "Each element, less the mean, is divided by the root of the variance plus eps, multiplied by "
    "the weight and moved by the bias, within the error of a stable algorithm. "
)

OPERATIONS = [
    Operation(
        "layer_norm",
        normalization.layer_norm,
        example="F.layer_norm(counting(2, 3), (3,), tensor([2.0, 1.0, -1.0]), counting(3))",
        says={"values": _FORMULA + "The mean and the biased variance are over the last dims."},
        rejects={
            "mismatch": (
                "A normalized_shape that is not one or more of the input's last sizes is refused.",
                "F.layer_norm(counting(2, 3), (2,))",
            ),
            "parameter-shape": (
                "A weight or bias that does not have the normalized_shape is refused.",
                "F.layer_norm(counting(2, 3), (3,), counting(2))",
            ),
            "non-float": (NON_FLOAT, "F.layer_norm(tensor([1, 2]), (2,))"),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
        docs="generated/torch.nn.LayerNorm.html",
    ),
    Operation(
        "batch_norm",
        normalization.batch_norm,
        example="F.batch_norm(counting(3, 2), None, None, tensor([2.0, -1.0]), training=True)",
        says={
            "values": _FORMULA + "The mean and the biased variance are each channel's in training, "
            "and the running ones in evaluation.",
            "running-statistics": "Training moves the running mean and variance towards the "
            "batch's mean and unbiased variance, by the share that momentum gives.",
            "keeps-inputs": "The inputs stay as they are, but for running statistics in training.",
        },
        rejects={
            "parameter-shape": (
                "Weights, biases or statistics that are not one for each channel are refused.",
                "F.batch_norm(counting(3, 2), counting(3), counting(3))",
            ),
            "no-statistics": (
                "Evaluation without running statistics is refused.",
                "F.batch_norm(counting(3, 2), None, None)",
            ),
            "single-value": (
                "Training on one value for each channel, which has no variance, is refused.",
                "F.batch_norm(counting(1, 2), None, None, training=True)",
            ),
            "non-float": (NON_FLOAT, "F.batch_norm(tensor([[1], [2]]), None, None, training=True)"),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
        docs="generated/torch.nn.BatchNorm2d.html",
        pinned=["F.batch_norm(counting(3, 2), counting(2), counting(2), training=True)"],
    ),
]

"""Rules for normalisation."""

from typing import Any

from torchconform.reference.core import dtypes
from torchconform.rules.activation import NON_FLOAT
from torchconform.spec.operation import Operation
from torchconform.strategies import normalization
from torchconform.strategies.core.forms import Strategy

_FORMULA = (
    "Each element, less the mean, is divided by the root of the variance plus eps, multiplied by "
    "the weight and moved by the bias, within the error of a stable algorithm. "
)


def _last_dims_refusals(name: str) -> dict[str, tuple[str, str]]:
    return {
        "mismatch": (
            "A normalized_shape that is not one or more of the input's last sizes is refused.",
            f"F.{name}(counting(2, 3), (2,))",
        ),
        "parameter-shape": (
            "A weight or bias that does not have the normalized_shape is refused.",
            f"F.{name}(counting(2, 3), (3,), counting(2))",
        ),
        "non-float": (NON_FLOAT, f"F.{name}(tensor([1, 2]), (2,))"),
    }


def _by_channel(
    name: str, strategy: Strategy, flag: str, own: str, update: str, **options: Any
) -> Operation:
    batch, statistics = f"F.{name}(counting(3, 2, 2)", "counting(2), counting(2)"
    return Operation(
        name,
        strategy,
        example=f"{batch}, None, None, tensor([2.0, -1.0]), {flag}=True)",
        says={
            "values": _FORMULA + own,
            "running-statistics": f"Training moves the running mean and variance towards {update}, "
            "by the share that momentum gives.",
            "keeps-inputs": "The inputs stay as they are, but for running statistics in training.",
        },
        rejects={
            "parameter-shape": (
                "Weights, biases or statistics that are not one for each channel are refused.",
                f"{batch}, counting(3), counting(3))",
            ),
            "no-statistics": (
                "Evaluation without running statistics is refused.",
                f"{batch}, None, None, {flag}=False)",
            ),
            "single-value": (
                "Training on one value for each channel, which has no variance, is refused.",
                f"F.{name}(counting(1, 2, 1), None, None, {flag}=True)",
            ),
            "non-float": (NON_FLOAT, f"F.{name}(tensor([[[1, 2]]]), None, None, {flag}=True)"),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
        pinned=[f"{batch}, {statistics}, {flag}=True)"],
        **options,
    )


OPERATIONS = [
    Operation(
        "layer_norm",
        normalization.layer_norm,
        example="F.layer_norm(counting(2, 3), (3,), tensor([2.0, 1.0, -1.0]), counting(3))",
        says={"values": _FORMULA + "The mean and the biased variance are over the last dims."},
        rejects=_last_dims_refusals("layer_norm"),
        dtypes=dtypes.FLOATS,
        gradient=True,
        docs="generated/torch.nn.LayerNorm.html",
    ),
    Operation(
        "rms_norm",
        normalization.rms_norm,
        example="F.rms_norm(counting(2, 3), (3,), tensor([2.0, 1.0, -1.0]))",
        says={
            "values": "Each element is divided by the root of eps plus the mean square over the "
            "last dims, and multiplied by the weight."
        },
        rejects=_last_dims_refusals("rms_norm"),
        dtypes=dtypes.FLOATS,
        gradient=True,
        docs="generated/torch.nn.RMSNorm.html",
        effort=0.6,
    ),
    Operation(
        "group_norm",
        normalization.group_norm,
        example="F.group_norm(counting(2, 4, 2), 2, tensor([2.0, 1.0, -1.0, 3.0]), counting(4))",
        says={
            "values": _FORMULA + "The mean and the biased variance are those of each sample's "
            "group of neighbouring channels."
        },
        rejects={
            "rank": ("Fewer than two dims are refused.", "F.group_norm(counting(2), 1)"),
            "groups": (
                "A num_groups that does not divide the channels is refused.",
                "F.group_norm(counting(2, 3), 2)",
            ),
            "parameter-shape": (
                "Weights or biases that are not one for each channel are refused.",
                "F.group_norm(counting(2, 3), 1, counting(2))",
            ),
            "non-float": (NON_FLOAT, "F.group_norm(tensor([[1, 2]]), 1)"),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
        docs="generated/torch.nn.GroupNorm.html",
        effort=0.9,
    ),
    _by_channel(
        "batch_norm",
        normalization.batch_norm,
        "training",
        "The mean and the biased variance are each channel's in training, and the running ones in "
        "evaluation.",
        "the batch's mean and unbiased variance",
        docs="generated/torch.nn.BatchNorm2d.html",
    ),
    _by_channel(
        "instance_norm",
        normalization.instance_norm,
        "use_input_stats",
        "The mean and the biased variance are those of each sample's channel, or the running ones.",
        "the samples' average mean and unbiased variance",
        docs="generated/torch.nn.InstanceNorm2d.html",
        effort=0.6,
    ),
]

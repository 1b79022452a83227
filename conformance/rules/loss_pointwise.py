"""Rules for losses that compare an input with a target, element by element."""

from typing import Any

from torchconform.reference.core import dtypes
from torchconform.rules.loss import REDUCTION
from torchconform.spec.operation import Operation
from torchconform.strategies import loss_pointwise
from torchconform.strategies.core.forms import Strategy

_OPERANDS = "tensor([0.25, 0.5]), tensor([0.875, 0.125])"


def _loss(
    name: str, strategy: Strategy, each: str, refusals: dict[str, tuple[str, str]], **options: Any
) -> Operation:
    """A refusal's witness is the keyword that makes a valid call invalid, or else a whole call."""
    rejects = {
        "mismatch": ("Shapes that do not broadcast are refused.", f"F.{name}(ones(2), ones(3))"),
        "reduction": (REDUCTION, "reduction='max'"),
        **refusals,
    }
    return Operation(
        name,
        strategy,
        example=f"F.{name}({_OPERANDS})",
        says={
            "values": f"Each loss is {each}. The sum and the mean are taken in float32 or better.",
            "shape": "The result is 0-dim. Without reduction it has the operands' broadcast shape.",
            "dtype": "The result has the real dtype that the two operands' dtypes promote to.",
        },
        rejects={
            reason: (statement, text if text.startswith("F.") else f"F.{name}({_OPERANDS}, {text})")
            for reason, (statement, text) in rejects.items()
        },
        gradient=True,
        **{"dtypes": dtypes.FLOATS, "effort": 0.5, **options},
    )


def _binary_refusals(name: str) -> dict[str, tuple[str, str]]:
    return {
        "mismatch": ("A target of another shape is refused.", f"F.{name}(ones(2), ones(1))"),
        "weight-shape": ("Weights that do not broadcast to the input are refused.", "ones(3)"),
    }


_WEIGHTED = ", times its weight if there is one"
_WEIGHT_SHAPE = {
    "weight-shape": (
        "Weights that do not have the input's shape are refused.",
        "weight=ones(3), reduction='sum'",
    )
}
_SINCE_WEIGHTS = {"rejects-weight-shape": ">=2.7"}

OPERATIONS = [
    _loss(
        "mse_loss",
        loss_pointwise.mse_loss,
        "the square of the input less the target" + _WEIGHTED,
        _WEIGHT_SHAPE,
        releases=_SINCE_WEIGHTS,
        effort=1.0,
    ),
    _loss(
        "l1_loss",
        loss_pointwise.mse_loss,
        "the absolute value of the input less the target" + _WEIGHTED,
        _WEIGHT_SHAPE,
        releases=_SINCE_WEIGHTS,
        dtypes=dtypes.INEXACT,
    ),
    _loss(
        "smooth_l1_loss",
        loss_pointwise.smooth_l1_loss,
        "z**2 / (2 beta) for a distance z below beta, and else z - beta / 2",
        {"threshold": ("A negative beta is refused.", "beta=-1.0")},
    ),
    _loss(
        "huber_loss",
        loss_pointwise.huber_loss,
        "z**2 / 2 for a distance z below delta, and else delta (z - delta / 2)" + _WEIGHTED,
        {"threshold": ("A delta that is not positive is refused.", "delta=0.0"), **_WEIGHT_SHAPE},
        releases=_SINCE_WEIGHTS,
    ),
    _loss(
        "binary_cross_entropy",
        loss_pointwise.binary_cross_entropy,
        "-t log(x) - (1 - t) log(1 - x), with neither logarithm below -100" + _WEIGHTED,
        {
            **_binary_refusals("binary_cross_entropy"),
            "probability": (
                "An input outside [0, 1] is refused.",
                "F.binary_cross_entropy(tensor([1.5]), ones(1))",
            ),
        },
    ),
    _loss(
        "binary_cross_entropy_with_logits",
        loss_pointwise.binary_cross_entropy_with_logits,
        "-pos_weight t log(sigmoid(x)) - (1 - t) log(1 - sigmoid(x))" + _WEIGHTED,
        _binary_refusals("binary_cross_entropy_with_logits"),
        effort=0.6,
    ),
    _loss(
        "kl_div",
        loss_pointwise.kl_div,
        "t (log(t) - x), or 0 where t is 0. With log_target, the target is log(t). batchmean "
        "divides the sum by the input's first size",
        {},
    ),
]

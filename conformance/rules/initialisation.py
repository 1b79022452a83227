"""Rules for filling a tensor with random values."""

from typing import Any

from torchconform.reference.core import dtypes
from torchconform.rules.random import sampling
from torchconform.spec.operation import Operation
from torchconform.strategies import initialisation
from torchconform.strategies.core.forms import Strategy

_UNIFORM = "The values are independent and uniform."
_NORMAL = "The values are independent and normal, with that mean and standard deviation."
_UNKNOWN = "An unknown mode or nonlinearity is refused."
_XAVIER = "gain * sqrt(2 / (fan_in + fan_out))"
_KAIMING = "the nonlinearity's gain over the root of the fan that mode names"


def _filling(
    name: str, strategy: Strategy, values: str, distribution: str, **options: Any
) -> Operation:
    example = f"torch.nn.init.{name}(zeros(30, 40))"
    says = {"values": values, "distribution": distribution}
    page = f"nn.init.html#torch.nn.init.{name}"
    return sampling(name, strategy, example, says, **{"docs": page, "effort": 0.2, **options})


def _by_fans(scheme: str, strategy: Strategy, std: str) -> list[Operation]:
    def refusals(name: str) -> dict[str, tuple[str, str]]:
        call = f"torch.nn.init.{name}"
        rank = {"rank": ("Fewer than two dims are refused.", f"{call}(zeros(3))")}
        unknown = (_UNKNOWN, f"{call}(zeros(2, 3), mode='other')")
        return rank | ({"unknown-name": unknown} if scheme == "kaiming" else {})

    laws = {
        f"{scheme}_uniform_": (f"Every value is within sqrt(3) times {std} of 0.", _UNIFORM),
        f"{scheme}_normal_": (
            f"Every value is within 11 standard deviations of 0, one being {std}.",
            _NORMAL,
        ),
    }
    return [_filling(name, strategy, *law, rejects=refusals(name)) for name, law in laws.items()]


OPERATIONS = [
    _filling(
        "uniform_",
        initialisation.uniform_,
        "Every value, or each part of a complex one, lies between the two bounds.",
        _UNIFORM,
        rejects={
            "reversed-range": (
                "A lower bound above the upper one is refused.",
                "zeros(2).uniform_(1, -1)",
            )
        },
        dtypes=dtypes.INEXACT,
        effort=0.4,
    ),
    _filling(
        "normal_",
        initialisation.normal_,
        "Every value is within 11 standard deviations of the mean.",
        _NORMAL,
        rejects={"negative-std": ("A negative std is refused.", "zeros(2).normal_(0, -1)")},
        effort=0.3,
    ),
    _filling(
        "trunc_normal_",
        initialisation.trunc_normal_,
        "Every value lies between a and b, and within 11 standard deviations of the mean.",
        "The values are independent, and distributed as those normal ones that lie in the range.",
        effort=0.4,
    ),
    *_by_fans("xavier", initialisation.xavier, _XAVIER),
    *_by_fans("kaiming", initialisation.kaiming, _KAIMING),
]

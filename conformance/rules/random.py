"""Rules for random tensors."""

from typing import Any

from torchconform.reference.core import dtypes
from torchconform.rules.copying import FORMAT_RANK
from torchconform.rules.creation import FRESH, INTEGER_GRAD, NEGATIVE_SIZE, USUAL
from torchconform.rules.creation_like import LIKE
from torchconform.spec.operation import Operation
from torchconform.strategies import random
from torchconform.strategies.core.forms import Strategy

_REPEATABLE = (
    "The same calls after the same seed give the same values. The next call, or another seed, "
    "gives others."
)
_UNIFORM = "The values are independent and uniform."
_FRACTIONS = {
    "values": "Every value, or each part of a complex one, is at least 0 and below 1.",
    "distribution": _UNIFORM,
}
_WHOLE_NUMBERS = {
    "values": "Every value is a whole number, at least low and below high.",
    "distribution": _UNIFORM,
}
_EMPTY_RANGE = "A high that is not above low is refused."
_OUTSIDE_DTYPE = "A range that leaves the dtype is refused."
_NEAR_ZERO = "Every value is finite, and within 11 standard deviations of 0."
_STANDARD = (
    "The values are independent and normal, with mean 0 and variance 1. The two parts of a "
    "complex value have half of that variance each."
)


def sampling(
    name: str, strategy: Strategy, example: str, says: dict[str, str], setup: str = "", **more: Any
) -> Operation:
    """`example` is one call, whose result is large enough to show a distribution."""
    seeded = f"torch.manual_seed(0)\n{example}\n"
    usual: dict[str, Any] = {
        "dtypes": dtypes.FLOATS,
        "effort": 0.3,
        "pinned": [f"{setup}\n{seeded * 2}"],
    }
    says = {"repeatable": _REPEATABLE, **says}
    return Operation(name, strategy, f"{setup}\n{seeded}", says, **usual | more)


def _sampler(
    name: str, strategy: Strategy, arguments: str, says: dict[str, str], **options: Any
) -> Operation:
    usual: dict[str, Any] = {"sharing": FRESH, "dtypes": dtypes.INEXACT, "out": True, "effort": 0.4}
    example = f"torch.{name}({arguments}, device=device)"
    return sampling(name, strategy, example, {**USUAL, **says}, **usual | options)


def _like(
    name: str,
    strategy: Strategy,
    says: dict[str, str],
    arguments: str = "",
    rejects: dict[str, tuple[str, str]] | None = None,
    **options: Any,
) -> Operation:
    unfit = f"torch.{name}(counting(2){arguments}, memory_format=torch.channels_last)"
    options["rejects"] = {"format-rank": (FORMAT_RANK, unfit), **(rejects or {})}
    arguments = f"counting(40, 50){arguments}"
    return _sampler(name, strategy, arguments, says | LIKE, out=False, **options)


OPERATIONS = [
    Operation(
        "manual_seed",
        random.manual_seed,
        example="torch.manual_seed(7)\ntorch.initial_seed()",
        says={"values": "manual_seed returns the default generator, which reports that seed."},
        rejects={"overflow": ("A seed beyond 64 bits is refused.", "torch.manual_seed(2**64)")},
        sharing=None,
        effort=0.05,
    ),
    _sampler(
        "rand",
        random.standard,
        "40, 50",
        _FRACTIONS,
        rejects={"negative-size": (NEGATIVE_SIZE, "torch.rand(2, -1)")},
    ),
    _sampler(
        "randn",
        random.standard,
        "40, 50",
        {"values": _NEAR_ZERO, "distribution": _STANDARD},
        rejects={"negative-size": (NEGATIVE_SIZE, "torch.randn(2, -1)")},
    ),
    _like("rand_like", random.standard_like, _FRACTIONS, effort=0.25),
    _like("randn_like", random.standard_like, {"values": _NEAR_ZERO, "distribution": _STANDARD}),
    _like(
        "randint_like",
        random.randint_like,
        _WHOLE_NUMBERS,
        ", 3, 10",
        {
            "empty-range": (_EMPTY_RANGE, "torch.randint_like(counting(2), 3, 3)"),
            "overflow": (_OUTSIDE_DTYPE, "torch.randint_like(counting(2, dtype=torch.int8), 300)"),
            "integer-grad": (
                INTEGER_GRAD,
                "torch.randint_like(tensor([1]), 3, requires_grad=True)",
            ),
        },
        dtypes=dtypes.REAL,
        effort=0.25,
    ),
    _sampler(
        "normal",
        random.normal,
        "2.0, 4.0, (40, 50)",
        {
            "values": "Every value is within 11 standard deviations of its mean, so it is the "
            "mean where std is 0.",
            "distribution": "The values are independent and normal, each with its own mean and "
            "standard deviation.",
            "dtype": "The result has the dtype and device of the tensors, or else those given; by "
            "default float32, on the host.",
            "shape": "The result has the broadcast shape of mean and std, or else the given size.",
        },
        rejects={
            "negative-size": (NEGATIVE_SIZE, "torch.normal(0.0, 1.0, (2, -1))"),
            "negative-std": ("A negative std is refused.", "torch.normal(0.0, -1.0, (2,))"),
            "mismatch": "torch.normal(counting(2), counting(3))",
        },
        dtypes=dtypes.FLOATS,
        effort=0.5,
    ),
    _sampler(
        "randint",
        random.randint,
        "3, 10, (40, 50)",
        {
            **_WHOLE_NUMBERS,
            "dtype": "The result has the given dtype and device; by default int64, on the host.",
        },
        rejects={
            "negative-size": (NEGATIVE_SIZE, "torch.randint(3, (2, -1))"),
            "empty-range": (
                _EMPTY_RANGE,
                "torch.randint(3, 3, (2,))",
            ),
            "overflow": (
                _OUTSIDE_DTYPE,
                "torch.randint(300, (2,), dtype=torch.int8)",
            ),
            "integer-grad": (INTEGER_GRAD, "torch.randint(3, (2,), requires_grad=True)"),
        },
        dtypes=dtypes.REAL,
        effort=0.5,
    ),
]

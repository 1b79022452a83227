"""Rules for dropout."""

from torchconform.rules.random import sampling
from torchconform.spec.operation import Operation
from torchconform.strategies import dropout
from torchconform.strategies.core.forms import Strategy


def _dropping(name: str, strategy: Strategy, unit: str, shape: str, effort: float) -> Operation:
    return sampling(
        name,
        strategy,
        f"F.{name}(x, 0.25, True)",
        {
            "values": f"In training, each {unit} is either zeroed or scaled by 1 / (1 - p). In "
            "evaluation the values stay as they are.",
            "distribution": f"Each {unit} is zeroed with probability p, independently.",
            "sharing": "Where anything may be dropped, the result shares no memory with the input.",
            "gradient": "The gradient is zeroed and scaled just as the input was.",
        },
        setup=f"x = counting({shape})",
        rejects={
            "probability": ("A p outside [0, 1] is refused.", f"F.{name}(ones({shape}), 1.5)")
        },
        gradient=True,
        effort=effort,
    )


OPERATIONS = [
    _dropping("dropout", dropout.dropout, "element", "15, 20", 0.6),
    _dropping("dropout2d", dropout.dropout2d, "channel", "10, 20, 1, 2", 0.4),
]

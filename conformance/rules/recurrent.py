"""Rules for recurrent layers."""

from torchconform.reference.core import dtypes
from torchconform.spec.modules import recurrent
from torchconform.spec.operation import Operation
from torchconform.strategies.core.forms import Strategy
from torchconform.strategies.recurrent import gru, lstm


def _layer(
    name: str, strategy: Strategy, cell: str, wrong_state: str, **rejects: tuple[str, str]
) -> Operation:
    return Operation(
        name,
        strategy,
        example=recurrent(name, "counting(2, 1, 1)"),
        says={
            "values": f"{cell} Layers feed each other, with dropout between them in training, and "
            "a second direction reads the sequence from its end. A packed sequence ends at its "
            "own length.",
            "shape": "The output has the last layer's states at every step, both directions side "
            "by side. The final states have a row for each layer and direction.",
        },
        rejects={
            "rank": ("The input must have 2 or 3 dims.", recurrent(name, "ones(1)")),
            "input-size": (
                "The input's last dim must be input_size.",
                recurrent(name, "ones(1, 2)"),
            ),
            "state-shape": (
                "The first states must have the shapes of the final ones.",
                recurrent(name, f"ones(1, 1), {wrong_state}"),
            ),
            **rejects,
        },
        dtypes=(dtypes.float32, *dtypes.FLOATS),
        gradient=True,
        docs=f"generated/torch.nn.{name}.html",
        effort=0.25,
    )


OPERATIONS = [
    _layer(
        "LSTM",
        lstm,
        "At each step the cell becomes f * c + i * g, and the hidden state o * tanh(c), which "
        "proj_size projects.",
        "(ones(1, 2), ones(1, 3))",
        projection=(
            "proj_size must be below hidden_size.",
            recurrent("LSTM", "ones(1, 1)", "proj_size=2"),
        ),
    ),
    _layer(
        "GRU",
        gru,
        "At each step the hidden state becomes (1 - z) * n + z * h, where r scales the hidden "
        "state's part of n, bias included.",
        "ones(1, 3)",
    ),
]

"""Rules for losses over classes."""

from torchconform.reference.core import dtypes
from torchconform.rules.activation import NON_FLOAT
from torchconform.spec.operation import Operation
from torchconform.strategies import loss

REDUCTION = "An unknown reduction is refused."
_ONE_FOR_EACH_SAMPLE = (
    "The result is 0-dim. Without reduction it has the input's shape, less the class dim."
)


def _class_refusals(name: str) -> dict[str, tuple[str, str]]:
    scores = f"F.{name}(counting(1, 3)"
    return {
        "non-float": (NON_FLOAT, f"F.{name}(tensor([[1, 2]]), tensor([0]))"),
        "mismatch": (
            "Labels must have the input's shape, less the class dim.",
            f"{scores}, tensor([0, 0]))",
        ),
        "target-dtype": (
            "Floating-point labels are refused, and so are integers in the place of probabilities.",
            f"{scores}, tensor([0.0]))",
        ),
        "out-of-range": (
            "A label that is neither a class nor ignore_index is refused.",
            f"{scores}, tensor([3]))",
        ),
        "weight-shape": (
            "Weights that are not one for each class are refused.",
            f"{scores}, tensor([0]), counting(2))",
        ),
        "reduction": (REDUCTION, f"{scores}, tensor([0]), reduction='max')"),
    }


OPERATIONS = [
    Operation(
        "nll_loss",
        loss.nll_loss,
        example="F.nll_loss(counting(2, 3), tensor([2, 0]))",
        says={
            "values": "A sample's loss is minus its label's element, times that class's weight; an "
            "ignored label's is 0. The mean divides by the weights of the labels that count.",
            "shape": _ONE_FOR_EACH_SAMPLE,
        },
        rejects=_class_refusals("nll_loss"),
        dtypes=dtypes.FLOATS,
        gradient=True,
    ),
    Operation(
        "cross_entropy",
        loss.cross_entropy,
        example="F.cross_entropy(counting(2, 3), tensor([2, 0]))",
        says={
            "values": "A sample's loss is -log softmax, summed over the classes by their weights "
            "and smoothed target shares; an ignored label's is 0. The mean divides by the weights "
            "of the labels that count, or for probabilities by the number of samples.",
            "shape": _ONE_FOR_EACH_SAMPLE,
        },
        rejects={
            **_class_refusals("cross_entropy"),
            "smoothing": (
                "A label_smoothing above 1 is refused.",
                "F.cross_entropy(counting(1, 3), tensor([0]), label_smoothing=1.5)",
            ),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
    ),
]

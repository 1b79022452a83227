"""Rules for random choices."""

from torchconform.reference.core import dtypes
from torchconform.rules.activation import NON_FLOAT
from torchconform.rules.creation import FRESH, INTEGER_GRAD, NEGATIVE_SIZE
from torchconform.rules.random import sampling
from torchconform.strategies import random_discrete

OPERATIONS = [
    sampling(
        "bernoulli",
        random_discrete.bernoulli,
        "torch.bernoulli(p)",
        {
            "values": "Every value is 0 or 1, and equals its probability where that is 0 or 1.",
            "distribution": "The values are independent, and each is 1 with its own probability.",
        },
        setup="p = tensor([0.25, 0.5], shape=(200, 2), strides=(0, 1))",
        rejects={
            "probability": (
                "A probability outside [0, 1] is refused.",
                "zeros(2).bernoulli_(1.5)",
            )
        },
        pinned=["torch.manual_seed(0)\nzeros(300).bernoulli_()\n" * 2],
        out=True,
        effort=0.4,
    ),
    sampling(
        "randperm",
        random_discrete.randperm,
        "torch.randperm(300, device=device)",
        {
            "values": "The result holds each integer from 0 to n - 1 once.",
            "distribution": "Small and large values are spread evenly over the places.",
            "dtype": "The result has the given dtype and device; by default int64, on the host.",
            "shape": "The result has n elements.",
        },
        rejects={
            "negative-size": (NEGATIVE_SIZE, "torch.randperm(-1)"),
            "overflow": (
                "A dtype that cannot hold each of the integers is refused.",
                "torch.randperm(300, dtype=torch.uint8)",
            ),
            "integer-grad": (INTEGER_GRAD, "torch.randperm(3, requires_grad=True)"),
        },
        sharing=FRESH,
        dtypes=dtypes.INTEGERS + dtypes.FLOATS,
        out=True,
    ),
    sampling(
        "multinomial",
        random_discrete.multinomial,
        "torch.multinomial(weights, 300, True)",
        {
            "values": "Every sample is a class whose weight in its row is not 0. Without "
            "replacement, no row has a class twice.",
            "distribution": "Each class is drawn in proportion to its weight: independently with "
            "replacement, and as a row's first sample without.",
            "dtype": "The result is int64, on the input's device.",
            "shape": "The result has num_samples in the place of the last dim.",
        },
        setup="weights = counting(5)",
        rejects={
            "rank": ("Weights need one or two dims.", "torch.multinomial(ones(1, 1, 2), 1)"),
            "non-float": (NON_FLOAT, "torch.multinomial(tensor([1, 2]), 1)"),
            "count": (
                "A negative num_samples is refused, and without replacement so are more samples "
                "than classes.",
                "torch.multinomial(ones(2), 3)",
            ),
            "weights": (
                "Weights that are negative or not finite are refused, and so is a row of zeros.",
                "torch.multinomial(tensor([2.0, -1.0]), 1)",
            ),
        },
        out=True,
        effort=0.3,
    ),
    sampling(
        "gumbel_softmax",
        random_discrete.gumbel_softmax,
        "F.gumbel_softmax(logits)",
        {
            "values": "Along dim, the result is a distribution that gives nothing to a logit of "
            "-inf. With hard, it is one-hot.",
            "distribution": "The largest element is drawn from the softmax of the logits, and the "
            "ratio of two elements is that which Gumbel noise gives at the temperature tau.",
            "gradient": "The gradient is that of the softmax, under the noise that was drawn.",
        },
        setup="logits = counting(200, 2, strides=(0, 1))",
        rejects={"bad-dim": "F.gumbel_softmax(counting(2), dim=1)"},
        gradient=True,
        effort=0.4,
    ),
]

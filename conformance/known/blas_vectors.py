"""Known divergences in cross products and distances."""

from types import SimpleNamespace

import numpy as np

from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import differentiates, wrong_elements


def _gaps(call: SimpleNamespace) -> Array:
    return np.abs(call.x1.values[..., :, None, :] - call.x2.values[..., None, :, :])


def _largest_number(call: SimpleNamespace) -> Array:
    return call.x1.dtype.round(np.fmax.reduce(_gaps(call), -1, initial=0))


def _sum_of_ties(call: SimpleNamespace) -> Tensor:
    gaps = _gaps(call)
    rounded = call.x1.dtype.round(gaps)
    tied = held(rounded == rounded.max(-1, keepdims=True, initial=0))
    return new((gaps * tied).sum(-1), call.x1.dtype)


DIVERGENCES = [
    Divergence(
        "cdist-inf-drops-nan",
        "With p=inf, cdist skips a difference that is NaN. For other orders the distance is NaN.",
        rules=["cdist.values"],
        when=lambda call, _: call.p == np.inf,
        symptoms=[
            wrong_elements(gives=_largest_number, where=lambda call: np.isnan(call.expected))
        ],
        reproducer="torch.cdist(tensor([[nan, 1.0]]), tensor([[0.0, 3.0]]), inf)",
        devices=["cpu"],
    ),
    Divergence(
        "cdist-inf-ties-add-up",
        "With p=inf, each coordinate that ties for the largest difference gets the whole gradient, "
        "where they should share it.",
        rules=["cdist.gradient"],
        when=lambda call, _: call.p == np.inf,
        symptoms=[differentiates(_sum_of_ties)],
        reproducer="""
            x = tensor([[1.0, 1.0]], requires_grad=True)
            torch.cdist(x, tensor([[0.0, 0.0]]), inf).backward(tensor([[1.0]]))
        """,
        ordinary=True,
    ),
]

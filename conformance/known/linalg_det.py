"""Known divergences in determinants."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.reference.core.conditioning import Conditioning
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.tensor import new
from torchconform.reference.forward_mode import Jvp
from torchconform.spec.divergence import Divergence
from torchconform.spec.sighting import Sighting
from torchconform.spec.symptoms import (
    Symptom,
    differentiates,
    garbage,
    modelled,
    raises,
    wrong_elements,
)


def _is_singular(call: SimpleNamespace) -> Array:
    """In the shape of a gradient, or in forward mode of a tangent."""
    is_singular = Conditioning.of(call.A.values, call.A.dtype).is_singular
    return is_singular[..., 0, 0] if isinstance(call.context, Jvp) else is_singular


def _at_transpose(call: SimpleNamespace) -> Any:
    a = call.A.values
    return modelled(call, A=new(a + held(a.swapaxes(-1, -2) - a), call.A.dtype))


def _is_transposed(seen: Sighting) -> float:
    """Beside it, a singular matrix of the batch may have the gradient of 0."""
    if (gradient := seen.mismatch.gradient) is None:
        return 0.0
    repaired = gradient.actual.swapaxes(-1, -2)
    excused = np.where(_is_singular(seen.call) & (repaired == 0), np.inf, 0.0)
    return np.inf if gradient.fits(repaired, excused) else 0.0


DIVERGENCES = [
    Divergence(
        "det-singular-grad-is-zero",
        "Where det is exactly 0, its gradient is 0 too, and not the matrix of cofactors.",
        rules=["linalg.det.gradient"],
        symptoms=[wrong_elements("A.grad", gives=0, where=_is_singular)],
        reproducer="""
            A = tensor([[1.0, 2.0], [2.0, 4.0]], requires_grad=True)
            torch.linalg.det(A).backward()
        """,
        ordinary=True,
        upstream="https://github.com/pytorch/pytorch/issues/104675",
    ),
    Divergence(
        "det-negated-grad-transposed",
        "For a lazily negated matrix with gaps, as z.conj().imag is, the gradients of det and "
        "slogdet are transposed.",
        rules=["linalg.det.gradient", "linalg.slogdet.gradient"],
        when=lambda call, _: call.A.neg and not call.A.is_contiguous(),
        symptoms=[Symptom(("wrong-grad",), _is_transposed), differentiates(_at_transpose)],
        reproducer="counting(2, 2, strides=(4, 2), neg=True, requires_grad=True).det().backward()",
    ),
    Divergence(
        "det-singular-second-grad",
        "The second derivative of det at a singular matrix is wrong or NaN.",
        rules=["linalg.det.gradient"],
        when=lambda call, _: call.twice,
        symptoms=[garbage("A.grad", where=_is_singular)],
        reproducer="""
            A = zeros(2, 2, dtype=torch.float64, requires_grad=True)
            seed = tensor(1.0, dtype=torch.float64, requires_grad=True)
            backward_twice([A.det()], [seed], [A], [counting(2, 2, dtype=torch.float64)])
        """,
    ),
    Divergence(
        "det-singular-jvp-raises",
        "In forward mode, det raises for a singular matrix.",
        rules=["linalg.det.forward-mode"],
        when=lambda call, _: _is_singular(call).any(),
        symptoms=[raises("input matrix is singular")],
        reproducer="""
            A = tensor([[1.0, 2.0], [2.0, 4.0]])
            with Jvp([A], [ones(2, 2)]):
                torch.linalg.det(A)
        """,
        releases=">=2.14",
    ),
]

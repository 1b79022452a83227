"""Known divergences in vectors that are scaled to unit length."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.elementwise import broadcast
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.reduction_norm import vector_norm
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, differentiates, modelled, wrong_elements


def _vectors(call: SimpleNamespace) -> list[Array]:
    return [np.atleast_1d(each) for each in broadcast(call.x1, call.x2)]


def _has_half_zeros(call: SimpleNamespace) -> Array:
    """For each element of the result, whether a float16 vector behind it has the norm 0."""
    if hasattr(call, "input"):
        norms = vector_norm(call.input, call.p, call.dim, keepdim=True).values
        return np.asarray((call.input.dtype is dtypes.float16) & (dtypes.float16.round(norms) == 0))
    common, found = result_type(call.x1, call.x2), np.zeros((), bool)
    for x, vectors in zip((call.x1, call.x2), _vectors(call)):
        if (x.dtype if x.dtype.is_floating_point else common) is dtypes.float16:
            found = found | ~vectors.any(call.dim)
    return found


def _clamped_unseen(call: SimpleNamespace) -> Tensor:
    """Autograd sees each norm, and not that it is raised to eps."""

    def unit(vectors: Array) -> Array:
        norms = np.linalg.norm(vectors, axis=call.dim, keepdims=True)
        norms = norms * held(norms > 0)
        return np.asarray(vectors / (norms + held(np.maximum(call.eps - norms, 0))))

    u, v = map(unit, _vectors(call))
    return new((u * v).sum(call.dim), modelled(call).dtype)


def _as_if_dimensioned(call: SimpleNamespace) -> Any:
    x1, x2 = (new(np.atleast_1d(x.values), x.dtype) for x in (call.x1, call.x2))
    made = modelled(call, x1=x1, x2=x2)
    is_nan = _has_half_zeros(call) & (not dtypes.float16.round(call.eps))  # by the bug of its eps
    return new(np.where(is_nan, np.nan, made.values), made.dtype, made.slack)


DIVERGENCES = [
    Divergence(
        "normalize-float16-eps-underflows",
        "In float16 the default eps of normalize and cosine_similarity is rounded to 0, so a "
        "vector of zeros gives NaN.",
        rules=["normalize.values", "normalize.out", "cosine_similarity.values"],
        when=lambda call, _: not dtypes.float16.round(call.eps),
        symptoms=[wrong_elements(gives=np.nan, where=_has_half_zeros)],
        reproducer="F.normalize(zeros(1, 2, dtype=torch.float16))",
        ordinary=True,
    ),
    Divergence(
        "cosine-similarity-grad-below-eps",
        "For a vector that is shorter than eps, cosine_similarity's gradient still has the norm's "
        "derivative in it.",
        rules=["cosine_similarity.gradient"],
        when=lambda call, _: any(
            (np.linalg.norm(each, axis=call.dim) < call.eps).any() for each in _vectors(call)
        ),
        symptoms=[differentiates(_clamped_unseen)],
        reproducer="""
            x = tensor([[0.25, 0.5]], requires_grad=True)
            F.cosine_similarity(x, ones(1, 2), eps=1.0).backward(ones(1))
        """,
    ),
    Divergence(
        "cosine-similarity-promotes-by-0-dim",
        "cosine_similarity lets a 0-dim float operand widen the result, against the rules of type "
        "promotion that its docs name.",
        rules=["cosine_similarity.dtype"],
        when=lambda call, _: bool(call.x1.ndim) != bool(call.x2.ndim),
        symptoms=[computes(_as_if_dimensioned)],
        reproducer="F.cosine_similarity(ones(2), tensor(2.0, dtype=torch.float64), 0)",
    ),
]

"""Known divergences in decompositions."""

import re

import numpy as np

from torchconform.spec.divergence import Divergence
from torchconform.spec.sighting import Sighting
from torchconform.spec.symptoms import Symptom, asserts, raises


def _has_complex_corner(seen: Sighting) -> float:
    """The diagonal is the last of the identities, so the others hold."""
    corner = rf"R\.diagonal\(0, -2, -1\)\.imag\)\[(\d+, )*{seen.call.A.shape[-2] - 1}\]"
    return np.inf if re.search(corner, seen.mismatch.message) else 0.0


DIVERGENCES = [
    Divergence(
        "qr-last-diagonal-not-real",
        "For a large complex matrix, square or wide, the last of R's diagonal is not real.",
        rules=["linalg.qr.values", "linalg.qr.out"],
        when=lambda call, _: (
            call.A.dtype.is_complex and call.A.shape[-1] >= max(call.A.shape[-2], 65)
        ),
        symptoms=[Symptom(("wrong-value",), _has_complex_corner)],
        reproducer="""
            A = initial(128, 128, seed=1, dtype=torch.complex64)
            torch.linalg.qr(A + 20 * torch.eye(128, device=device))
        """,
        devices=["cpu"],
        cpus="MKL",
    ),
    Divergence(
        "several-outs-refuse-conjugate",
        "A decomposition raises if a tensor of out= other than the first is lazily conjugated.",
        rules=[f"linalg.{op}.accepts-valid" for op in ("qr", "eigh", "svd")],
        when=lambda call, _: isinstance(call.out, tuple) and any(x.conj for x in call.out[1:]),
        symptoms=[asserts("cloned_mutable_input"), raises("more than one mutable tensors")],
        reproducer="""
            R = tensor([[0j]], conj=True)
            torch.linalg.qr(tensor([[1j]]), out=(tensor([[0j]]), R))
        """,
    ),
]

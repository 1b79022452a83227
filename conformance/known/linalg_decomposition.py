"""Known divergences in decompositions."""

from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import asserts, raises

DIVERGENCES = [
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

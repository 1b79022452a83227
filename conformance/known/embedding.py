"""Known divergences in embeddings and one-hot vectors."""

from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import differentiates, modelled, raises

DIVERGENCES = [
    Divergence(
        "embedding-second-pass-ignores-frequency",
        "The derivative of embedding's gradient leaves out scale_grad_by_freq.",
        rules=["embedding.gradient"],
        when=lambda call, _: call.twice and call.scale_grad_by_freq,
        symptoms=[differentiates(lambda call: modelled(call, scale_grad_by_freq=False))],
        reproducer="""
            weight = counting(1, 1, dtype=torch.float64, requires_grad=True)
            rows = F.embedding(tensor([0, 0]), weight, scale_grad_by_freq=True)
            seed = counting(2, 1, dtype=torch.float64, requires_grad=True)
            backward_twice([rows], [seed], [weight], [tensor([[1.0]], dtype=torch.float64)])
        """,
    ),
    Divergence(
        "embedding-second-pass-of-nothing",
        "The gradient of an embedding with no elements cannot be differentiated again.",
        rules=["embedding.gradient"],
        when=lambda call, _: call.twice and not (call.input.numel() and call.weight.numel()),
        symptoms=[raises("cannot reshape tensor of 0 elements")],
        reproducer="""
            weight = counting(1, 1, requires_grad=True)
            rows = F.embedding(counting(0, dtype=torch.int64), weight)
            backward_twice([rows], [counting(0, 1, requires_grad=True)], [weight], [counting(1, 1)])
        """,
    ),
]

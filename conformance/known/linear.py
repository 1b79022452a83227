"""Known divergences in the layers of a network that work on vectors."""

from torchconform.reference.core import dtypes
from torchconform.spec.divergence import Divergence

DIVERGENCES = [
    Divergence(
        "linear-vector-weight-with-bias",
        "linear refuses the documented 1-D weight when there is a bias and the input is a batch.",
        rules=["linear.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            call.weight.ndim == 1
            and call.bias is not None
            and "must be a matrix" in mismatch.message
        ),
        reproducer="F.linear(counting(2, 3), counting(3), tensor(1.0))",
        upstream="https://github.com/pytorch/pytorch/issues/188891",
    ),
    Divergence(
        "embedding-second-pass-ignores-frequency",
        "The derivative of embedding's gradient leaves out scale_grad_by_freq.",
        rules=["embedding.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: call.twice and call.scale_grad_by_freq,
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
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            call.twice
            and not (call.input.numel() and call.weight.numel())
            and "cannot reshape tensor of 0 elements" in mismatch.message
        ),
        reproducer="""
            weight = counting(1, 1, requires_grad=True)
            rows = F.embedding(counting(0, dtype=torch.int64), weight)
            backward_twice([rows], [counting(0, 1, requires_grad=True)], [weight], [counting(1, 1)])
        """,
    ),
    Divergence(
        "gelu-overlapping-gradient",
        "The backward pass of gelu raises when the elements of its gradient overlap.",
        rules=["gelu.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            "memory descriptor" in mismatch.message
            and any(seed.tensor().overlaps_itself() for seed in call.seeds)
        ),
        reproducer="F.gelu(counting(2, 2, requires_grad=True))"
        ".backward(counting(2, 2, strides=(1, 1)))",
        devices=["cpu"],
    ),
    Divergence(
        "gelu-largest-inputs",
        "gelu gives inf above half of the largest float32, and NaN for inf.",
        rules=["gelu.values"],
        kinds=["wrong-value"],
        when=lambda call, mismatch: (
            call.approximate == "none"
            and call.input.dtype is not dtypes.float64
            and (found := mismatch.elements)
            and (found.expected[found.wrong] > dtypes.float32.max / 2).all()
        ),
        reproducer="F.gelu(tensor([inf, 3e38]))",
        devices=["cpu"],
        cpus="AVX-512",
        upstream="https://github.com/pytorch/pytorch/issues/185770",
    ),
    Divergence(
        "gelu-bfloat16-flushes-subnormals",
        "gelu gives zero for a subnormal bfloat16 result, although set_flush_denormal is off.",
        rules=["gelu.values"],
        kinds=["wrong-value"],
        when=lambda call, mismatch: (
            call.approximate == "none"
            and call.input.dtype is dtypes.bfloat16
            and (found := mismatch.elements)
            and not found.actual[found.wrong].any()
            and (abs(found.expected[found.wrong]) <= dtypes.bfloat16.tiny).all()
        ),
        reproducer="F.gelu(tensor([1e-38, 1.0], dtype=torch.bfloat16))",
        devices=["cpu"],
        cpus="AVX-512 BF16",
    ),
    Divergence(
        "gelu-permuted-gradient",
        "The backward pass of gelu gives garbage for a gradient that is not contiguous.",
        rules=["gelu.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: (
            call.approximate == "none"
            and call.input.dtype is not dtypes.float64
            and not all(seed.tensor().is_contiguous() for seed in call.seeds)
        ),
        reproducer="F.gelu(counting(2, 2, requires_grad=True))"
        ".backward(counting(2, 2, strides=(1, 2)))",
        releases="<2.3",
        devices=["cpu"],
        cpus="AVX-512",
    ),
]

"""Known divergences in activation functions."""

from math import prod

from torchconform.reference.core import dtypes
from torchconform.spec.divergence import Divergence

DIVERGENCES = [
    Divergence(
        "log-softmax-bfloat16-other-maximum",
        "In half precision, with 16 or more positions after dim, log_softmax shifts some "
        "positions' logits by another's maximum, which overflows or underflows.",
        rules=["log_softmax.values"],
        kinds=["wrong-value"],
        when=lambda call, _: (
            (call.dtype or call.input.dtype) in (dtypes.float16, dtypes.bfloat16)
            and prod(call.input.shape[call.dim :][1:]) >= 16
            and not (abs(call.input.values) < 40).all()
        ),
        reproducer="""
            logits = torch.zeros(2, 32, dtype=torch.bfloat16, device=device)
            logits[0, 0] = 1000
            logits.log_softmax(0)
        """,
        releases="<2.9",
        devices=["cpu"],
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

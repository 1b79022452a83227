"""Known divergences in running sums, products and extremes."""

from torchconform.reference.core import dtypes
from torchconform.spec.divergence import Divergence

DIVERGENCES = [
    Divergence(
        "cummax-scalar-bad-dim",
        "cummax and cummin of a 0-dim tensor accept any dim.",
        rules=["cummax.rejects-bad-dim", "cummin.rejects-bad-dim"],
        kinds=["accepts-invalid"],
        when=lambda call, _: not call.input.ndim,
        reproducer="tensor(1.0).cummax(3)",
        releases="<2.7",
        upstream="https://github.com/pytorch/pytorch/issues/71477",
    ),
    Divergence(
        "cummax-empty-bad-dim",
        "cummax and cummin of an empty tensor accept any dim.",
        rules=["cummax.rejects-bad-dim", "cummin.rejects-bad-dim"],
        kinds=["accepts-invalid"],
        when=lambda call, _: not call.input.numel(),
        reproducer="counting(0).cummax(3)",
        releases="<2.16",
        upstream="https://github.com/pytorch/pytorch/issues/131274",
    ),
    Divergence(
        "cumsum-scalar-cast-refused",
        "cumsum and cumprod refuse to cast a 0-dim tensor to a dtype that cannot hold its value.",
        rules=["cumsum.accepts-valid", "cumprod.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, _: (
            not call.input.ndim and call.dtype and not call.dtype.holds(call.input.values.item())
        ),
        reproducer="tensor(300).cumsum(0, dtype=torch.int8)",
        releases="<2.3",
    ),
    Divergence(
        "cumprod-grad-complex-to-real",
        "The gradient of cumprod in a real dtype uses the imaginary parts that the cast dropped.",
        rules=["cumprod.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: (
            call.dtype in dtypes.FLOATS
            and (call.input.values.imag.any() or (call.twice and call.input.dtype.is_complex))
        ),
        reproducer="""
            x = tensor([2 + 0j, 1j], requires_grad=True)
            x.cumprod(0, dtype=torch.float32).backward(tensor([1.0, 1.0]))
        """,
    ),
    Divergence(
        "cumprod-grad-widened-zero",
        "The backward pass of cumprod raises when an input with a zero was widened by dtype=.",
        rules=["cumprod.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            call.dtype not in (None, call.input.dtype)
            and not call.input.values.all()
            and "masked_scatter" in mismatch.message
        ),
        reproducer="""
            x = tensor([0.0, 0.0], requires_grad=True)
            x.cumprod(0, dtype=torch.float64).backward(tensor([1.0, 1.0], dtype=torch.float64))
        """,
        releases="<2.13",
    ),
]

"""Known divergences in arithmetic on three tensors."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.promotion import result_type, scalar_dtype
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence


def _scaled_integers_do_not_fit(call: SimpleNamespace, _: Mismatch) -> bool:
    """Whether one factor's gradient needs the other times `value`, which its dtype cannot hold."""
    for factor, other in ((call.tensor1, call.tensor2), (call.tensor2, call.tensor1)):
        dtype, scaled = result_type(other, call.value), other.values * call.value
        narrow = not other.dtype.is_inexact and (dtype.is_integer or dtype.eps > factor.dtype.eps)
        if factor.requires_grad and narrow and np.any(dtype.round(scaled) != scaled):
            return True
    return False


def _divisor_cannot_hold_quotient(call: SimpleNamespace, _: Mismatch) -> bool:
    divisor = call.tensor2.dtype
    narrow = not divisor.is_inexact or scalar_dtype(call.value).category > divisor.category
    return bool(narrow and call.tensor1.requires_grad)


def _casts_to_destination(call: SimpleNamespace, _: Mismatch) -> bool:
    target = call.input if is_in_place(call.spelling) else call.out
    dtype = result_type(call.input, call.tensor1, call.tensor2)
    return target is not None and target.dtype is not dtype


DIVERGENCES = [
    Divergence(
        "addcmul-other-destination-asserts",
        "addcmul and addcdiv trip an internal assert when they write to another dtype.",
        rules=[
            "addcmul.accepts-valid",
            "addcdiv.accepts-valid",
            "addcmul.rejects-complex-factor",
            "addcdiv.rejects-complex-factor",
        ],
        kinds=["internal-assert"],
        when=_casts_to_destination,
        reproducer="tensor([1.0]).addcmul_(tensor([2.0]), tensor([3.0], dtype=torch.float64))",
        releases="<2.3",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/112490",
    ),
    Divergence(
        "addcmul-grad-narrow-integer-factor",
        "The backward pass scales an integer operand by value before promoting it, so the product "
        "wraps or is rounded to float32.",
        rules=["addcmul.gradient", "addcdiv.gradient"],
        kinds=["wrong-grad"],
        when=_scaled_integers_do_not_fit,
        reproducer="x = tensor(1.0, requires_grad=True)\n"
        "torch.addcmul(x, x, tensor(100, dtype=torch.int8), value=2).backward()",
    ),
    Divergence(
        "addcdiv-grad-narrow-divisor",
        "The backward pass raises when the divisor is an integer tensor, or is real beside a "
        "complex value.",
        rules=["addcdiv.gradient"],
        kinds=["refuses-valid"],
        when=_divisor_cannot_hold_quotient,
        reproducer="x = tensor(1.0, requires_grad=True)\ntorch.addcdiv(x, x, tensor(2)).backward()",
    ),
    Divergence(
        "lerp-grad-real-weight",
        "The backward pass of lerp raises when its weight is a 0-dim tensor that is real beside "
        "complex ends, or the reverse.",
        rules=["lerp.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            isinstance(call.weight, Tensor)
            and call.weight.dtype.is_complex != call.input.dtype.is_complex
            and "grad_is_complex" in mismatch.message
        ),
        reproducer="torch.lerp(tensor(1j), tensor(2j), tensor(0.5, requires_grad=True))"
        ".backward(tensor(1j))",
        releases=">=2.6",
    ),
    Divergence(
        "lerp-grad-integer-weight-wraps",
        "The backward pass of lerp takes 1 - weight in the dtype of a 0-dim integer weight, where "
        "it can wrap.",
        rules=["lerp.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: (
            isinstance(call.weight, Tensor)
            and call.weight.dtype.is_integer
            and not call.weight.ndim
            and not call.weight.dtype.holds(1 - int(call.weight.values.item()))
        ),
        reproducer="""
            x = tensor(1.0, requires_grad=True)
            torch.lerp(x, tensor(2.0), tensor(6, dtype=torch.uint8)).backward()
        """,
        releases=">=2.6",
    ),
    Divergence(
        "lerp-grad-bool-weight",
        "lerp takes a 0-dim bool weight, and its backward pass then raises.",
        rules=["lerp.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, _: getattr(call.weight, "dtype", None) is dtypes.bool_,
        reproducer="x = tensor(1.0, requires_grad=True)\ntorch.lerp(x, x, tensor(True)).backward()",
        releases=">=2.6",
    ),
]

"""Known divergences in arithmetic on three tensors."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.promotion import result_type, scalar_dtype
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    asserts,
    differentiates,
    modelled,
    raises,
)


def _scaled_integers(call: SimpleNamespace) -> dict[str, Tensor]:
    """The factor that the other's gradient needs times `value`, if its dtype cannot hold that."""
    for name, factor in (("tensor1", call.tensor2), ("tensor2", call.tensor1)):
        other = getattr(call, name)
        dtype = result_type(other, call.value)
        if factor.dtype.is_inexact and not other.dtype.is_inexact:
            scaled = dtype.round(dtype.round(other.values) * dtype.round(call.value))
            if np.any(scaled != other.values.astype(float) * call.value):
                return {name: new(scaled, dtype)}
    return {}


def _divisor_cannot_hold_quotient(call: SimpleNamespace, _: Mismatch) -> bool:
    divisor = call.tensor2.dtype
    narrow = not divisor.is_inexact or scalar_dtype(call.value).category > divisor.category
    return bool(narrow and call.tensor1.requires_grad)


def _casts_to_destination(call: SimpleNamespace, _: Mismatch) -> bool:
    target = call.input if is_in_place(call.spelling) else call.out
    dtype = result_type(call.input, call.tensor1, call.tensor2)
    return target is not None and target.dtype is not dtype


def _wraps_complement(call: SimpleNamespace) -> Tensor:
    weight = call.weight.values
    values = call.weight.dtype.round(1 - weight) * call.input.values + weight * call.end.values
    return new(values, call.input.dtype)


DIVERGENCES = [
    Divergence(
        "addcmul-other-destination-asserts",
        "addcmul and addcdiv trip an internal assert when they write to another dtype, as "
        "addcmul_ of a float32 tensor does with a float64 factor.",
        rules=[
            "addcmul.accepts-valid",
            "addcdiv.accepts-valid",
            "addcmul.rejects-complex-factor",
            "addcdiv.rejects-complex-factor",
        ],
        when=_casts_to_destination,
        symptoms=[asserts("needs_dynamic_casting")],
        reproducer="tensor([1.0]).addcmul_(tensor([2.0]), tensor([3.0], dtype=torch.float64))",
        releases="<2.3",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/112490",
        ordinary=True,
    ),
    Divergence(
        "addcmul-grad-narrow-integer-factor",
        "The backward pass scales an integer operand by value before promoting it, so the product "
        "wraps or is rounded to float32.",
        rules=["addcmul.gradient", "addcdiv.gradient"],
        when=lambda call, _: _scaled_integers(call),
        symptoms=[differentiates(lambda call: modelled(call, value=1, **_scaled_integers(call)))],
        reproducer="""
            x = tensor([1.0], requires_grad=True)
            torch.addcmul(x, x, tensor([200], dtype=torch.uint8), value=2).backward(tensor([1.0]))
        """,
        ordinary=True,
    ),
    Divergence(
        "addcdiv-grad-narrow-divisor",
        "The backward pass raises when the divisor is an integer tensor, or is real beside a "
        "complex value.",
        rules=["addcdiv.gradient"],
        when=_divisor_cannot_hold_quotient,
        symptoms=[raises("can't be cast to the desired output type|cannot be converted to type")],
        reproducer="""
            x = tensor([1.0], requires_grad=True)
            torch.addcdiv(x, x, tensor([2])).backward(tensor([1.0]))
        """,
        ordinary=True,
    ),
    Divergence(
        "lerp-grad-real-weight",
        "The backward pass of lerp raises when its weight is a 0-dim tensor that is real beside "
        "complex ends, or the reverse.",
        rules=["lerp.gradient"],
        when=lambda call, _: (
            isinstance(call.weight, Tensor)
            and call.weight.dtype.is_complex != call.input.dtype.is_complex
        ),
        symptoms=[raises("grad_is_complex")],
        reproducer="torch.lerp(tensor(1j), tensor(2j), tensor(0.5, requires_grad=True))"
        ".backward(tensor(1j))",
        releases=">=2.6",
    ),
    Divergence(
        "lerp-grad-integer-weight-wraps",
        "The backward pass of lerp takes 1 - weight in the dtype of a 0-dim integer weight, where "
        "it can wrap.",
        rules=["lerp.gradient"],
        when=lambda call, _: (
            isinstance(call.weight, Tensor)
            and call.weight.dtype.is_integer
            and not call.weight.ndim
            and not call.weight.dtype.holds(1 - int(call.weight.values.item()))
        ),
        symptoms=[differentiates(_wraps_complement)],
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
        when=lambda call, _: getattr(call.weight, "dtype", None) is dtypes.bool_,
        symptoms=[raises("Subtraction, the `-` operator, with two bool tensors")],
        reproducer="x = tensor(1.0, requires_grad=True)\ntorch.lerp(x, x, tensor(True)).backward()",
        releases=">=2.6",
    ),
]

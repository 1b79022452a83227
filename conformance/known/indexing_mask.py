"""Known divergences in masks."""

from types import SimpleNamespace

from torchconform.reference.core import dtypes
from torchconform.reference.core.elementwise import Operand
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import asserts, computes, modelled, raises


def _branches(call: SimpleNamespace) -> list[Operand]:
    return [vars(call)[name] for name in ("input", "other", "value") if name in vars(call)]


def _tensors(call: SimpleNamespace) -> list[Tensor]:
    return [branch for branch in _branches(call) if isinstance(branch, Tensor)]


def _dtype(call: SimpleNamespace) -> dtypes.DType:
    return result_type(*_branches(call))


DIVERGENCES = [
    Divergence(
        "where-grad-real-with-complex",
        "The backward pass raises when a real branch or fill value was promoted to complex.",
        rules=["where.gradient", "masked_fill.gradient", "index_fill.gradient"],
        when=lambda call, _: (
            _dtype(call).is_complex
            and any(t.requires_grad and t.dtype.is_floating_point for t in _tensors(call))
        ),
        symptoms=[raises("input_is_complex == grad_is_complex")],
        reproducer="""
            real = tensor([2.0], requires_grad=True)
            torch.where(tensor([True]), real, tensor([1j])).backward(tensor([1j]))
        """,
    ),
    Divergence(
        "where-out-refuses-numbers",
        "With out=, where refuses a branch that is a number, which its signature allows.",
        rules=["where.accepts-valid"],
        when=lambda call, _: call.out is not None and len(_tensors(call)) < 2,
        symptoms=[raises(r"where\(\): argument '(input|other)'.* must be Tensor, not")],
        reproducer="torch.where(tensor([True]), counting(1), 2.0, out=counting(1))",
        ordinary=True,
    ),
    Divergence(
        "where-out-dtype-assert",
        "An out= of another dtype trips an internal assert in where.",
        rules=["where.accepts-valid", "where.out"],
        when=lambda call, _: call.out is not None and call.out.dtype is not _dtype(call),
        symptoms=[asserts("needs_dynamic_casting")],
        reproducer="""
            x = counting(1)
            torch.where(tensor([True]), x, x, out=counting(1, dtype=torch.float64))
        """,
        releases="<2.3",
        upstream="https://github.com/pytorch/pytorch/issues/121397",
    ),
    Divergence(
        "masked-fill-integers-tracked-value-assert",
        "Filling a copy of an integer tensor with a value that requires grad trips an internal "
        "assert.",
        rules=["masked_fill.accepts-valid", "index_fill.accepts-valid"],
        when=lambda call, _: (
            any(x.requires_grad for x in call.case.inputs)
            and any(not x.dtype.is_inexact for x in call.case.inputs)
        ),
        symptoms=[asserts("isDifferentiableType", seldom=True)],
        reproducer="tensor([1]).masked_fill(tensor([True]), tensor(2.0, requires_grad=True))",
        releases="<2.9",
        anywhere=True,
        upstream="https://github.com/pytorch/pytorch/issues/78443",
    ),
    Divergence(
        "masked-fill-float-just-beyond-int64",
        "The float 2**63 passes the check of int64's range, whose limit rounds up to it.",
        rules=["masked_fill.rejects-overflow", "index_fill.rejects-overflow"],
        when=lambda call, _: (
            call.input.dtype is dtypes.int64 and getattr(call.value, "values", call.value) == 2**63
        ),
        symptoms=[
            computes(lambda call: modelled(call, value=dtypes.int64.min)),  # on x86
            computes(lambda call: modelled(call, value=dtypes.int64.max)),
        ],
        reproducer="tensor([1]).masked_fill(tensor([True]), 2.0**63)",
        releases="<2.16",
        upstream="https://github.com/pytorch/pytorch/pull/190651",
    ),
]

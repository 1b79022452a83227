"""Where the meta kernels refuse a valid call, or describe its result wrongly."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, leaves
from torchconform.reference.core.tensor import new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import asserts, computes, modelled, raises, wrong_state


def _on_meta(id: str, summary: str, **more: Any) -> Divergence:
    return Divergence(f"meta-{id}", summary, devices=["meta"], **more)


def _inputs(call: SimpleNamespace) -> list[Input]:
    return list(leaves((call.as_written.args, call.as_written.kwargs), Input))


DIVERGENCES = [
    _on_meta(
        "refuses-host-scalar",
        "On meta, a few operations refuse a 0-dim host tensor, which any device should take.",
        rules=[
            "masked_fill.accepts-valid",
            "index_fill.accepts-valid",
            "logical_and.accepts-valid",
            "logical_or.accepts-valid",
            "logical_xor.accepts-valid",
            "floor_divide.accepts-valid",
            "copysign.accepts-valid",
            "polar.accepts-valid",
            "maximum.accepts-valid",
            "minimum.accepts-valid",
            *(f"{op}.accepts-valid" for op in ("eq", "ne", "gt", "ge", "lt", "le")),
        ],
        when=lambda call, _: any(x.place == "cpu" and not x.ndim for x in _inputs(call)),
        symptoms=[
            raises(
                "(on|on the|in the) same device|cross-device copies are not allowed", seldom=True
            )
        ],
        reproducer="counting(1).masked_fill_(tensor([True]), tensor(2.0, place='cpu'))",
    ),
    _on_meta(
        "nan-to-num-refuses-complex",
        "On meta, nan_to_num refuses a complex tensor.",
        rules=["nan_to_num.accepts-valid"],
        when=lambda call, _: call.input.dtype.is_complex,
        symptoms=[raises("Complex dtype is not supported for isneginf")],
        reproducer="tensor([1j]).nan_to_num_()",
    ),
    _on_meta(
        "pow-of-bools-is-int64",
        "On meta, a bool to the power of a bool is int64.",
        rules=["pow.dtype", "pow.accepts-valid"],
        when=lambda call, _: all(x.dtype is dtypes.bool_ for x in _inputs(call)),
        symptoms=[
            computes(lambda call: new(modelled(call).values, dtypes.int64)),
            raises("cast from torch.int64 to out tensor with dtype torch.bool", seldom=True),
        ],
        reproducer="torch.pow(tensor(True), tensor(True))",
    ),
    _on_meta(
        "shift-refuses-bool-operand",
        "On meta, << and >> refuse a bool operand even beside an integer one.",
        rules=["bitwise_left_shift.accepts-valid", "bitwise_right_shift.accepts-valid"],
        when=lambda call, _: any(x.dtype is dtypes.bool_ for x in _inputs(call)),
        symptoms=[raises("integral dtype. Got torch.bool")],
        reproducer="tensor([1]) << tensor([True])",
    ),
    _on_meta(
        "logsumexp-no-dims-reduces-nothing",
        "On meta, logsumexp over an empty list of dims keeps each dim, with size 1.",
        rules=["logsumexp.shape"],
        when=lambda call, _: call.dim in ((), []),
        symptoms=[
            computes(
                lambda call: new(np.zeros((1,) * max(call.input.ndim, 1)), modelled(call).dtype)
            )
        ],
        reproducer="torch.logsumexp(counting(2), ())",
    ),
    _on_meta(
        "norm-inf-refuses-empty-batch",
        "On meta, an inf-norm over a dim that has elements is refused if another dim has none.",
        rules=["norm.accepts-valid", "linalg.vector_norm.accepts-valid"],
        when=lambda call, _: not call.input.numel(),
        symptoms=[raises("because this dimension is empty", seldom=True)],
        reproducer="torch.norm(counting(0, 1), inf, -1)",
    ),
    _on_meta(
        "round-many-decimals-overflows",
        "On meta, round raises when 10 to the power of decimals does not fit in 64 bits.",
        rules=["round.accepts-valid"],
        when=lambda call, _: abs(call.decimals) > 18,
        symptoms=[raises("int too big to convert", seldom=True)],
        reproducer="torch.round(tensor(1.0), decimals=40, out=tensor(0.0))",
    ),
    _on_meta(
        "scaled-integer-overflows",
        "On meta, add and sub raise when a Python integer times alpha does not fit in 64 bits.",
        rules=["add.accepts-valid", "sub.accepts-valid"],
        when=lambda call, _: (
            isinstance(call.other, int) and not dtypes.int64.holds(call.other * call.alpha)
        ),
        symptoms=[
            raises("too big to convert|negative int to unsigned|when unpacking", seldom=True)
        ],
        reproducer="torch.sub(tensor([1]), 2**40, alpha=2**40)",
        releases="<2.16",
    ),
    _on_meta(
        "uint8-mask-backward",
        "On meta, a uint8 mask is taken by the forward pass and refused by the backward pass.",
        rules=["masked_scatter.gradient", "index_put.gradient"],
        when=lambda call, _: any(x.dtype is dtypes.uint8 for x in _inputs(call)),
        symptoms=[raises("expected predicate to be bool, got torch.uint8")],
        reproducer="""
            mask = tensor([1], dtype=torch.uint8)
            torch.masked_scatter(counting(1, requires_grad=True), mask, counting(1)).backward()
        """,
        releases="<2.16",
    ),
    _on_meta(
        "mse-loss-backward-of-nothing",
        "On meta, the backward pass of a mean over no elements divides by zero.",
        rules=[
            f"{op}.gradient" for op in ("mse_loss", "smooth_l1_loss", "huber_loss", "group_norm")
        ],
        when=lambda call, _: not all(x.numel() for x in _inputs(call)),
        symptoms=[raises("division by zero")],
        reproducer="F.mse_loss(counting(0, requires_grad=True), counting(0)).backward()",
    ),
    _on_meta(
        "sort-restrides-out",
        "On meta, sort gives an out= of the right shape new strides.",
        rules=["sort.values", "sort.out"],
        when=lambda call, _: call.out is not None,
        symptoms=[wrong_state("wrong-strides", r"\.stride\(", "result", "out")],
        reproducer="""
            out = (counting(2, strides=(2,)), tensor([0, 0]))
            torch.sort(counting(2), dim=0, out=out)
        """,
    ),
    _on_meta(
        "conjugated-indices-out-assert",
        "On meta, median trips an internal assert if its out= for indices is lazily conjugated.",
        rules=["median.accepts-valid"],
        when=lambda call, _: isinstance(call.out, tuple | list) and call.out[1].conj,
        symptoms=[asserts("cloned_mutable_input.is_same")],
        reproducer="torch.median(counting(2), 0, out=(tensor(0.0), tensor(1j, conj=True)))",
    ),
    _on_meta(
        "linear-vector-weight-with-bias",
        "On meta too, linear refuses a 1-D weight when there is a bias and the input is a batch.",
        rules=["linear.accepts-valid"],
        when=lambda call, _: (
            call.weight.ndim == 1 and call.bias is not None and call.input.ndim > 1
        ),
        symptoms=[raises("must be 2D")],
        reproducer="F.linear(counting(2, 3), counting(3), tensor(1.0))",
    ),
    _on_meta(
        "index-reduce-empty-out",
        "On meta, index_reduce with no indices raises if it has an out=.",
        rules=["index_reduce.accepts-valid"],
        when=lambda call, _: not call.index.numel() and call.out is not None,
        symptoms=[raises(r"select\(\): index 0 out of range", seldom=True)],
        reproducer="""
            index = counting(0, dtype=torch.int64)
            torch.index_reduce(counting(0), 0, index, counting(0), 'prod', out=counting(0))
        """,
    ),
]

"""Where the meta kernels depart from the real ones. Most leave out a check altogether."""

from types import SimpleNamespace
from typing import Any

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, leaves
from torchconform.spec.divergence import Divergence


def _on_meta(id: str, summary: str, **more: Any) -> Divergence:
    return Divergence(f"meta-{id}", summary, devices=["meta"], **more)


def _skips(what: str, summary: str, reproducer: str, **ops_by_reason: str) -> Divergence:
    """The first operation is the reproducer's."""
    rules = [
        f"{op}.rejects-{reason.replace('_', '-')}"
        for reason, ops in ops_by_reason.items()
        for op in ops.split()
    ]
    return _on_meta(
        f"skips-{what}",
        summary,
        rules=rules,
        kinds=["accepts-invalid"],
        when=lambda *_: True,
        reproducer=reproducer,
    )


def _inputs(call: SimpleNamespace) -> list[Input]:
    return list(leaves((call.as_written.args, call.as_written.kwargs), Input))


def _is_tracked_leaf(target: object) -> bool:
    """Autograd refuses a write to one, on any device."""
    return isinstance(target, Input) and target.requires_grad


def _has_host_scalar(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    hosted = any(x.place == "cpu" and not x.ndim for x in _inputs(call))
    return hosted and "device" in mismatch.message


DIVERGENCES = [
    _skips(
        "dtype-checks",
        "On meta, many operations take a dtype that they are not defined for.",
        "torch.floor(tensor([1j]))",
        complex="floor ceil round sign div floor_divide remainder fmod gt ge lt le maximum minimum "
        "max min relu clamp",
        complex_factor="lerp addcmul addcdiv",
        alpha="add sub",
        bool="sub abs",
        integer="var std",
        integers="addcdiv",
        non_float="softmax log_softmax nll_loss cross_entropy scaled_dot_product_attention",
        inexact="bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift "
        "bitwise_right_shift",
        mixed_dtypes="mv mm matmul addmm linear conv2d",
        index_dtype="index_select index_add index_copy index_fill index_put setitem",
        source_dtype="index_add index_copy",
        value_dtype="index_put setitem",
        mask_dtype="masked_fill",
        fractional="repeat_interleave",
    ),
    _skips(
        "number-checks",
        "On meta, a number that the dtype cannot hold is taken, as is an integer's negative power.",
        "tensor([0, 1], dtype=torch.int8).fill_(300)",
        overflow="fill_ full setitem clamp masked_fill where pad fill_diagonal_ index_fill randint",
        negative_power="pow",
    ),
    _skips(
        "dim-checks",
        "On meta, some operations take a dim outside the rank, or reduce one that is empty.",
        "torch.softmax(counting(2), 1)",
        bad_dim="softmax sort argsort cummax cummin select_scatter slice_scatter index_select",
        repeated_dim="norm",
        empty="max min median",
    ),
    _skips(
        "shape-checks",
        "On meta, writes through indices and a few other operations take sizes that do not fit.",
        "torch.select_scatter(counting(2, 3), counting(1), 0, 0)",
        mismatch="select_scatter slice_scatter setitem index_put addmv addmm",
        out_of_range="select_scatter as_strided_scatter index_fill index_select index_copy "
        "scatter scatter_add scatter_reduce",
        ragged="tensor",
        padding="conv2d",
        bad_step="slice_scatter",
        mask_shape="setitem index_put",
        value_shape="setitem index_put",
        source_shape="index_add",
        too_many="index_put",
        rank="index_select",
        count="index_select",
        bias_shape="conv2d",
        channels="conv2d",
        outside_storage="as_strided",
    ),
    Divergence(
        "meta-writes-to-unfit-target",
        "On meta, a write may go to a target that is expanded, too small or of a lower category.",
        rules=["add.in-place"],
        kinds=["accepts-invalid"],
        when=lambda call, mismatch: (
            mismatch.aspect == "in-place" and not _is_tracked_leaf(call.as_written.args[0])
        ),
        reproducer="counting(1).add_(tensor([1j]))",
        devices=["meta"],
        anywhere=True,
    ),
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
            "maximum.accepts-valid",
            "minimum.accepts-valid",
        ],
        kinds=["refuses-valid"],
        when=_has_host_scalar,
        reproducer="counting(1).masked_fill_(tensor([True]), tensor(2.0, place='cpu'))",
    ),
    _on_meta(
        "pow-of-bools-is-int64",
        "On meta, a bool to the power of a bool is int64.",
        rules=["pow.dtype", "pow.accepts-valid"],
        kinds=["wrong-dtype", "refuses-valid"],
        when=lambda call, mismatch: (
            all(x.dtype is dtypes.bool_ for x in _inputs(call)) and "int64" in mismatch.message
        ),
        reproducer="torch.pow(tensor(True), tensor(True))",
    ),
    _on_meta(
        "shift-refuses-bool-operand",
        "On meta, << and >> refuse a bool operand even beside an integer one.",
        rules=["bitwise_left_shift.accepts-valid", "bitwise_right_shift.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: "integral dtype. Got torch.bool" in mismatch.message,
        reproducer="tensor([1]) << tensor([True])",
    ),
    _on_meta(
        "logsumexp-no-dims-reduces-nothing",
        "On meta, logsumexp over an empty list of dims keeps the input's shape.",
        rules=["logsumexp.shape"],
        kinds=["wrong-shape"],
        when=lambda call, mismatch: call.dim in ((), []),
        reproducer="torch.logsumexp(counting(2), ())",
    ),
    _on_meta(
        "norm-inf-refuses-empty-batch",
        "On meta, an inf-norm over a dim that has elements is refused if another dim has none.",
        rules=["norm.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            not call.input.numel() and "dimension is empty" in mismatch.message
        ),
        reproducer="torch.norm(counting(0, 1), inf, -1)",
    ),
    _on_meta(
        "round-many-decimals-overflows",
        "On meta, round raises when 10 to the power of decimals does not fit in 64 bits.",
        rules=["round.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: abs(call.decimals) > 18 and "OverflowError" in mismatch.message,
        reproducer="torch.round(tensor(1.0), decimals=40, out=tensor(0.0))",
    ),
    Divergence(
        "meta-uint8-mask-backward",
        "On meta, a uint8 mask is taken by the forward pass and refused by the backward pass.",
        rules=["masked_scatter.gradient", "index_put.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: any(x.dtype is dtypes.uint8 for x in _inputs(call)),
        releases="<2.16",
        devices=["meta"],
        reproducer="""
            mask = tensor([1], dtype=torch.uint8)
            torch.masked_scatter(counting(1, requires_grad=True), mask, counting(1)).backward()
        """,
    ),
    _on_meta(
        "mse-loss-backward-of-nothing",
        "On meta, the backward pass of a mean over no elements divides by zero.",
        rules=["mse_loss.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: "ZeroDivisionError" in mismatch.message,
        reproducer="F.mse_loss(counting(0, requires_grad=True), counting(0)).backward()",
    ),
    _on_meta(
        "sort-restrides-out",
        "On meta, sort gives an out= of the right shape new strides.",
        rules=["sort.values"],
        kinds=["wrong-strides"],
        when=lambda call, mismatch: call.out is not None,
        reproducer="torch.sort(counting(2), dim=0, out=(counting(2, strides=(2,)), tensor([0, 0])))",
    ),
    _on_meta(
        "linear-vector-weight-with-bias",
        "On meta too, linear refuses a 1-D weight when there is a bias and the input is a batch.",
        rules=["linear.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: call.weight.ndim == 1 and "must be 2D" in mismatch.message,
        reproducer="F.linear(counting(2, 3), counting(3), tensor(1.0))",
    ),
]

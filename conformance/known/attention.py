"""Known divergences in attention."""

from math import prod
from types import SimpleNamespace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence

_OP = "scaled_dot_product_attention"
_NEWER_RANKS = (3, 4)  # that the fused kernel takes from 2.16
_ONEDNN_PRODUCT = 16**3  # of the three sizes, above which oneDNN multiplies bfloat16 matrices
_ISSUES = "https://github.com/pytorch/pytorch/issues"


def _is_fused(call: SimpleNamespace, ranks: tuple[int, ...] = (4,)) -> bool:
    """Whether the operands suit the fused CPU kernel."""
    operands = (call.query, call.key, call.value)
    features = call.query.shape[-1]
    return all(t.ndim in ranks and (t.shape[-1], t.strides[-1]) == (features, 1) for t in operands)


def _has_nan_score(call: SimpleNamespace) -> bool:
    return any(np.isnan(t.values).any() for t in (call.query, call.key))


def _hides_first_block(mask: Tensor | None) -> bool:
    if mask is None or not mask.ndim or mask.shape[-1] <= 512:
        return False
    block = mask.values[..., :512]
    return bool((np.isneginf(block) if mask.dtype.is_inexact else ~block).all(-1).any())


DIVERGENCES = [
    Divergence(
        "attention-causal-non-positive-scale",
        "The fused kernel applies the scale after the causal mask's -inf, so a scale of 0 or less "
        "gives NaN or zeros.",
        rules=[f"{_OP}.values", f"{_OP}.gradient"],
        kinds=["wrong-value", "wrong-grad"],
        when=lambda call, _: (
            _is_fused(call, _NEWER_RANKS)
            and call.is_causal
            and call.scale is not None
            and call.scale <= 0
        ),
        reproducer=f"""
            x = counting(1, 1, 2, 1)
            F.{_OP}(x, x, x, is_causal=True, scale=-1.0)
        """,
        releases=">=2.2",
        devices=["cpu"],
    ),
    Divergence(
        "attention-nan-scores-give-zeros",
        "The fused kernel takes a query whose scores are NaN for one that is wholly masked, and "
        "gives zeros.",
        rules=[f"{_OP}.values"],
        kinds=["wrong-value"],
        when=lambda call, mismatch: (
            _is_fused(call, _NEWER_RANKS)
            and _has_nan_score(call)
            and mismatch.elements
            and np.isnan(mismatch.elements.expected[mismatch.elements.wrong]).all()
        ),
        reproducer=f"""
            x = counting(1, 1, 2, 1)
            F.{_OP}(tensor([[[[nan]]]]), x, x)
        """,
        releases=">=2.4",
        devices=["cpu"],
        upstream=f"{_ISSUES}/141128",
    ),
    Divergence(
        "attention-zero-scale-drops-nan",
        "With a scale of 0 the fused kernel ignores a NaN in a query or a key.",
        rules=[f"{_OP}.values"],
        kinds=["wrong-value"],
        when=lambda call, _: _is_fused(call) and call.scale == 0 and _has_nan_score(call),
        reproducer=f"""
            x = counting(1, 1, 2, 2)
            F.{_OP}(x, tensor([[[[nan, 1.0], [1.0, 1.0]]]]), x, scale=0.0)
        """,
        releases="<2.3",
        devices=["cpu"],
    ),
    Divergence(
        "attention-fused-ignores-key-length",
        "The fused kernel takes keys and values of different lengths.",
        rules=[f"{_OP}.rejects-mismatch"],
        kinds=["accepts-invalid"],
        when=lambda call, _: (
            _is_fused(call, _NEWER_RANKS) and call.key.shape[-2] != call.value.shape[-2]
        ),
        reproducer=f"""
            x = counting(1, 1, 2, 1)
            F.{_OP}(x, x, counting(1, 1, 1, 1))
        """,
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/pull/193728",
    ),
    Divergence(
        "attention-mask-of-few-dims",
        "Beside operands of four dims, a mask of fewer than two is refused, though it broadcasts.",
        rules=[f"{_OP}.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            call.query.ndim == 4
            and call.attn_mask
            and call.attn_mask.ndim < 2
            and "IndexError" in mismatch.message
        ),
        reproducer=f"""
            x = counting(1, 1, 2, 1)
            F.{_OP}(x, x, x, counting(2))
        """,
        releases=">=2.2",
    ),
    Divergence(
        "attention-fused-takes-mask-and-causal",
        "The fused kernel takes a mask together with is_causal, which is documented as an error.",
        rules=[f"{_OP}.rejects-mask-and-causal"],
        kinds=["accepts-invalid"],
        when=lambda call, _: _is_fused(call),
        reproducer=f"""
            x = counting(1, 1, 2, 1)
            F.{_OP}(x, x, x, counting(2, 2), is_causal=True)
        """,
        releases=">=2.2,<2.16",
        upstream="https://github.com/pytorch/pytorch/pull/187966",
    ),
    Divergence(
        "attention-overlapping-query",
        "The fused kernel misplaces its results when another dim of the query has stride 1 too.",
        rules=[f"{_OP}.values", f"{_OP}.gradient"],
        kinds=["wrong-value", "wrong-grad"],
        when=lambda call, _: (
            _is_fused(call, _NEWER_RANKS)
            and call.query.shape[-1] > 1
            and any(n > 1 and s == 1 for n, s in zip(call.query.shape, call.query.strides[:-1]))
        ),
        reproducer=f"""
            x = counting(1, 1, 2, 3, strides=(4, 4, 1, 1))
            F.{_OP}(x, x, x)
        """,
        releases=">=2.4",
        devices=["cpu"],
    ),
    Divergence(
        "attention-half-precision-scores",
        "In float16, and in bfloat16 off the fused fast path, the scores are rounded to that "
        "dtype, and may overflow it.",
        rules=[f"{_OP}.values", f"{_OP}.gradient"],
        kinds=["wrong-value", "wrong-grad"],
        when=lambda call, _: (
            accumulator(call.query.dtype) is not call.query.dtype
            and (
                not _is_fused(call)
                or call.query.dtype is dtypes.float16
                or call.attn_mask
                or call.key.overlaps_itself()
                or call.query.overlaps_itself()
                or call.query.shape[:2] != call.key.shape[:2]
            )
        ),
        reproducer=f"""
            query = tensor([[1.0, 1.0]], dtype=torch.bfloat16)
            key = tensor([[512.0, 0.0], [512.0, 1.0]], dtype=torch.bfloat16)
            value = tensor([[0.0], [1.0]], dtype=torch.bfloat16)
            F.{_OP}(query, key, value, scale=1.0)
        """,
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/pull/128922",
    ),
    Divergence(
        "attention-masked-first-block",
        "The fused kernel gives NaN for a query from which the first 512 keys are all hidden.",
        rules=[f"{_OP}.values", f"{_OP}.gradient"],
        kinds=["wrong-value", "wrong-grad"],
        when=lambda call, _: _is_fused(call) and _hides_first_block(call.attn_mask),
        reproducer=f"""
            keys = counting(1, 1, 513, 1)
            F.{_OP}(counting(1, 1, 1, 1), keys, keys, counting(1, 513) > 511)
        """,
        releases=">=2.2,<2.5",
        devices=["cpu"],
        upstream=f"{_ISSUES}/127055",
    ),
    Divergence(
        "attention-mask-read-as-dense",
        "The fused kernel reads a mask's row as adjacent elements, one for each key, even where it "
        "is broadcast over the keys.",
        rules=[f"{_OP}.values", f"{_OP}.gradient"],
        kinds=["wrong-value", "wrong-grad"],
        when=lambda call, _: (
            _is_fused(call)
            and call.attn_mask
            and call.key.shape[-2] > 1
            and (call.attn_mask.shape[-1] == 1 or call.attn_mask.strides[-1] != 1)
        ),
        reproducer=f"""
            x = counting(1, 1, 2, 1)
            F.{_OP}(x, x, x, tensor([0.0, 5.0], shape=(1, 1), strides=(1, 1)))
        """,
        releases=">=2.2,<2.5",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/pull/128816",
    ),
    Divergence(
        "attention-empty-skips-checks",
        "Where an operand has no elements, the heads and the mask are not checked.",
        rules=[
            f"{_OP}.rejects-mask-shape",
            f"{_OP}.rejects-heads",
            f"{_OP}.rejects-mismatch",
            f"{_OP}.rejects-mask-and-causal",
        ],
        kinds=["accepts-invalid"],
        when=lambda call, _: not all(t.numel() for t in (call.query, call.key, call.value)),
        reproducer=f"""
            x = counting(2, 2, 2)
            F.{_OP}(counting(2, 0, 2), x, x, counting(3, 0, 2))
        """,
        releases=">=2.11",
    ),
    Divergence(
        "attention-empty-forgets-mask-grad",
        "Where an operand has no elements, a mask that requires grad does not pass that on.",
        rules=[f"{_OP}.requires-grad"],
        kinds=["wrong-requires-grad"],
        when=lambda call, _: (
            not all(t.numel() for t in (call.query, call.key, call.value))
            and getattr(call.attn_mask, "requires_grad", False)
        ),
        reproducer=f"""
            x = counting(0, 2, 2, 2)
            F.{_OP}(x, x, x, counting(0, 2, 2, 2, requires_grad=True))
        """,
        releases=">=2.11",
    ),
    Divergence(
        "attention-overlapping-accumulates-in-half",
        "The fused kernel rounds partial sums to half precision if an operand's elements overlap.",
        rules=[f"{_OP}.values"],
        kinds=["wrong-value"],
        when=lambda call, _: (
            _is_fused(call)
            and accumulator(call.query.dtype) is not call.query.dtype
            and any(t.overlaps_itself() for t in (call.query, call.key, call.value))
        ),
        reproducer=f"""
            query = tensor([[[[1.0, 1.0]]]], dtype=torch.bfloat16)
            key = tensor([[[1.0, 512.0, 0.0]]], dtype=torch.bfloat16).unfold(2, 2, 1)
            value = tensor([[[[0.0, 0.0], [1.0, 1.0]]]], dtype=torch.bfloat16)
            F.{_OP}(query, key, value, scale=1.0)
        """,
        releases="<2.9",
        devices=["cpu"],
    ),
    Divergence(
        "attention-bfloat16-backward-damages-heap",
        "With several threads, the fused backward pass of larger bfloat16 operands damages the "
        "heap.",
        rules=[f"{_OP}.gradient"],
        kinds=["crash", "hang"],
        when=lambda call, _: (
            _is_fused(call)
            and call.query.dtype is dtypes.bfloat16
            and any(t.requires_grad for t in (call.query, call.key, call.value))
            and call.key.shape[-2] * prod(call.query.shape[-2:]) > _ONEDNN_PRODUCT
        ),
        reproducer=f"""
            x = counting(2, 2, 49, 32, dtype=torch.bfloat16, requires_grad=True)
            F.{_OP}(x, x, x, scale=2.0**-30).backward(counting(2, 2, 49, 32, dtype=torch.bfloat16))
        """,
        releases="<2.3",
        devices=["cpu"],
        cpus="AVX-512",
        upstream=f"{_ISSUES}/115253",
        corrupts=True,
        erratic=True,
    ),
    Divergence(
        "attention-bfloat16-overlapping-backward",
        "The fused backward pass of larger bfloat16 operands raises if one's elements overlap.",
        rules=[f"{_OP}.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            _is_fused(call, _NEWER_RANKS)
            and call.query.dtype is dtypes.bfloat16
            and any(t.overlaps_itself() for t in (call.query, call.key, call.value))
            and "memory descriptor" in mismatch.message
        ),
        reproducer=f"""
            query = counting(1, 1, 3, 3, dtype=torch.bfloat16, requires_grad=True)
            key = counting(1, 1, 510, 3, strides=(512, 512, 1, 1), dtype=torch.bfloat16)
            value = counting(1, 1, 510, 3, dtype=torch.bfloat16)
            y = F.{_OP}(query, key, value, scale=2.0**-12)
            y.backward(counting(1, 1, 3, 3, dtype=torch.bfloat16))
        """,
        devices=["cpu"],
        cpus="AVX-512",
    ),
    Divergence(
        "attention-grouping-no-heads",
        "With enable_gqa, keys or values without heads kill the process by a division by zero.",
        rules=[f"{_OP}.accepts-valid"],
        kinds=["crash"],
        when=lambda call, _: (
            call.enable_gqa and any(t.shape[-3:-2] == (0,) for t in (call.key, call.value))
        ),
        reproducer=f"""
            x = counting(1, 0, 3, 4)
            F.{_OP}(counting(1, 2, 3, 4), x, x, enable_gqa=True)
        """,
        releases=">=2.4,<2.13",
        upstream=f"{_ISSUES}/141218",
    ),
    Divergence(
        "attention-no-heads-crashes",
        "The fused kernel kills the process when there are no heads.",
        rules=[f"{_OP}.accepts-valid", f"{_OP}.rejects-mask-and-causal"],
        kinds=["crash"],
        when=lambda call, _: _is_fused(call) and not (call.query.shape[1] and call.key.shape[1]),
        reproducer=f"""
            x = counting(2, 0, 2, 2)
            F.{_OP}(x, x, x)
        """,
        releases=">=2.8,<2.13",
        devices=["cpu"],
    ),
]

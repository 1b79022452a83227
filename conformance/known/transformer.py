"""Known divergences in multi-head attention and the transformer's encoder layer."""

from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.reference.autocast import Autocast
from torchconform.reference.core import dtypes
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.modules import attention, encoder
from torchconform.spec.symptoms import computes, garbage, modelled, raises

_ISSUES = "https://github.com/pytorch/pytorch/issues"
_ATTENTION, _ENCODER = "MultiheadAttention", "TransformerEncoderLayer"
_FAST = "batch_first=True, training=False"


def _rules(aspect: str) -> list[str]:
    return [f"{_ATTENTION}.{aspect}", f"{_ENCODER}.{aspect}"]


def _queries(call: SimpleNamespace) -> Tensor:
    queries: Tensor = getattr(call, "src", None) or call.query
    return queries


def _masks(call: SimpleNamespace) -> dict[str, Tensor]:
    names = ("attn_mask", "key_padding_mask", "src_mask", "src_key_padding_mask")
    return {name: mask for name in names if (mask := getattr(call, name, None))}


def _may_be_fast(call: SimpleNamespace) -> bool:
    """Whether it evaluates a batch with itself, batch first."""
    with_itself = hasattr(call, "src") or call.query is call.key is call.value
    batch_first = getattr(call, "batch_first", False) and _queries(call).ndim == 3
    return with_itself and batch_first and not call.training


def _with_boolean_masks(call: SimpleNamespace) -> Any:
    """The masks are added up first, so entries that cancel hide nothing."""
    batch, steps, _ = call.src.shape
    total = np.zeros((batch, call.nhead, steps, steps))
    for name, mask in _masks(call).items():
        shape = (batch, 1, 1, steps) if "padding" in name else total.shape[-2 * (mask.ndim - 1) :]
        values = np.where(mask.values, -np.inf, 0) if mask.dtype is dtypes.bool_ else mask.values
        total = total + values.reshape(shape)
    merged = new(total.reshape(batch * call.nhead, steps, steps) != 0, dtypes.bool_)
    return modelled(call, src_mask=merged, src_key_padding_mask=None, is_causal=False)


def _is_autocast(call: SimpleNamespace) -> bool:
    return isinstance(call.as_written.context, Autocast)


def _adds_a_learnt_key(call: SimpleNamespace) -> bool:
    return bool(getattr(call, "add_bias_kv", False) or getattr(call, "bias_k", None))


def _with_added_keys_masked(call: SimpleNamespace) -> Any:
    """The added keys count as the sequence's last, so only queries beyond its end see them."""
    weights = {k: w for k, w in getattr(call, "weights", {}).items() if not k.startswith("bias_")}
    unlearnt = {"weights": weights, "add_bias_kv": False, "bias_k": None, "bias_v": None}
    first = {"add_zero_attn": not _adds_a_learnt_key(call)}
    results = [
        modelled(call, **changed)[0] for changed in (unlearnt | {"add_zero_attn": False}, first, {})
    ]
    dim = int(getattr(call, "batch_first", False) and call.query.ndim == 3)
    seen = np.clip(np.indices(call.query.shape)[dim] - call.key.shape[dim] + 1, 0, 2)
    slacks = [0.0 if each.slack is None else each.slack for each in results]
    values = np.choose(seen, [each.values for each in results])
    return new(values, call.query.dtype, np.choose(seen, slacks)), None


DIVERGENCES = [
    Divergence(
        "encoder-fast-path-takes-float-mask-for-boolean",
        "In evaluation, the encoder layer's fast path hides every key at which a float mask is "
        "not zero, and does not add the mask to the scores. An attention bias thus gives NaN.",
        rules=[f"{_ENCODER}.values"],
        when=lambda call, _: (
            _may_be_fast(call) and any(mask.dtype.is_inexact for mask in _masks(call).values())
        ),
        symptoms=[computes(_with_boolean_masks)],
        reproducer=encoder("initial(1, 2, 4)", f"{_FAST}, src_mask=tensor([[0.0, 2], [2, 0]])"),
        ordinary=True,
        upstream=f"{_ISSUES}/118628",
    ),
    Divergence(
        "attention-fast-path-ignores-causal-hint",
        "Given is_causal and no mask, the fast path attends to every key. Training refuses that.",
        rules=_rules("values"),
        when=lambda call, _: (
            _may_be_fast(call)
            and call.is_causal
            and not _masks(call).keys() & {"attn_mask", "src_mask"}
        ),
        symptoms=[computes(lambda call: modelled(call, is_causal=False))],
        reproducer=attention("initial(1, 2, 4)", f"{_FAST}, is_causal=True"),
        ordinary=True,
    ),
    Divergence(
        "attention-module-masks-empty-batch",
        "A batch of no sequences is refused beside a mask, though it is taken without one.",
        rules=_rules("accepts-valid"),
        when=lambda call, _: not prod(_queries(call).shape) and _masks(call),
        symptoms=[raises("cannot reshape tensor of 0 elements", seldom=True)],
        reproducer=attention("ones(2, 0, 4)", "need_weights=False, key_padding_mask=ones(0, 2)"),
    ),
    Divergence(
        "attention-fast-path-empty-batch-lacks-weights",
        "For a batch of no sequences, the fast path gives None in the place of the weights.",
        rules=[f"{_ATTENTION}.dtype"],
        when=lambda call, _: _may_be_fast(call) and not call.query.numel(),
        symptoms=[computes(lambda call: modelled(call, need_weights=False))],
        reproducer=attention("ones(0, 2, 4)", _FAST),
    ),
    Divergence(
        "attention-causal-hint-hides-added-keys",
        "With is_causal and need_weights=False, the keys of add_bias_kv and add_zero_attn are "
        "hidden from the queries, which the same mask leaves them open to without the hint.",
        rules=[f"{_ATTENTION}.values", f"{_ATTENTION}.gradient"],
        when=lambda call, _: (
            call.is_causal
            and not (call.need_weights or call.key_padding_mask)
            and (call.add_zero_attn or _adds_a_learnt_key(call))
        ),
        symptoms=[computes(_with_added_keys_masked)],
        reproducer=attention(
            "initial(2, 1, 4)",
            "add_zero_attn=True, need_weights=False, is_causal=True, "
            "attn_mask=tensor([[False, True], [False, False]])",
        ),
        ordinary=True,
    ),
    Divergence(
        "encoder-fast-path-needs-biases",
        "An encoder layer with bias=False fails in evaluation, as it asks its biases for their "
        "device.",
        rules=[f"{_ENCODER}.accepts-valid"],
        when=lambda call, _: _may_be_fast(call) and not call.bias,
        symptoms=[raises("'NoneType' object has no attribute 'device'")],
        reproducer=encoder("initial(1, 2, 4)", f"{_FAST}, bias=False", bias=False),
        ordinary=True,
        releases="<2.3",
    ),
    Divergence(
        "attention-fast-path-ignores-cpu-autocast",
        "In evaluation the fast path is taken under the CPU's autocast too, and fails on the "
        "dtypes that then meet in it.",
        rules=[f"{_ENCODER}.autocast", f"{_ATTENTION}.autocast"],
        when=lambda call, _: _is_autocast(call) and _may_be_fast(call),
        symptoms=[raises("expected scalar type|must have the same dtype")],
        reproducer="with Autocast(torch.bfloat16): " + encoder("initial(1, 2, 4)", _FAST),
        ordinary=True,
        releases="<2.7",
        devices=["cpu"],
        upstream=f"{_ISSUES}/132613",
    ),
    Divergence(
        "attention-module-mixes-dtypes-under-autocast",
        "The CPU's autocast does not cast the operands of scaled_dot_product_attention, so "
        "attention fails with a mask or a learnt key, unless its weights are asked for.",
        rules=[f"{_ENCODER}.autocast", f"{_ATTENTION}.autocast"],
        when=lambda call, _: _is_autocast(call) and not getattr(call, "need_weights", False),
        symptoms=[
            raises("Expected (attn_mask dtype to be|query, key, and value to have the same)")
        ],
        reproducer="with Autocast(torch.bfloat16): "
        + encoder("initial(2, 1, 4)", "src_mask=tensor([[False, True], [False, False]])"),
        ordinary=True,
        releases="<2.3",
        devices=["cpu"],
    ),
    Divergence(
        "encoder-fast-path-has-no-mask-gradient",
        "A frozen encoder layer takes its fast path in evaluation though its mask requires grad, "
        "and the backward pass fails.",
        rules=[f"{_ENCODER}.gradient"],
        when=lambda call, _: (
            _may_be_fast(call) and any(m.requires_grad for m in _masks(call).values())
        ),
        symptoms=[raises("derivative for aten::_transformer_encoder_layer_fwd is not implemented")],
        reproducer=encoder("initial(1, 2, 4)", f"{_FAST}, src_mask=zeros(2, 2, requires_grad=True)")
        + ".backward(ones(1, 2, 4))",
        ordinary=True,
    ),
    Divergence(
        "attention-module-nan-scores-give-zeros",
        "Unless its weights are asked for, attention goes to the fused kernel, which takes a query "
        "whose scores are NaN for one that is wholly masked. The NaN is lost.",
        rules=_rules("values"),
        when=lambda call, _: (
            not getattr(call, "need_weights", False)
            and any(np.isnan(x.values).any() for x in call.case.inputs)
        ),
        symptoms=[garbage(where=lambda call: np.isnan(call.expected))],
        reproducer=attention("ones(2, 4)", "need_weights=False", query="tensor([[nan, 0, 0, 0]])"),
        releases=">=2.4",
        devices=["cpu"],
        upstream=f"{_ISSUES}/141128",
    ),
    Divergence(
        "attention-fast-path-skips-checks",
        "The fast path reshapes any mask that has a fitting number of elements, and checks nothing "
        "of a batch of no sequences.",
        rules=_rules("rejects-mask-shape") + _rules("rejects-mismatch"),
        when=lambda call, mismatch: (
            _may_be_fast(call)
            and (mismatch.aspect == "rejects-mask-shape" or not _queries(call).numel())
        ),
        symptoms=[garbage(kind="accepts-invalid")],
        reproducer=attention(
            "ones(1, 2, 4)", f"{_FAST}, attn_mask=zeros(4, 1, 2, dtype=torch.bool)"
        ),
    ),
]

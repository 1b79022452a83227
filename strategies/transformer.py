"""Cases for multi-head attention and the transformer's encoder layer."""

from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, step
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.reference.transformer import attention_shapes, encoder_shapes
from torchconform.strategies.core import modules
from torchconform.strategies.core.draw import Draw

_STEPS = {2: 3, 1: 1.5, 3: 4, 5: 2, 17: 1, 40: 0.4}
_BATCHES = {(2,): 4, (1,): 2, (3,): 2, (0,): 0.3, (): 1.2}
_FUNCTION = "F.multi_head_attention_forward"


def multihead_attention(draw: Draw) -> Step | Case:
    """The fast path takes self-attention in evaluation, batch first, with even heads."""
    is_function = draw.spelling == _FUNCTION and draw.sometimes(0.4)
    fast = not is_function and draw.sometimes(0.1 if draw.smooth else 0.4)
    heads, size = _heads(draw, fast)
    batch, queries, keys = draw.one_of(_BATCHES), draw.one_of(_STEPS), draw.one_of(_STEPS)
    options: dict[str, Any] = {"embed_dim": size, "num_heads": heads}
    options |= modules.mode(draw, 1.0 if fast else 0.3)
    rare = {"bias": False, "add_bias_kv": True, "add_zero_attn": True, "kdim": 3, "vdim": 5}
    options |= {name: each for name, each in rare.items() if draw.sometimes(0.05 if fast else 0.17)}
    if fast or (not is_function and draw.sometimes(0.4)):
        options["batch_first"] = True
    kdim, vdim = options.get("kdim", size), options.get("vdim", size)

    def sequences(steps: int, features: int) -> Input:
        return _sequences(draw, batch, steps, features, "batch_first" in options)

    query = key = value = sequences(queries, size)
    if kdim != size or (not fast and draw.sometimes(0.6)):
        key = value = sequences(keys, kdim)
    else:
        keys = queries
    if vdim != kdim or (not fast and draw.sometimes(0.4)):
        value = sequences(keys + draw.breaks(0.03), vdim)
    options |= _masks(draw, batch, heads, queries, keys, "attn_mask", "key_padding_mask")
    options |= {
        name: False for name in ("need_weights", "average_attn_weights") if draw.sometimes(0.4)
    }
    shapes = attention_shapes(size, "bias" not in options, "add_bias_kv" in options, kdim, vdim)
    weights = modules.weights(draw, shapes)
    made = step("builtins.MultiheadAttention", weights, query, key, value, **options)
    return modules.run(draw, _as_function(made) if is_function else made, query)


def _as_function(made: Step) -> Step:
    (weights, *operands), options = made.args, made.kwargs
    inner = map(weights.get, ("in_proj_weight", "in_proj_bias", "bias_k", "bias_v"))
    args = [*operands, options["embed_dim"], options["num_heads"], *inner]
    args += [options.get("add_zero_attn", False), options.get("dropout", 0.0)]
    args += [weights["out_proj.weight"], weights.get("out_proj.bias")]
    shared = "training key_padding_mask need_weights attn_mask average_attn_weights is_causal"
    kwargs = {name: options[name] for name in shared.split() if name in options}
    if "in_proj_weight" not in weights:
        kwargs["use_separate_proj_weight"] = True
        kwargs |= {f"{x}_proj_weight": weights[f"{x}_proj_weight"] for x in "qkv"}
    return step(_FUNCTION, *args, **kwargs)


def transformer_encoder_layer(draw: Draw) -> Step | Case:
    fast = draw.sometimes(0.1 if draw.smooth else 0.5)
    heads, size = _heads(draw, fast)
    if size < 3 and not draw.sometimes(0.15):  # a layer norm would hide most of what comes before
        size *= 3
    batch, steps = draw.one_of(_BATCHES), draw.one_of(_STEPS)
    hidden = draw.varied({2: 2, 1: 1, 4: 2, 8: 1, 33: 0.7})
    options: dict[str, Any] = {"d_model": size, "nhead": heads, "dim_feedforward": hidden}
    options |= modules.mode(draw, 1.0 if fast else 0.3, usual_dropout=0.1)
    options |= draw.optional(
        activation=draw.varied(["relu", "gelu"]),
        layer_norm_eps=draw.varied([1e-5, 1e-2, 0.5, 1e-12]),
        norm_first=draw.sometimes(0.6),
        bias=not draw.sometimes(0.2),
    )
    if fast or draw.sometimes(0.4):
        options["batch_first"] = True
    src = _sequences(draw, batch, steps, size, "batch_first" in options)
    options |= _masks(draw, batch, heads, steps, steps, "src_mask", "src_key_padding_mask")
    weights = modules.weights(draw, encoder_shapes(size, hidden, options.get("bias", True)))
    made = step(draw.spelling, weights, src, **options)
    return modules.run(draw, made, src)


def _heads(draw: Draw, even: bool) -> tuple[int, int]:
    """Their number, and that of all their features."""
    heads = draw.varied({2: 4, 4: 1} if even else {1: 3, 2: 3, 3: 1.5})
    return heads, heads * draw.varied({2: 4, 1: 2, 3: 2, 4: 1, 8: 0.6, 17: 0.3}) + draw.breaks(0.01)


def _sequences(draw: Draw, batch: Shape, steps: int, features: int, batch_first: bool) -> Input:
    shape = (*batch, steps) if batch_first else (steps, *batch)
    shape += (features + draw.breaks(0.01),)
    return modules.activations(draw, (1, 1, *shape) if draw.breaks(0.005) else shape)


def _masks(
    draw: Draw, batch: Shape, heads: int, queries: int, keys: int, of_pairs: str, of_keys: str
) -> dict[str, Any]:
    """Of both kinds, under these names. They are mostly both boolean, or both additive."""
    dtype, masks = draw.varied([dtypes.bool_, draw.dtype]), dict[str, Any]()
    kind = draw.varied({"none": 4, "shared": 2, "by-head": 1.5, "causal": 2, "hint-alone": 0.15})
    if kind == "causal":
        later = ~np.tri(queries, keys, dtype=bool)
        values = later if dtype is dtypes.bool_ else np.where(later, -np.inf, 0)
        masks = {of_pairs: draw.with_values(values, dtype)} | draw.optional(is_causal=True)
    elif kind == "hint-alone":
        masks = {"is_causal": True}
    elif kind != "none":
        each = ((batch or (1,))[0] * heads,) if kind == "by-head" else ()
        masks = {of_pairs: _mask(draw, (*each, queries, keys), dtype)}
    if draw.sometimes(0.4):
        other = dtypes.bool_ if draw.sometimes(0.15) else dtype
        masks[of_keys] = _mask(draw, (*batch, keys), other)
    return masks


def _mask(draw: Draw, shape: Shape, dtype: dtypes.DType) -> Input:
    if draw.breaks(0.04):
        dim = draw.varied(range(len(shape)))
        shape = replaced(shape, dim, draw.varied([shape[dim] + 1, 1]))
    elif draw.breaks(0.02):
        return draw.tensor(shape, dtypes.int64, values=("sparse",))
    if dtype is not dtypes.bool_ and draw.sometimes(0.4):
        return modules.activations(draw, shape)
    period = draw.varied([3, 2, 5])
    hides = np.indices(shape).sum(0) % period == period - 1
    if not draw.sometimes(0.1):  # a query that sees no key is left open
        hides[..., 0] = False
    lowest = draw.varied({-np.inf: 3, dtype.min: 1, -1e4: 1})
    return draw.with_values(hides if dtype is dtypes.bool_ else np.where(hides, lowest, 0), dtype)

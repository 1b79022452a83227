"""Multi-head attention and the transformer's encoder layer."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.modules import (
    Shapes,
    Weights,
    exclude_mixed_dtypes,
    linear_shapes,
    module_script,
    read_weights,
)
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.running import Rounded, exact, read, returned
from torchconform.reference.core.running_functions import (
    cat,
    gelu,
    layer_norm,
    linear,
    mean,
    opened,
    relu,
    softmax,
)
from torchconform.reference.core.running_functions import dropout as dropped
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape
from torchconform.reference.core.tensor import Tensor

_ATTENDING = "key_padding_mask need_weights attn_mask average_attn_weights is_causal"
_ENCODING = "src_mask src_key_padding_mask is_causal"
_ACTIVATIONS = {"relu": relu, "gelu": gelu}


@models(
    "builtins.MultiheadAttention",
    op="MultiheadAttention",
    script=module_script("MultiheadAttention", _ATTENDING),
)
def multihead_attention(
    weights: Weights,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    embed_dim: int,
    num_heads: int,
    dropout: float = 0.0,
    bias: bool = True,
    add_bias_kv: bool = False,
    add_zero_attn: bool = False,
    kdim: int | None = None,
    vdim: int | None = None,
    batch_first: bool = False,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    exclude_mixed_dtypes(query, key, value, *weights.values())
    named = read_weights(weights, attention_shapes(embed_dim, bias, add_bias_kv, kdim, vdim))
    masks = (attn_mask, key_padding_mask, is_causal)
    attention = _Attention(named, num_heads, batch_first, *masks, dropout, training, add_zero_attn)
    output, shares = attention(read(query), read(key), read(value))
    if not need_weights:
        return returned(output)[0], None
    shares = mean(shares, 1)[:, 0] if average_attn_weights else shares
    attended, by_key = returned(output, shares if query.ndim == 3 else shares[0])
    return attended, by_key


@models("F.multi_head_attention_forward", op="MultiheadAttention")
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    unspecified_if(static_k or static_v, "keys or values that are projected already")
    separate = dict(zip(_SEPARATE, (q_proj_weight, k_proj_weight, v_proj_weight)))
    given = separate if use_separate_proj_weight else {"in_proj_weight": in_proj_weight}
    given |= {"in_proj_bias": in_proj_bias, "bias_k": bias_k, "bias_v": bias_v}
    given |= {"out_proj.weight": out_proj_weight, "out_proj.bias": out_proj_bias}
    kdim, vdim = (w.shape[-1] if w else None for w in map(given.get, _SEPARATE[1:]))
    return multihead_attention(
        {name: weight for name, weight in given.items() if weight},
        query,
        key,
        value,
        embed_dim=embed_dim_to_check,
        num_heads=num_heads,
        dropout=dropout_p,
        bias=in_proj_bias is not None,
        add_bias_kv=bias_k is not None,
        add_zero_attn=add_zero_attn,
        kdim=kdim,
        vdim=vdim,
        training=training,
        key_padding_mask=key_padding_mask,
        need_weights=need_weights,
        attn_mask=attn_mask,
        average_attn_weights=average_attn_weights,
        is_causal=is_causal,
    )


@models(
    "builtins.TransformerEncoderLayer",
    op="TransformerEncoderLayer",
    script=module_script("TransformerEncoderLayer", _ENCODING),
)
def transformer_encoder_layer(
    weights: Weights,
    src: Tensor,
    *,
    d_model: int,
    nhead: int,
    dim_feedforward: int = 2048,
    dropout: float = 0.1,
    activation: str = "relu",
    layer_norm_eps: float = 1e-5,
    batch_first: bool = False,
    norm_first: bool = False,
    bias: bool = True,
    training: bool = True,
    src_mask: Tensor | None = None,
    src_key_padding_mask: Tensor | None = None,
    is_causal: bool = False,
) -> Tensor:
    exclude_mixed_dtypes(src, *weights.values())
    require(src.ndim in (2, 3), "rejects-rank")
    require(src.shape[-1] == d_model, "rejects-mismatch")
    named = read_weights(weights, encoder_shapes(d_model, dim_feedforward, bias))
    own = {name.removeprefix("self_attn."): weight for name, weight in named.items()}
    masks = (src_mask, src_key_padding_mask, is_causal)
    attention = _Attention(own, nhead, batch_first, *masks, dropout, training)

    def of(layer: str) -> tuple[Rounded, Rounded | None]:
        return named[f"{layer}.weight"], named.get(f"{layer}.bias")

    def feed_forward(x: Rounded) -> Rounded:
        hidden = _ACTIVATIONS[activation](linear(x, *of("linear1")))
        return linear(dropped(hidden, dropout, training), *of("linear2"))

    x = read(src)
    for block, norm in ((lambda x: attention(x, x, x)[0], "norm1"), (feed_forward, "norm2")):
        given = layer_norm(x, *of(norm), layer_norm_eps) if norm_first else x
        x = x + dropped(block(given), dropout, training)
        x = x if norm_first else layer_norm(x, *of(norm), layer_norm_eps)
    return returned(x)[0]


_SEPARATE = ("q_proj_weight", "k_proj_weight", "v_proj_weight")


def attention_shapes(
    size: int, bias: bool, bias_kv: bool = False, kdim: int | None = None, vdim: int | None = None
) -> Shapes:
    shapes, inputs = linear_shapes("in_proj_", size, 3 * size, bias), (kdim or size, vdim or size)
    if inputs != (size, size):
        del shapes["in_proj_weight"]
        shapes |= {name: (size, each) for name, each in zip(_SEPARATE, (size, *inputs))}
    shapes |= dict.fromkeys(("bias_k", "bias_v") * bias_kv, (1, 1, size))
    return shapes | linear_shapes("out_proj.", size, size, bias)


def encoder_shapes(size: int, hidden: int, bias: bool) -> Shapes:
    shapes = {f"self_attn.{name}": shape for name, shape in attention_shapes(size, bias).items()}
    shapes |= linear_shapes("linear1.", size, hidden, bias)
    shapes |= linear_shapes("linear2.", hidden, size, bias)
    parts = ("weight", "bias")[: 1 + bias]
    return shapes | {f"{norm}.{part}": (size,) for norm in ("norm1", "norm2") for part in parts}


@dataclass(frozen=True)
class _Attention:
    weights: Mapping[str, Rounded]
    heads: int
    batch_first: bool
    attn_mask: Tensor | None
    key_padding_mask: Tensor | None
    is_causal: bool
    dropout: float
    training: bool
    add_zero_attn: bool = False

    def __call__(self, *operands: Rounded) -> tuple[Rounded, Rounded]:
        """The output, laid out like the query, and each key's share by batch, head and query."""
        rank, size = len(operands[0].shape), self.weights["out_proj.weight"].shape[0]
        require(size % self.heads == 0, "rejects-heads")
        require(rank in (2, 3) and all(len(x.shape) == rank for x in operands), "rejects-rank")
        swaps = rank == 3 and not self.batch_first
        batched = [x[None] if rank == 2 else x.transpose(0, 1) if swaps else x for x in operands]
        q, k, v = (self._projected(x, part) for part, x in enumerate(batched))
        require(k.shape == v.shape, "rejects-mismatch")
        unspecified_if(q.shape[0] != k.shape[0], "queries and keys of different batches")
        unspecified_if(not (q.shape[1] and k.shape[1]), "a sequence of no steps")
        keys, k, v = k.shape[1], self._extended(k, "bias_k"), self._extended(v, "bias_v")
        q, k, v = (x.reshape(*x.shape[:2], self.heads, size // self.heads) for x in (q, k, v))
        q, k, v = (x.transpose(1, 2) for x in (q, k, v))
        root = (size // self.heads) ** -0.25  # a kernel may scale either factor, or both
        scores, hidden = self._masked((q * root) @ (k * root).transpose(), keys, rank == 3)
        shares = dropped(softmax(scores, hidden), self.dropout, self.training)
        if hidden.any():  # a hidden value need not be read
            v = opened(v, np.isnan(v.values))
        joined = (shares @ v).transpose(1, 2).reshape(q.shape[0], q.shape[2], size)
        output = linear(joined, self.weights["out_proj.weight"], self.weights.get("out_proj.bias"))
        return output[0] if rank == 2 else output.transpose(0, 1) if swaps else output, shares

    def _projected(self, x: Rounded, part: int) -> Rounded:
        size = self.weights["out_proj.weight"].shape[0]
        rows, bias = slice(part * size, (part + 1) * size), self.weights.get("in_proj_bias")
        weight = self.weights.get(_SEPARATE[part]) or self.weights["in_proj_weight"][rows]
        require(x.shape[-1] == weight.shape[1], "rejects-mismatch")
        return linear(x, weight, bias and bias[rows])

    def _extended(self, x: Rounded, bias: str) -> Rounded:
        """With the learnt and the zero key, or value, at the end of each sequence."""
        zeros = exact(np.zeros((x.shape[0], 1, x.shape[2])), x.dtype)
        learnt = [zeros + self.weights[bias]] if bias in self.weights else []
        return cat([x, *learnt, *[zeros] * self.add_zero_attn], 1)

    def _masked(self, scores: Rounded, keys: int, is_batched: bool) -> tuple[Rounded, Array]:
        """The scores with the float masks added, and those that are hidden."""
        batch, heads, queries, all_keys = scores.shape
        hidden, later = np.zeros(scores.shape, bool), ~np.tri(queries, keys, dtype=bool)
        pairs, floats = (queries, keys), []
        offered: list[tuple[Tensor | None, dict[Shape, Shape]]] = [
            (
                self.attn_mask,
                {pairs: (1, 1, *pairs), (batch * heads, *pairs): (batch, heads, *pairs)},
            ),
            (self.key_padding_mask, {(batch, keys)[not is_batched :]: (batch, 1, 1, keys)}),
        ]
        for mask, shapes in ((mask, shapes) for mask, shapes in offered if mask):
            require(
                mask.dtype is dtypes.bool_ or mask.dtype.is_floating_point, "rejects-mask-dtype"
            )
            require(mask.shape in shapes, "rejects-mask-shape")
            hides, shape = _hidden_by(mask), shapes[mask.shape]
            hidden[..., :keys] |= hides.reshape(shape)
            if mask.dtype is not dtypes.bool_:
                unspecified_if(mask.dtype is not scores.dtype, "a mask of another dtype")
                added = read(mask, np.where(hides, 0, mask.values)).reshape(*shape)
                spare = exact(np.zeros((*shape[:3], all_keys - keys)), mask.dtype)
                floats.append(cat([added, spare], 3))
        if floats:  # two masks are merged first
            scores = scores + reduce(Rounded.__add__, floats)
        if self.is_causal:
            may_refuse_if(self.attn_mask is None)
            if self.attn_mask:
                agrees = np.where(later, _hidden_by(self.attn_mask), self.attn_mask.values == 0)
                unspecified_if(not agrees.all(), "a wrong hint that the mask is causal")
            hidden[..., :keys] |= later
        return scores, hidden


def _hidden_by(mask: Tensor) -> Array:
    """The lowest numbers of a float mask hide a key as -inf does."""
    return mask.values if mask.dtype is dtypes.bool_ else mask.values < mask.dtype.min / 2

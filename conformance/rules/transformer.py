"""Rules for multi-head attention and the transformer's encoder layer."""

from collections.abc import Callable

from torchconform.reference.core import dtypes
from torchconform.spec.modules import attention, encoder
from torchconform.spec.operation import Operation
from torchconform.strategies import transformer

_DTYPES = (dtypes.float32, *dtypes.FLOATS)


def _refusals(call: Callable[..., str], mask: str) -> dict[str, str | tuple[str, str]]:
    return {
        "heads": ("The heads must divide the features evenly.", call("ones(2, 4)", heads=3)),
        "rank": ("Sequences must all have 3 dims, or all 2.", call("ones(4)")),
        "mismatch": (
            "Sequences must have the module's features, and there must be a value for each key.",
            call("ones(2, 3)"),
        ),
        "mask-shape": (
            "A mask is for each query and key, perhaps of each head, or for each sequence's keys.",
            call("ones(2, 4)", f"{mask}=zeros(2, 3)"),
        ),
        "mask-dtype": (
            "A mask must be boolean or floating-point.",
            call("ones(2, 4)", f"{mask}=zeros(2, 2, dtype=torch.int64)"),
        ),
    }


OPERATIONS = [
    Operation(
        "MultiheadAttention",
        transformer.multihead_attention,
        example=attention("initial(2, 1, 4)"),
        says={
            "values": "Each head attends with its part of the projected queries, keys and values, "
            "and the heads' results are joined and projected. True in a mask hides a key, and a "
            "float mask is added to the scores. The fast path of evaluation gives the same.",
            "shape": "The output has the query's shape. With need_weights, the weights are by "
            "batch, query and key, and by head too unless they are averaged.",
        },
        rejects=_refusals(attention, "attn_mask"),
        dtypes=_DTYPES,
        gradient=True,
        docs="generated/torch.nn.MultiheadAttention.html",
        effort=0.35,
    ),
    Operation(
        "TransformerEncoderLayer",
        transformer.transformer_encoder_layer,
        example=encoder("initial(2, 1, 4)"),
        says={
            "values": "Self-attention and then a feed-forward block are each added to their "
            "input, with a layer norm after the sum, or with norm_first before the block. The "
            "fast path of evaluation gives the same."
        },
        rejects=_refusals(encoder, "src_mask"),
        dtypes=_DTYPES,
        gradient=True,
        docs="generated/torch.nn.TransformerEncoderLayer.html",
        effort=0.25,
    ),
]

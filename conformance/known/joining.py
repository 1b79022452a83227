"""Known divergences in joining tensors."""

from math import prod
from types import SimpleNamespace

import numpy as np

from torchconform.reference.core.dtypes import Array
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import CRASH, computes, modelled, only_if, wrong_elements


def _block(call: SimpleNamespace) -> int:
    """How many elements the kernel copies at a time: the stride of a joined dim of size 1."""
    out, dim = call.out, call.dim
    if out is None or not out.numel() or out.shape[dim:][:1] != (1,):
        return 1
    if call.as_written.model.op == "cat":
        return int(out.strides[dim])
    # stack joins into a view of out, whose trailing dims of size 1 all take the last stride.
    return int(out.strides[-1]) if prod(out.shape[dim:]) == 1 else 1


def _after_the_last_block(call: SimpleNamespace) -> Array:
    out, block = call.out, max(_block(call), 1)
    return np.asarray(out.positions - out.offset >= out.numel() // block * block)


DIVERGENCES = [
    Divergence(
        "cat-empty-ignores-dim",
        "cat does not check dim when every input has shape (0,).",
        rules=["cat.rejects-bad-dim"],
        when=lambda call, _: all(tensor.shape == (0,) for tensor in call.tensors),
        symptoms=[computes(lambda call: modelled(call, dim=0))],
        reproducer="torch.cat([counting(0), counting(0)], 2)",
        upstream="https://github.com/pytorch/pytorch/issues/86918",
    ),
    Divergence(
        "stack-single-misses-out",
        "Where the joined dim of out= has size 1, stack and cat take its stride, which may be "
        "anything, for the size of the blocks to copy. They leave what follows the last whole "
        "block unwritten, and divide by zero if the stride is 0.",
        rules=["stack.values", "cat.values", "stack.accepts-valid", "cat.accepts-valid"],
        when=lambda call, _: (
            not _block(call) or (_block(call) > 1 and call.out.numel() % _block(call))
        ),
        symptoms=[
            wrong_elements(gives=lambda call: call.out.values, where=_after_the_last_block),
            only_if(lambda call: not _block(call), CRASH),
        ],
        reproducer="torch.stack([tensor([[5.0]])], 1, out=counting(1, 1, 1, strides=(2, 1, 4)))",
        devices=["cpu"],
    ),
]

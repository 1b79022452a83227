"""Known divergences in autograd."""

from types import SimpleNamespace

from torchconform.judge.mismatch import Mismatch
from torchconform.spec.divergence import Divergence


def _keeps_a_gradient(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    """A first pass that changes an input is another bug."""
    if mismatch.op == "backward":
        return bool(call.program.seeds)
    return "should not share memory with x" in mismatch.message


DIVERGENCES = [
    Divergence(
        "backward-overwrites-earlier-gradient",
        "Where the gradient given to backward reaches a leaf as a view, it becomes the leaf's "
        "grad without a copy. The next pass then adds into the caller's tensor.",
        rules=["backward.keeps-inputs", "grad.returns-copy"],
        kinds=["input-changed", "wrong-version", "aliasing"],
        when=_keeps_a_gradient,
        reproducer="""
            y = counting(2, requires_grad=True).unsqueeze(0)
            y.backward(tensor([[1.0, 2.0]]), retain_graph=True)
            y.backward(tensor([[3.0, 4.0]]))
        """,
    ),
]

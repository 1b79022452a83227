"""Known divergences in random tensors."""

from types import SimpleNamespace

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.random import randint_arguments
from torchconform.spec.divergence import Condition, Divergence


def _wraps_unevenly(bits: int) -> Condition:
    """Whether randint's range is so near 2**bits that a remainder by it is visibly biased."""

    def condition(call: SimpleNamespace, mismatch: Mismatch) -> bool:
        low, high, _ = randint_arguments(call.args, dict(call.options))
        return bool(high - low < 2**bits and 2**bits % (high - low) > 2**bits / 100)

    return condition


DIVERGENCES = [
    Divergence(
        "normal-does-not-resize-out",
        "With a tensor of means and a number for std, an empty out= is refused or left empty.",
        rules=["normal.accepts-valid", "normal.shape"],
        kinds=["refuses-valid", "wrong-shape"],
        when=lambda call, _: (
            isinstance(call.mean, Tensor)
            and not isinstance(call.std, Tensor)
            and call.out is not None
            and call.out.shape != call.mean.shape
        ),
        reproducer="torch.normal(counting(2), 1.0, out=tensor([]))",
    ),
    Divergence(
        "randint-32-bit-modulo-bias",
        "A range just under 2**32 is drawn as a remainder of 32 bits, which favours low values.",
        rules=["randint.distribution"],
        kinds=["wrong-value"],
        when=_wraps_unevenly(32),
        reproducer="torch.manual_seed(0)\ntorch.randint(3 * 2**30, (20000,), device=device)",
        releases="<2.7",
        upstream="https://github.com/pytorch/pytorch/issues/148175",
    ),
    Divergence(
        "randint-64-bit-modulo-bias",
        "A range just under 2**64 is drawn as a remainder of 64 bits, which favours low values.",
        rules=["randint.distribution"],
        kinds=["wrong-value"],
        when=_wraps_unevenly(64),
        reproducer="torch.manual_seed(0)\ntorch.randint(-(2**63), 2**62, (20000,), device=device)",
    ),
]

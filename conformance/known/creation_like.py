"""Known divergences in tensors that take their dtype and device from another."""

from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import raises

DIVERGENCES = [
    Divergence(
        "new-tensor-refuses-keywords",
        "new_tensor does not take its documented keywords layout and pin_memory.",
        rules=["new_tensor.accepts-valid"],
        when=lambda call, _: {"layout", "pin_memory"} & call.options.keys(),
        symptoms=[raises("unexpected keyword argument '(layout|pin_memory)'")],
        reproducer="counting(2).new_tensor([1.0], pin_memory=False)",
    ),
    Divergence(
        "new-tensor-of-lazy-view-raises",
        "new_tensor raises when it is called on a lazily conjugated or negated tensor.",
        rules=["new_tensor.accepts-valid"],
        when=lambda call, _: call.input.conj or call.input.neg,
        symptoms=[raises("DispatchKey (Conjugate|Negative) doesn't correspond to a device")],
        reproducer="tensor([1j]).conj().new_tensor([2j])",
    ),
]

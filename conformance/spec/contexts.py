"""The contexts that operations are checked in. Each gives them a rule, such as `add.vmap`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from torchconform.reference.autocast import Autocast
from torchconform.reference.autocast_lists import CPU
from torchconform.reference.core.case import Case
from torchconform.reference.forward_mode import Jvp
from torchconform.reference.shell_dtypes import Shell
from torchconform.reference.vmap import Vmap
from torchconform.spec.rule import Device
from torchconform.strategies import autocast, forward_mode, shell_dtypes, vmap
from torchconform.strategies.core.contexts import ContextGenerator


@dataclass(frozen=True)
class ContextRule:
    name: str  # as the model's `Context` has it
    statement: str
    docs: str  # a page of torch's docs
    generator: type[ContextGenerator]
    #: Whether an operation has the rule, given its example and whether it has a gradient.
    covers: Callable[[Case, bool], bool]
    share: float  # of an operation's budget, on top of it
    #: The operations that get another share.
    shares: Mapping[str, float] = field(default_factory=dict)
    devices: Sequence[Device] = ("cpu", "accelerator")
    needs_tensors: bool = True  # as results

    def share_for(self, op: str) -> float:
        return self.shares.get(op, self.share)


CONTEXTS: list[ContextRule] = [
    ContextRule(
        Jvp.name,
        "In forward mode, once or twice, the tangent is the derivative of the documented function.",
        "generated/torch.func.jvp.html",
        forward_mode.InForwardMode,
        forward_mode.covers,
        share=0.024,
    ),
    ContextRule(
        Vmap.name,
        "Under vmap, the result is that of each sample, stacked.",
        "generated/torch.func.vmap.html",
        vmap.UnderVmap,
        vmap.covers,
        share=0.024,
    ),
    ContextRule(
        Autocast.name,
        "Under autocast, an operation that the device's lists name runs on casts of its tensors, "
        "unless they are float64 or it has out=, dtype= or works in place. Any other runs as "
        "outside. Gradients have their leaves' dtypes.",
        "amp.html#autocast-op-reference",
        autocast.UnderAutocast,
        autocast.covers,
        share=0.016,
        shares=dict.fromkeys(autocast.LISTED, 0.04) | dict.fromkeys(CPU, 0.14),
        devices=("cpu", "cuda"),
    ),
    ContextRule(
        Shell.name,
        "The rules hold in uint16, uint32, uint64 and the float8 dtypes, where there is a kernel. "
        "A cast to float8 rounds to nearest, ties to even, and may saturate.",
        "tensor_attributes.html#torch-dtype",
        shell_dtypes.InShellDtypes,
        shell_dtypes.covers,
        share=0.06,
        needs_tensors=False,
        shares={
            "to": 0.4,
            "copy_": 0.25,
            "randint": 0.3,
            "full": 0.25,
            "tensor": 0.2,
            "fill_": 0.2,
        },
    ),
]

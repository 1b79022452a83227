"""What the leader and the follower both do around a call."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch._C import _is_any_autocast_enabled

from torchconform.worker.lockstep import generators, gradients
from torchconform.worker.lockstep.calls import Origin, PendingCall, State
from torchconform.worker.lockstep.lanes import Lane
from torchconform.worker.lockstep.tensors import Notes, precision_of, version_of
from torchconform.worker.program.watch import Watch
from torchconform.worker.recorder.calls import autocast_dtype

_TF32 = 2.0**-10
_NO_STATE = State({}, {})


class Side:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.origins = Notes()
        self.last_draw: Origin | None = None  # the latest that was not compared

    def before(self, lane: Lane, call: PendingCall) -> None:
        raise NotImplementedError

    def after(self, lane: Lane, call: PendingCall, result: Any) -> Any:
        """Gives the result that the program is to get."""
        raise NotImplementedError

    def raised(self, lane: Lane, call: PendingCall, error: Exception) -> None:
        raise NotImplementedError

    def alias(self, tensor: Tensor, of: Tensor) -> None:
        """`tensor` has the values of another, as its `.data` has."""
        if origin := self.origins.get(of):
            self.origins.set(tensor, origin)

    def forget(self, tensor: Tensor) -> None:
        """Its values were replaced, with no change of version."""

    def note_uncompared(self, made: list[Tensor], inputs: list[Tensor], origin: Origin) -> None:
        """They are compared when a call takes them. What came of a draw is the draw's."""
        if origin.drew:
            self.last_draw = origin
        else:
            earlier = (self.origins.get(tensor) for tensor in inputs[:4])
            origin = next((each for each in earlier if each and each.drew), origin)
        for tensor in made:
            self.origins.set(tensor, origin)

    @staticmethod
    def prepare(call: PendingCall) -> None:
        call.versions = [version_of(tensor) for tensor in call.inputs]
        if torch.is_grad_enabled():
            gradients.note_inputs(call)

    @staticmethod
    def read_streams(call: PendingCall) -> None:
        if call.function.may_draw or call.function.is_unit:
            call.generators = generators.in_use(call.kwargs)
            call.streams = generators.states_of(call.generators)

    @staticmethod
    def written(call: PendingCall) -> list[int]:
        """The positions of the inputs that the call wrote to."""
        inputs, function = call.inputs, call.function
        if call.state:  # that says what it leaves
            return []
        found = [k for k, tensor in enumerate(inputs) if version_of(tensor) != call.versions[k]]
        if inputs and not found and (function.is_in_place or call.kwargs.get("inplace")):
            return [0] * (inputs[0].is_inference() and function.op != "requires_grad_")
        if function.has_statistics:  # their version stays
            found = [k for k, tensor in enumerate(inputs) if k and not tensor.requires_grad]
        return found

    @staticmethod
    def part_written(call: PendingCall, position: int) -> Tensor:
        """Of a large buffer, a loop sets one row at a time."""
        tensor = call.inputs[position]
        if call.function.op != "setitem" or position:
            return tensor
        part = tensor.detach()[call.args[1]]
        return part if torch._C._is_alias_of(part, tensor) else tensor

    @staticmethod
    def state_of(call: PendingCall) -> State:
        return call.state() if call.state else _NO_STATE


def eps_of(call: PendingCall, tensors: list[Tensor]) -> float:
    """Of the narrowest float that took part."""
    eps = max([autocast_eps(), *(precision_of(tensor.dtype) for tensor in tensors)])
    if tensors and tensors[0].is_cuda and _may_use_tf32(call):
        return max(eps, _TF32)
    return eps


def autocast_eps() -> float:
    return (
        precision_of(getattr(torch, str(autocast_dtype()))) if _is_any_autocast_enabled() else 0.0
    )


def _may_use_tf32(call: PendingCall) -> bool:
    """cuDNN does by default, and matrix products if the program asks."""
    function = call.function
    if function.is_unit or function.op.startswith(("conv", "lstm", "gru", "rnn")):
        return True
    if not (function.is_sum or "attention" in function.op):
        return False
    matmul = torch.backends.cuda.matmul
    if hasattr(matmul, "fp32_precision"):  # the older switch raises once this one is used
        return matmul.fp32_precision == "tf32"
    return bool(matmul.allow_tf32)


def plain_value(result: Any) -> Any:
    """A result that is no tensor, if it is one that the tape can hold."""
    return result if type(result) in (bool, int, float, complex) else None

"""A known divergence: a real torch bug, described narrowly so that it hides no other."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Kind, Mismatch
from torchconform.judge.observation import Observation
from torchconform.reference.core.case import DEVICE, Case, Input, leaves, mapped
from torchconform.reference.core.outcomes import Refused, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.source import BACKWARD_TWICE
from torchconform.reports.results import Mode
from torchconform.spec.bench import Bench
from torchconform.spec.rule import Device

#: Given the call's arguments by the model's parameter names (as they were before the call, with
#: `out`, `spelling`, the `step` as the case has it, and whether it is differentiated `twice`), and
#: the mismatch. For a gradient, the call is the forward one, and `seeds` are the inputs that
#: the backward pass was given.
Condition = Callable[[SimpleNamespace, Mismatch], object]
Sighting = Callable[[Case, Observation, Mismatch], object]

_TRANSFERS = {"to", "cpu", "cuda", "type", "type_as", "copy_", "as_tensor", "asarray", "tensor"}


@dataclass(frozen=True, eq=False)
class Divergence:
    id: str
    summary: str
    rules: list[str]  # their ids
    kinds: Sequence[Kind]
    when: Condition
    reproducer: str  # a case, as `reference/core/parse.py` reads it
    releases: str = ""  # such as ">=2.9,<2.16"; open-ended until a fix is seen
    #: The device types whose kernels have it. Empty for a bug in code that all devices share.
    devices: Sequence[Device] = ()
    #: The CPUs that it was seen on, if others lack it. It applies where its reproducer fails.
    cpus: str = ""
    upstream: str | None = None
    #: Whether it damages memory. Then a case that meets `when` gets a worker to itself, whether or
    #: not it fails, and `when` may not look at the mismatch.
    corrupts: bool = False
    #: Whether it depends on what memory holds. Then it is not gone just because a run passes.
    erratic: bool = False
    #: Recognises it under any rule, for a bug in what all operations share, such as a cast.
    anywhere: Sighting | None = None
    modes: Sequence[Mode] = ("eager",)

    @property
    def compiled(self) -> bool:
        return "eager" not in self.modes

    @property
    def op(self) -> str:
        """The operation that the reproducer calls."""
        return self.rules[0].partition(".")[0]

    def applies_to(self, bench: Bench, case: Case | None = None) -> bool:
        """A bug in a CPU kernel shows on another device too, where the CPU does the work."""
        if not (bench.is_among(self.releases) and self.is_in(bench.selection.mode)):
            return False
        on_cpu = "cpu" in (self.devices or ["cpu"])
        expected = bench.is_on(self.devices) or (on_cpu and bench.computes_on_cpu)
        if expected and self.id not in (bench.absent or ()):
            return True
        return on_cpu and case is not None and _uses_host_kernels(case)

    def is_in(self, mode: str) -> bool:
        """An eager bug is in every mode, since a program is first run without the compiler."""
        return not self.compiled or mode in self.modes

    def was_seen_on(self, bench: Bench) -> bool:
        """Only there can it be stale."""
        return bench.device_type in (self.devices or ["cpu"])

    def matches(self, rule: str, case: Case, mismatch: Mismatch) -> bool:
        if mismatch.op == "backward" and self.corrupts_in(case):
            return True  # the damage can show in any tensor
        if rule not in self.rules or mismatch.kind not in self.kinds:
            return False
        arguments = _arguments(case, mismatch)
        return arguments is not None and bool(self.when(arguments, mismatch))

    def shows_elsewhere(self, case: Case, seen: Observation, mismatch: Mismatch) -> bool:
        if self.anywhere is None or mismatch.kind not in self.kinds:
            return False
        return bool(self.anywhere(case, seen, mismatch))

    def shows_among_others(self, case: Case, mismatch: Mismatch) -> bool:
        """An error of a compiled program, or a backward pass, has no one step to blame."""
        whole = self.compiled and mismatch.aspect == "accepts-valid"
        if not whole and (mismatch.op, mismatch.aspect) != ("backward", "gradient"):
            return False
        ops = {step.model.op for step in case.steps} - {"backward"}
        return any(
            self.matches(f"{op}.{mismatch.aspect}", case, replace(mismatch, op=op)) for op in ops
        )

    def corrupts_in(self, case: Case) -> bool:
        if not self.corrupts or all(s.model.op != self.op for s in case.steps):
            return False
        anywhere = Mismatch("", "crash", "", step=len(case.steps) - 1, op=self.op)
        arguments = _arguments(case, anywhere)
        return arguments is not None and bool(self.when(arguments, anywhere))


@lru_cache(maxsize=1)
def _uses_host_kernels(case: Case) -> bool:
    """Whether the host does the work, or some of it: a transfer casts and packs on the host."""
    arguments = list(leaves([(step.args, step.kwargs) for step in case.steps], object))
    named = [each for each in arguments if each is DEVICE or isinstance(each, str)]
    places = {tensor.place for tensor in case.inputs}
    if "device" not in places and DEVICE not in named:
        return True
    ops = {step.model.op for step in case.steps}
    return bool(ops & _TRANSFERS) and ("cpu" in {*places, *named} or bool(ops & {"cpu", "type"}))


def numpy_scalars(call: SimpleNamespace, kind: type[np.generic]) -> list[np.generic]:
    """Those of one type among a call's arguments. The model sees them as Python numbers."""
    return list(leaves((call.step.args, call.step.kwargs), kind))


def _arguments(case: Case, mismatch: Mismatch) -> SimpleNamespace | None:
    steps = case.steps[: mismatch.step + 1]
    index = max(k for k, step in enumerate(steps) if step.model.op == mismatch.op)
    program, call = Program(), steps[index]
    try:
        for step in steps[:index]:
            program.run(step)
    except (Refused, Unspecified):  # the case leans on strides that torch was free to choose
        return None
    args, kwargs = mapped((call.args, call.kwargs), program.resolve)
    out = kwargs.pop("out", None)
    kwargs.pop("inplace", None)
    if mismatch.op == "backward":
        args = (program, *args)
    bound = inspect.signature(call.model.function).bind(*args, **kwargs)
    bound.apply_defaults()
    seeds = [] if steps[-1] is call else list(leaves(steps[-1].args, Input))
    twice = steps[-1].function == BACKWARD_TWICE
    extras = {"out": out, "spelling": call.function, "step": call, "twice": twice}
    return SimpleNamespace(**bound.arguments | extras, seeds=seeds)

"""The public strategy `calls`."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from random import Random
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from torchconform.api.drawing import Asked, ValidDraw
from torchconform.api.pasting import call_source, evaluated
from torchconform.api.validation import checked_device, checked_dtype, listed
from torchconform.reference.core import case as cases
from torchconform.reference.core.case import Case, Item, leaves
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.semantics import is_in_place, spelling_of
from torchconform.reference.core.tensor import Tensor
from torchconform.registry import built_in
from torchconform.spec.operation import Operation
from torchconform.strategies.core.choices import Choices, Drawn, Structure
from torchconform.strategies.core.forms import can_spell

_PROBES, _ENOUGH = 100, 12  # with fewer valid calls in so many, Hypothesis would give up


class Call:
    """A function of torch, and arguments for it."""

    def __init__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self._source = ""

    def __call__(self, function: Callable[..., Any] | None = None) -> Any:
        """The result of torch's function, or of another one, for these arguments."""
        return (self.function if function is None else function)(*self.args, **self.kwargs)

    def __repr__(self) -> str:
        keywords = (f"{name}={value!r}" for name, value in self.kwargs.items())
        parts = [repr(self.function), *map(repr, self.args), *keywords]
        return self._source or f"Call({', '.join(parts)})"


def calls(name: str, dtype: Any = None, *, device: Any = "cpu") -> st.SearchStrategy[Call]:
    """Valid calls of one function, such as "cat", "add_" or "torch.Tensor.sum".

    `dtype` is a dtype or a list of them, and limits that of the first tensor.
    """
    spelling = _spelling(name)
    operation = built_in().operations[built_in().models[spelling].op]
    wanted = None if dtype is None else listed("dtype", dtype, checked_dtype)
    maker = _Maker(operation, spelling, wanted, checked_device(device))
    if operation.devices and maker.device_type not in operation.devices:
        needed = " or ".join(operation.devices)
        raise InvalidArgument(f"name={name!r} needs {needed}, not device={device!r}")
    random = Random(0).random
    probes = (maker.call(Drawn(Structure(iter(random, None)), 0)) for _ in range(_PROBES))
    if len(list(islice(filter(None, probes), _ENOUGH))) < _ENOUGH:
        limit = "" if dtype is None else f" with dtype={dtype!r}"
        raise InvalidArgument(f"name={name!r}{limit} has too few calls with a specified result")

    @st.composite
    def attempts(draw: st.DrawFn) -> cases.Step | None:
        return maker.call(Asked(draw))

    @st.composite
    def valid(draw: st.DrawFn) -> Call:
        call = draw(attempts().filter(lambda call: call is not None))
        assert call is not None
        source = f"Call({call_source(call, maker.device)})"
        made: Call = evaluated(source, Call=Call)
        made._source = source
        return made

    return valid()


def _spelling(name: str) -> str:
    if not isinstance(name, str):
        raise InvalidArgument(f"name={name!r} must be a string, such as 'cat'")
    by_name: dict[str, str] = {}
    for operation in built_in().operations.values():
        single = (each for each in operation.spellings if not built_in().models[each].script)
        spellings = [each for each in single if operation.strategy and "(" not in each]
        for spelling in spellings:
            by_name.setdefault(spelling.rpartition(".")[2], spelling)
            by_name[spelling] = spelling
        # An operation's own name means one of its own spellings, whichever other has it too.
        if spellings and by_name.get(operation.name) not in spellings:
            named = (each for each in spellings if each.endswith(f".{operation.name}"))
            by_name[operation.name] = next(named, spellings[0])
    if found := by_name.get(spelling_of(name)):
        return found
    close = difflib.get_close_matches(name.rpartition(".")[2], [k for k in by_name if "." not in k])
    hint = f"did you mean {' or '.join(close)}?" if close else "see `torchconform explain`"
    raise InvalidArgument(f"name={name!r} is no function with generated calls; {hint}")


@dataclass(frozen=True)
class _Maker:
    operation: Operation
    spelling: str
    dtypes: Sequence[DType] | None
    device: str

    @property
    def device_type(self) -> str:
        return self.device.partition(":")[0]

    @cached_property
    def _main_dtypes(self) -> list[DType]:
        offered = self.operation.dtypes
        return [each for each in self.dtypes or offered if each in offered]

    def call(self, choices: Choices) -> cases.Step | None:
        """The call in what the operation's strategy makes, if it stands alone and is valid."""
        if not self._main_dtypes or self.operation.strategy is None:
            return None
        draw = ValidDraw(choices)
        draw.main_dtype(self._main_dtypes)
        draw.spelling, draw.in_place = self.spelling, is_in_place(self.spelling)
        made = self.operation.strategy(draw)
        for step in reversed((made if isinstance(made, Case) else Case.of(made)).steps):
            call = replace(step, function=step.function or self.spelling)
            if call.function == self.spelling and self._fits(call) and self._is_valid(call):
                return None if self._is_fatal(call) else call
        return None

    def _fits(self, call: cases.Step) -> bool:
        arguments = (call.args, call.kwargs)
        if call.no_grad or [*leaves(arguments, cases.Step), *leaves(arguments, Item)]:
            return False
        first = Case.of(call).inputs[:1]
        in_dtype = not self.dtypes or all(x.dtype in self.dtypes for x in first)
        return in_dtype and can_spell(call, self.spelling)

    def _is_valid(self, call: cases.Step) -> bool:
        program = Program(Terms(self.device_type))
        try:
            results = leaves(program.run(call), Tensor)
        except (Refused, Unspecified):
            return False
        slacks = (each.slack for each in results if not each.promise)
        is_open = any(slack is not None and np.isinf(slack).any() for slack in slacks)
        return not is_open and not program.terms.refusal_allowed

    def _is_fatal(self, call: cases.Step) -> bool:
        """Whether some torch is known not to return from it. No worker shields the user's tests."""
        case, op = Case.of(call), self.operation.name
        rule = f"{op}.accepts-valid"
        return any(
            known.is_met_by(case)
            for known in built_in().divergences
            if not known.compiled
            if known.corrupts
            or (rule in known.rules and any(each.stops for each in known.symptoms))
            if not known.devices or self.device_type in known.devices
        )

"""Cases in uint16, uint32, uint64 and the float8 dtypes."""

from dataclasses import dataclass, replace

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step
from torchconform.reference.shell_dtypes import (
    COMPARE,
    CREATE,
    TAKE_SHELL_DTYPES,
    Shell,
    shell_dtypes_of,
)
from torchconform.strategies.core.contexts import ContextGenerator, entering
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import retyped

#: uint64 alone has values that no other dtype holds, and models mostly use the first float8.
_WEIGHTED = (*dtypes.SHELL, dtypes.uint64, dtypes.uint64, dtypes.float8_e4m3fn)


@dataclass(frozen=True)
class InShellDtypes(ContextGenerator):
    def prepare(self, draw: Draw) -> None:
        draw.main_dtype(_WEIGHTED)

    def call_entered(self, made: Step, draw: Draw) -> Case:
        plain = self.perhaps_with_out(made, draw) if shell_dtypes_of(made) else Case.of(made)
        return self.entered(plain, draw)

    def entered(self, plain: Case, draw: Draw) -> Case:
        case = plain if any(map(shell_dtypes_of, plain.steps)) else _with_shell_dtype(plain, draw)
        if not any(map(shell_dtypes_of, case.steps)):
            return plain
        return entering(case, lambda step: Shell() if step.model.op in TAKE_SHELL_DTYPES else None)


def _with_shell_dtype(case: Case, draw: Draw) -> Case:
    """For a call that came without one, as an example does."""
    *earlier, last = case.steps
    is_known = draw.dtype.is_shell and all(x.place != "numpy" for x in case.inputs)
    dtype = draw.dtype if is_known else dtypes.uint16
    if last.model.op in CREATE:
        options = {key: value for key, value in last.kwargs.items() if key != "requires_grad"}
        return Case.of(*earlier, replace(last, kwargs={**options, "dtype": dtype}))
    return case.with_inputs(lambda x: x if _selects(x, case) else retyped(x, dtype))


def _selects(tensor: Input, case: Case) -> bool:
    """Whether it is a mask or an index. What is compared is neither."""
    has_floats = any(x.dtype.is_inexact for x in case.inputs)
    is_data = tensor.dtype.is_inexact if has_floats else tensor is case.inputs[0]
    return not is_data and case.steps[-1].model.op not in COMPARE


def covers(example: Case, gradient: bool) -> bool:
    return example.steps[-1].model.op in TAKE_SHELL_DTYPES

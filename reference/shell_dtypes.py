"""uint16, uint32, uint64 and the float8 dtypes, which torch creates, casts and moves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from torchconform.reference.casting import SHORTHANDS
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, leaves
from torchconform.reference.core.context import Context
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.program import Program

#: They take `dtype=`.
CREATE = (
    "tensor", "empty", "zeros", "ones", "full", "eye", "randint", "as_tensor", "asarray",
    "new_empty", "new_zeros", "new_ones", "new_full", "empty_like", "zeros_like", "ones_like",
    "full_like", "randint_like",
)  # fmt: skip
_CAST = ["to", "type", "type_as", "cpu", "cuda", "copy_", *SHORTHANDS]
_EXCHANGE = ["from_dlpack", "from_numpy", "numpy", "item", "tolist", "dtype", "storage"]
_MOVE = (
    "clone", "contiguous", "fill_", "zero_", "cat", "stack", "view", "reshape", "flatten",
    "squeeze", "unsqueeze", "expand", "permute", "transpose", "narrow", "select", "diagonal",
    "unfold", "as_strided", "split", "chunk", "unbind", "flip", "roll", "repeat",
    "repeat_interleave", "getitem", "setitem", "index_select", "gather", "masked_select",
    "masked_fill", "where", "index_copy", "index_fill", "tril", "triu",
)  # fmt: skip
COMPARE = ["eq", "ne", "equal"]
_INSPECT = [*COMPARE, "isnan", "isinf", "isfinite"]

#: The docs promise creation and what does not look at the elements. The rest is case by case: a
#: missing kernel is unsupported, and one that exists must be right.
TAKE_SHELL_DTYPES = frozenset({*CREATE, *_CAST, *_EXCHANGE, *_MOVE, *_INSPECT})


@dataclass(frozen=True, eq=False)
class Shell(Context):
    """It changes nothing of a step but the rule that answers for it."""

    name = "shell-dtypes"

    def source(
        self, step: Step, result: str, lines: list[str], text: Callable[[Any], str]
    ) -> list[str]:
        return lines

    def run(self, program: Program, step: Step) -> Any:
        return program.apply(step, *program.arguments(step))


def shell_dtypes_of(step: Step) -> list[DType]:
    """Those of its inputs and NumPy scalars, and those that it names."""
    found = []
    for value in leaves((step.args, step.kwargs), object):
        if isinstance(value, np.generic):
            value = dtypes.BY_NAME.get(value.dtype.name)
        found.append(value.dtype if isinstance(value, Input) else value)
    return [each for each in found if isinstance(each, DType) and each.is_shell]

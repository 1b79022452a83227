"""Inputs and calls as expressions that need only `import torch`.

What a strategy gives is its expression, evaluated. So a printed example is the very one that ran.
"""

import re
from collections import Counter
from typing import Any

from torchconform.reference.core.case import Case, Constant, Input, Step, leaves, mapped, step
from torchconform.reference.core.source import literal
from torchconform.scripts.cases import case_lines

_NAMES = {
    "inf": "torch.inf",
    "nan": "torch.nan",
    "np": "__import__('numpy')",
    "base64": "__import__('base64')",
    "zlib": "__import__('zlib')",
}
_STRING_OR_NAME = re.compile(r"'[^']*'|\"[^\"]*\"|(?<![\w.])[a-z]\w*\b(?!=)")
_FUNCTIONS = {
    "torch": "torch.{}",
    "F": "torch.nn.functional.{}",
    "Tensor": "torch.Tensor.{}",
    "operator": "__import__('operator').{}",
    "attribute": "__import__('operator').attrgetter('{}')",
    "builtins": "{}",
}


def tensor_source(tensor: Input, device: str) -> str:
    return _standalone(_input(tensor, device), device)


def call_source(call: Step, device: str) -> str:
    """The function and its arguments. A tensor that is passed twice gets a name."""
    uses = Counter(leaves((call.args, call.kwargs), Input))
    names: dict[Input, str] = {}

    def written(value: Any) -> Any:
        if not isinstance(value, Input):
            return value
        if value in names:
            return Constant(names[value])
        source = _input(value, device)
        if not call.model.writes:  # it may be a view, which `detach_` refuses
            source += f".detach().requires_grad_({value.requires_grad})"
        if uses[value] == 1:
            return Constant(source)
        names[value] = f"x{len(names)}"
        return Constant(f"({names[value]} := {source})")

    def with_slices(value: Any) -> Any:
        if not isinstance(value, slice):
            return written(value)
        return Constant(f"slice{literal(mapped((value.start, value.stop, value.step), written))}")

    args, kwargs = mapped((call.args, call.kwargs), with_slices)
    listed = [*map(literal, args), *(f"{name}={literal(x)}" for name, x in kwargs.items())]
    owner, _, name = call.function.partition(".")
    return f"{_FUNCTIONS[owner].format(name)}, {_standalone(', '.join(listed), device)}".strip(", ")


def evaluated(source: str, **names: Any) -> Any:
    import torch

    return eval(source, {"torch": torch, **names})


def _input(tensor: Input, device: str) -> str:
    lines = case_lines(Case.of(step("torch.as_tensor", tensor)), 0, device)
    return lines[0].partition(" = ")[2]


def _standalone(source: str, device: str) -> str:
    names = {**_NAMES, "device": repr(device)}
    return _STRING_OR_NAME.sub(lambda match: names.get(match[0], match[0]), source)

"""Steps that call a module of `torch.nn`.

A module's state is its weights, by their names in `state_dict`, and whether it is `training`. The
step holds both: `LSTM({"weight_ih_l0": ..., ...}, input, input_size=3, hidden_size=2)`.
"""

from collections.abc import Mapping

from torchconform.reference.core.outcomes import unspecified_if
from torchconform.reference.core.running import Rounded, read
from torchconform.reference.core.semantics import Script
from torchconform.reference.core.shapes import Shape
from torchconform.reference.core.tensor import Tensor

Weights = Mapping[str, Tensor]
#: A module's weights and biases, each under its name. Those that it lacks are absent.
Shapes = dict[str, Shape]


def keywords(options: Mapping[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in options.items()]


def constructed(module: str, weights: str, training: str = "True", **options: str) -> list[str]:
    """The lines that make `module` and `weights`."""
    mode = "" if training == "True" else ".eval()"
    return [
        f"module = torch.nn.{module}({', '.join(keywords(options))}){mode}",
        f"weights = {weights}",
    ]


def called(*args: str, **kwargs: str) -> str:
    """The module's call, in which gradients reach the weights."""
    named = ", ".join(f"{name!r}: {value}" for name, value in kwargs.items())
    given = f"({', '.join(args)}{',' * (len(args) == 1)})" + (f", {{{named}}}" if named else "")
    return f"torch.func.functional_call(module, weights, {given})"


def module_script(module: str, forward: str) -> Script:
    """`forward` names the keywords of the call. The others are the constructor's."""

    def script(result: str, weights: str, *args: str, **options: str) -> str:
        kwargs = {name: options.pop(name) for name in forward.split() if name in options}
        lines = constructed(module, weights, **options)
        return "\n".join([*lines, f"{result} = {called(*args, **kwargs)}"])

    return script


def read_weights(weights: Weights, shapes: Shapes) -> dict[str, Rounded]:
    given = {name: weight.shape for name, weight in weights.items()}
    unspecified_if(given != shapes, "weights that are not the module's")
    return {name: read(weight) for name, weight in weights.items()}


def exclude_mixed_dtypes(*tensors: Tensor | None) -> None:
    first, *others = (tensor.dtype for tensor in tensors if tensor)
    unspecified_if(not first.is_floating_point, "a layer that is not real floating-point")
    unspecified_if(any(dtype is not first for dtype in others), "operands of several dtypes")


def linear_shapes(name: str, inputs: int, outputs: int, bias: bool) -> Shapes:
    """`name` is what stands before "weight" and "bias"."""
    return {f"{name}weight": (outputs, inputs)} | ({f"{name}bias": (outputs,)} if bias else {})

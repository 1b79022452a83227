"""Reproducers, which quote the worker's `mnist*` modules."""

import base64
import zlib

from torchconform.checks.mnist.twin import Array, TrainingStep
from torchconform.scripts.definitions import of_worker
from torchconform.scripts.setup import Setup
from torchconform.scripts.writer import hang_guard, script
from torchconform.spec.rule import Rule

_MOST_LISTED = 300  # cells; a larger tensor is packed
_MODULES = ("mnist_recipe", "mnist_data", "mnist", "mnist_parts", "mnist_vision")


def task_call(task: str, arguments: dict[str, object], seconds: float | None) -> str:
    """Runs a task to its end. With `seconds`, a case that takes longer ends the process."""
    listed = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    loop = f"for case in {task.partition('.')[2]}({listed}):\n    "
    if seconds is None:
        return f"{loop}pass"
    return f"{hang_guard(seconds)}\n{loop}{hang_guard(seconds)}"


def step_call(step: TrainingStep, device: str, assertion: str) -> str:
    weights = [name for name in step.inputs if name != "images"]
    return "\n".join(
        [
            *(f"{name} = {_tensor(array)}" for name, array in step.inputs.items()),
            f"labels = torch.tensor({step.labels})",
            f"weights = trainable(dict({', '.join(f'{w}={w}' for w in weights)}), {device!r})",
            f"seen = sgd_step(weights, images.to({device!r}), labels.to({device!r}))",
            f"assert {assertion}",
        ]
    )


def _tensor(array: Array) -> str:
    if array.size <= _MOST_LISTED:
        return f"torch.tensor({array.tolist()})"
    text = base64.b64encode(zlib.compress(array.tobytes())).decode()
    return f"floats(zlib.decompress(base64.b64decode({text!r})), {array.shape})"


def reproducer(rule: Rule, message: str, call: str, setup: Setup) -> str:
    about = (f"{rule.id}: {rule.statement}", f"Found: {message}", rule.docs)
    return script(about, call, setup, of_worker(*_MODULES))

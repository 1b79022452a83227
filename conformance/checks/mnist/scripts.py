"""Reproducers, cut from the source of the worker's `mnist*` modules."""

import ast
import base64
import textwrap
import zlib
from pathlib import Path

from torchconform import worker
from torchconform.base.text import one_line
from torchconform.checks.mnist.twin import Array, TrainingStep
from torchconform.spec.rule import Rule

_MOST_LISTED = 300  # cells; a larger tensor is packed
_OWN_IMPORTS = "import base64\nimport faulthandler\n"


def task_call(task: str, arguments: dict[str, object], seconds: float | None) -> str:
    """Runs a task to its end. With `seconds`, a case that takes longer ends the process."""
    listed = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    loop = f"for case in {task.partition('.')[2]}({listed}):\n    "
    if seconds is None:
        return f"{loop}pass"
    alarm = f"faulthandler.dump_traceback_later({seconds:g}, exit=True)"
    return f"{alarm}\n{loop}{alarm}"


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


def standalone(rule: Rule, message: str, call: str) -> str:
    """`call`, after every import and definition that it needs."""
    statements = _statements()
    wanted = _names_in(ast.parse(call))
    while more := {
        name for node, _ in statements if _defines(node) & wanted for name in _names_in(node)
    }.difference(wanted):
        wanted |= more
    imports, definitions = set(), []
    for node, source in statements:
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [alias for alias in node.names if (alias.asname or alias.name) in wanted]
            imports |= {ast.unparse(node)} if node.names else set()
        elif _defines(node) & wanted:
            definitions.append(source if isinstance(node, ast.Assign) else f"\n\n{source}\n\n")
    about = (f"{rule.id}: {rule.statement}", f"Found: {one_line(message)}", rule.docs)
    lines = [f"# {line}" for text in about for line in textwrap.wrap(text, 96)]
    lines += ["", "from __future__ import annotations", ""]
    lines += [*sorted(imports, key=lambda line: (line.startswith("from"), line)), ""]
    return "\n".join([*lines, *definitions, call, ""]).replace("\n" * 5, "\n" * 3)


def _statements() -> list[tuple[ast.stmt, str]]:
    """The modules' top level, in an order that can run, without their imports of each other."""
    folder, found = Path(worker.__file__).parent, []
    modules = ("mnist_recipe", "mnist_data", "mnist", "mnist_parts", "mnist_vision")
    for source in [_OWN_IMPORTS, *((folder / f"{name}.py").read_text() for name in modules)]:
        lines = source.splitlines()
        for node in ast.parse(source).body:
            if not getattr(node, "module", "").startswith("torchconform"):
                first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
                found.append((node, "\n".join(lines[first - 1 : node.end_lineno])))
    return found


def _defines(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    return _names_in(node.targets[0]) if isinstance(node, ast.Assign) else set()


def _names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}

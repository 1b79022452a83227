"""What the transforms of `torch.func` share: each is given the step as a pure function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from torchconform.reference.core.case import Case, Input, Step, leaves
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified, under, unspecified_if
from torchconform.reference.core.program import Program
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.tensor import Tensor, new


def target_of(step: Step) -> Any:
    """What an in-place step writes to. Under a transform it writes to a clone of that."""
    return step.args[0] if is_in_place(step.function) or step.kwargs.get("inplace") else None


def substituted(step: Step, others: Mapping[Input, Input | Step]) -> Step:
    """The step outside any context, with others in place of some of its inputs."""
    plain = replace(step, context=None)
    return plain.changed(lambda x: others.get(x, x) if type(x) is Input else x)


def definition(
    step: Step,
    result: str,
    lines: list[str],
    text: Callable[[Any], str],
    parameters: Sequence[Input],
) -> list[str]:
    """The source of the step as the function `f`."""
    listed = list(map(text, parameters))
    if target := target_of(step):
        name = text(target)
        listed += [f"{name}={name}"] * (target not in parameters)
        lines = [f"{name} = {name}.clone()", *lines]
    body = (f"    {line}" for line in (*lines, f"return {result}"))
    return [f"def f({', '.join(listed)}):", *body]


def evaluated(step: Step, terms: Terms, given: Mapping[Input, Tensor] | None = None) -> Any:
    """The model's tensors for the plain step, with `given` in place of some of its inputs."""
    step, program = replace(step, context=None), Program(terms, dict((given or {}).items()))
    operands = [program.resolve(x) for x in Case.of(step).inputs if x is not target_of(step)]
    try:
        with under(terms):
            if target := target_of(step):
                original = program.resolve(target)
                clone = program.values[target] = new(original.values, original.dtype)
                clone.place = original.place
            result = program.apply(step, *program.arguments(step))
    except Refused:
        raise Unspecified("whether a transform refuses an invalid call") from None
    written = any(tensor.version.count or tensor.side_effect for tensor in operands)
    unspecified_if(written, "a transform of a function with side effects")
    results = list[Any](leaves(result, object))
    are_tensors = results and all(isinstance(each, Tensor) for each in results)
    unspecified_if(not are_tensors, "a transform of a function that returns no tensors")
    unspecified_if(any(each.requires_grad for each in results), "a new leaf under a transform")
    return result


def combined(results: Sequence[Any], combine: Callable[[list[Tensor]], Tensor]) -> Any:
    """One result of the same structure, each of whose tensors is made from its counterparts.

    Nothing is promised of its strides, or of what it shares.
    """
    outlines = {tuple(tensor.shape for tensor in leaves(each, Tensor)) for each in results}
    unspecified_if(len(outlines) > 1, "a shape that depends on values")
    if not isinstance(first := results[0], Tensor):
        return type(first)(combined(each, combine) for each in zip(*results))
    made = combine(list(results))
    made.place, made.sharing_promised = first.place, False
    return made

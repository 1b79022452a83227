"""Which steps of a case are compiled, and the source that compiles them."""

import textwrap
from dataclasses import dataclass
from itertools import takewhile

from torchconform.reference.core.case import Case, Input, Item, Step, leaves
from torchconform.reference.core.source import BACKWARD_TWICE, step_lines


@dataclass(frozen=True)
class Plan:
    """Leading `as_strided` steps on inputs stay outside, so that arguments can share a storage.

    A final backward pass stays outside too. Only results that no compiled step reads are
    returned, since a result that is returned can't be fused away.
    """

    case: Case
    before: tuple[Step, ...]
    inside: tuple[Step, ...]
    after: tuple[Step, ...]

    @staticmethod
    def of(case: Case) -> "Plan | None":
        """None for what torch.compile does not do: a backward pass inside, or two in a row.

        Nor is a step compiled that runs in a context.
        """
        if case.context:
            return None
        steps = case.steps
        end = len(steps) - _is_backward(steps[-1])
        start = len(list(takewhile(_lays_out_an_input, steps[: max(end - 1, 0)])))
        if not end or any(map(_is_backward, steps[:end])) or steps[-1].function == BACKWARD_TWICE:
            return None
        return Plan(case, steps[:start], steps[start:end], steps[end:])

    @property
    def arguments(self) -> list[str]:
        used = operands(*self.inside)
        return [self.case.names[x] for x in (*self.case.inputs, *self.before) if x in used]

    @property
    def returned(self) -> list[Step]:
        hidden = operands(*self.inside) - operands(*self.after)
        return [step for step in self.inside if step not in hidden]

    @property
    def results(self) -> list[str]:
        return [self.case.names[step] for step in self.returned]

    def source(self, steps: tuple[Step, ...]) -> list[str]:
        lines = dict(zip(self.case.steps, step_lines(self.case)))
        return [lines[step] for step in steps]

    @property
    def definition(self) -> str:
        body = "\n".join([*self.source(self.inside), f"return {', '.join(self.results)}"])
        return f"def program({', '.join(self.arguments)}):\n{textwrap.indent(body, '    ')}"

    def lines(self, mode: str) -> list[str]:
        """For a script that has the inputs. The last line is where an error would come."""
        compiled = f'torch.compile(program, backend="{mode}", fullgraph=True)'
        call = f"{', '.join(self.results)} = {compiled}({', '.join(self.arguments)})"
        last = "\n".join([call, *self.source(self.after)])
        return [*self.source(self.before), self.definition, last]


def operands(*steps: Step) -> set[Input | Step]:
    given = leaves([(step.args, step.kwargs) for step in steps], object)
    return {
        x.call if isinstance(x, Item) else x for x in given if isinstance(x, Input | Step | Item)
    }


def _is_backward(step: Step) -> bool:
    return step.model.op == "backward"


def _lays_out_an_input(step: Step) -> bool:
    return step.function == "Tensor.as_strided" and isinstance(step.args[0], Input)

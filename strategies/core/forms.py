"""Turns a strategy's plain call into cases in every spelling: in place, `out=`, with gradients."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from hypothesis import strategies as st

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Item, Step, leaves, step
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.semantics import built_in_models, is_in_place
from torchconform.reference.core.source import BACKWARD_TWICE
from torchconform.reference.core.tensor import Tensor
from torchconform.strategies.core.choices import (
    STRUCTURES,
    VARIANTS,
    Decisions,
    Drawn,
    Odometer,
    Replayed,
    Structure,
    fractions,
)
from torchconform.strategies.core.draw import Draw

#: Gives `call(...)` for any spelling, `step(...)` for one, or a whole program.
Strategy = Callable[[Draw], Step | Case]

#: The number at which a sum of ones stops growing, if it is kept in that dtype.
_STALLS = {dtypes.float16: 2048, dtypes.bfloat16: 256}
_HUGE = 0.35  # of the cases in int64
_MIXED = 0.04  # of the calls with several float tensors, and twice that under a gradient
_OTHER_OUT = 0.12  # of the out= tensors of an operation that is not elementwise


@dataclass(frozen=True)
class Generator:
    spellings: Sequence[str]
    strategy: Strategy
    dtypes: Sequence[DType]
    out: bool
    gradient: bool
    second_derivatives: bool = False

    def examples(self) -> st.SearchStrategy[list[tuple[Case, Decisions]]]:
        """A few structures at a time, each in several dtypes, layouts and spellings."""

        @st.composite
        def variants(draw: st.DrawFn) -> list[tuple[Case, Decisions]]:
            drawn = fractions(draw)
            structures = [Structure(drawn) for _ in range(STRUCTURES)]
            sources = [Drawn(each, variant) for each in structures for variant in range(VARIANTS)]
            return [(self.case(Draw(source)), source.taken) for source in sources]

        return variants()

    def replay(self, decisions: Decisions) -> tuple[Case, Decisions]:
        source = Replayed(decisions)
        return self.case(Draw(source)), source.taken

    def enumerated(self, budget: int) -> tuple[int, list[Case]]:
        """The largest scope (rank and size) whose every structure fits the budget, and those."""
        found: tuple[int, list[Case]] = (0, [])
        for scope in (1, 2, 3):
            cases = list(islice(self._every(scope), budget + 1))
            if len(cases) > budget:
                break
            found = scope, cases
        return found

    def _every(self, scope: int) -> Iterator[Case]:
        odometer = Odometer(scope)
        return odometer.every(lambda: self.case(Draw(odometer)))

    def case(self, draw: Draw) -> Case:
        draw.smooth = self.gradient and draw.sometimes(0.18)
        inexact = [dtype for dtype in self.dtypes if dtype.is_inexact]
        inexact += inexact[:1]  # float32 has the most kernels of its own for a backward pass
        inexact += [
            dtype for dtype in inexact if dtype in _STALLS
        ]  # fewer of their cases are sharp
        # Differences of differences are coarse, and leave no room for rounding besides.
        double = [dtype for dtype in inexact if dtype.real is dtypes.float64]
        draw.twice = self.second_derivatives and draw.smooth and draw.sometimes(0.3)
        draw.main_dtype((draw.twice and double) or (inexact if draw.smooth else self.dtypes))
        if self.gradient and draw.dtype in _STALLS and draw.sometimes(0.25):
            draw.terms = int(_STALLS[draw.dtype] * draw.varied([1.25, 1.13, 2.01]))
        draw.huge = draw.dtype is dtypes.int64 and draw.sometimes(_HUGE)
        draw.spelling = draw.varied(self.spellings or [""])
        draw.in_place = is_in_place(draw.spelling)
        wants_out = self.out and draw.sometimes(0.4)
        made = self.strategy(draw)
        if isinstance(made, Case):
            return made
        made = made if made.function else replace(made, function=self._fitting(made, draw.spelling))
        if draw.smooth:
            return with_backward(made, draw)
        made = _with_mixed_floats(made, draw, _MIXED)
        if wants_out and takes_out(made.function):
            return with_out(made, draw)
        case = Case.of(made)
        if self.gradient and draw.sometimes(0.05):
            return case.with_inputs(lambda x: x if draw.sometimes(0.25) else _tracked(x))
        return case

    def _fitting(self, made: Step, wanted: str) -> str:
        """The drawn spelling, or else the next of its model that can take these arguments."""
        spellings = built_in_models()[wanted].spellings
        start = spellings.index(wanted)
        return next(s for s in spellings[start:] + spellings[:start] if can_spell(made, s))


def can_spell(made: Step, spelling: str) -> bool:
    owner, _, name = spelling.partition(".")
    needs_receiver = owner in ("Tensor", "attribute") or is_in_place(spelling)
    has_receiver = bool(made.args) and _is_tensor(made.args[0])
    if owner == "operator":
        most = 3 if name == "setitem" else 2
        if made.kwargs or len(made.args) > most or not any(map(_is_tensor, made.args)):
            return False
    return has_receiver or not needs_receiver


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Input | Step | Item) and getattr(value, "place", "") != "numpy"


def takes_out(spelling: str) -> bool:
    return spelling.startswith("torch.") and not is_in_place(spelling)


def result_of(case: Case) -> Any:
    """What the model gives for the last step, or None if it gives nothing."""
    program = Program(Terms("accelerator"))  # so that results on the host are told apart
    try:
        return [program.run(each) for each in case.steps][-1]
    except (Refused, Unspecified):
        return None


def _tracked(tensor: Input) -> Input:
    return replace(tensor, requires_grad=tensor.dtype.is_inexact and tensor.place != "numpy")


def _with_mixed_floats(made: Step, draw: Draw, probability: float, constant: Any = None) -> Step:
    """The call, in which one of several float tensors now and then has another precision."""
    floats = [x for x in leaves((made.args, made.kwargs), Input) if x.dtype.is_floating_point]
    if made.own or made.script or len(set(floats)) < 2 or not draw.sometimes(probability):
        return made
    odd = draw.varied(floats)
    if odd.place == "numpy" or odd in leaves(constant, Input):
        return made
    dtype = draw.varied([each for each in dtypes.FLOATS if each is not odd.dtype])
    return Case.of(made).with_inputs(lambda x: retyped(x, dtype) if x is odd else x).steps[-1]


def retyped(tensor: Input, dtype: DType) -> Input:
    """The tensor in a real dtype, with the same layout and kind of values."""
    if dtype is tensor.dtype:
        return tensor
    contents = tensor.contents if isinstance(tensor.contents, Fill) else dtype.round(tensor.cells)
    tracked = tensor.requires_grad and dtype.is_inexact
    return replace(
        tensor, dtype=dtype, contents=contents, conj=False, neg=False, requires_grad=tracked
    )


def with_out(made: Step, draw: Draw) -> Case:
    """The call writing to tensors of its own layouts, or to empty ones that it must resize."""
    result = result_of(Case.of(made))

    def destination(like: Tensor) -> Input:
        holds_indices = isinstance(result, tuple) and like is not result[0]
        dtype = like.dtype if holds_indices else _out_dtype(made, like.dtype, draw)
        if draw.sometimes(0.1):
            return Input.of([], dtype)
        return draw.tensor(like.shape, dtype, values=("counting",), writable=True)

    outs = tuple(map(destination, leaves(result, Tensor)))
    if not outs:
        return Case.of(made)
    out = outs[0] if isinstance(result, Tensor) else outs
    return Case.of(replace(made, kwargs={**made.kwargs, "out": out}))


def _out_dtype(made: Step, own: DType, draw: Draw) -> DType:
    """Elementwise operations cast to another one. Most others refuse it, which shows little."""
    if not draw.sometimes(0.25 if made.model.elementwise else 0 if made.own else _OTHER_OUT):
        return own
    alike = [each for each in dtypes.ALL if each.category == own.category and each is not own]
    return draw.varied(alike if alike and draw.sometimes(0.5) else dtypes.ALL)


def with_backward(made: Step, draw: Draw, constant: Any = None) -> Case:
    """The call on inputs that require grad, but for any in `constant`, and a backward pass."""
    made = _with_mixed_floats(made, draw, 2 * _MIXED, constant)
    plain = Case.of(made)
    spared = draw.varied(plain.inputs) if len(plain.inputs) > 1 and draw.sometimes(0.25) else None
    kept = [spared, *leaves(constant, Input)]
    made = plain.with_inputs(lambda x: x if x in kept else _tracked(x)).steps[-1]
    if is_in_place(made.function) or made.kwargs.get("inplace"):  # a leaf can't be written to
        made = replace(made, args=(step("Tensor.clone", made.args[0]), *made.args[1:]))
    result = result_of(Case.of(made))
    several = enumerate(result) if isinstance(result, tuple) else ()
    named = (
        [(made, result)] if isinstance(result, Tensor) else [(made.item(k), t) for k, t in several]
    )
    outputs = [(name, t) for name, t in named if isinstance(t, Tensor) and t.requires_grad][:8]
    if not outputs:
        return Case.of(made)
    gradients = [_seed_like(tensor, draw) for _, tensor in outputs]
    if draw.twice:
        inputs = [x for x in Case.of(made).inputs if x.requires_grad]
        weights = [_tracked(gradient) for gradient in gradients]
        directions = [_seed_like(x, draw) for x in inputs]
        return Case.of(step(BACKWARD_TWICE, [y for y, _ in outputs], weights, inputs, directions))
    if len(outputs) == 1:
        return Case.of(step("Tensor.backward", outputs[0][0], gradients[0]))
    return Case.of(step("torch.autograd.backward", [name for name, _ in outputs], gradients))


def _seed_like(tensor: Tensor | Input, draw: Draw) -> Input:
    seed = draw.tensor(tensor.shape, tensor.dtype, values=("positive", "eighths"))
    return replace(seed, place=tensor.place)

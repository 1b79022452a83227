"""Known divergences in sorting."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Step
from torchconform.reference.core.destination import deliver
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.reduction_minmax import Ranked
from torchconform.spec.divergence import Divergence
from torchconform.spec.sighting import Sighting
from torchconform.spec.symptoms import Symptom, raises
from torchconform.strategies.core.draw import LARGE


def _radix_sort(input: Tensor, out: Ranked) -> Ranked:
    """It fills `out` by its strides, and then sorts the cells that follow each first element."""
    for start, target in zip((input, new(np.arange(input.numel()), dtypes.int64)), out):
        deliver(start, target, "out", elementwise=False)
    keys, indices = (target.as_strided(target.shape, (1,)) for target in out)
    order = keys.values.argsort(kind="stable")
    for cells in (keys, indices):
        cells.write(cells.values[order])
    return out


def _is_radix_sorted(seen: Sighting) -> ArrayLike:
    """`computes` will not do, since its model's result goes to `out` by the strides."""
    step, case = seen.step, seen.case
    model = replace(step.model, function=_radix_sort)
    faulty = Step(step.function, (step.args[0], step.kwargs["out"]), own=model)
    return seen.judged_as(Case(case.inputs, (*case.steps[: seen.mismatch.step], faulty)))


DIVERGENCES = [
    Divergence(
        "sort-long-int-strided-out",
        "Sorting 32,768 integers or more into out= tensors with gaps, such as a matrix's columns, "
        "gives wrong results and overwrites the gaps.",
        rules=["sort.values", "sort.out"],
        when=lambda call, _: (
            call.out is not None
            and not all(out.is_contiguous() for out in call.out)
            and call.input.dtype.is_integer
            and call.input.ndim == 1
            and call.input.numel() >= LARGE
            and not call.descending
        ),
        symptoms=[Symptom(("wrong-value", "stray-write"), _is_radix_sorted)],
        reproducer="""
            values = torch.zeros(32768, 2, dtype=torch.int64, device=device)[:, 0]
            indices = torch.zeros(32768, 2, dtype=torch.int64, device=device)[:, 0]
            torch.sort(tensor([2, 1]).repeat(16384), out=(values, indices))
        """,
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "sort-stable-after-positional",
        "sort and argsort refuse dim by position once stable is given, against their signatures.",
        rules=["sort.accepts-valid", "argsort.accepts-valid"],
        when=lambda call, _: "stable" in call.as_written.kwargs and len(call.as_written.args) > 1,
        symptoms=[
            raises(r"sort\(\) (received an invalid combination|takes from \d to \d positional)")
        ],
        reproducer="torch.sort(counting(2), 0, stable=True)",
        ordinary=True,
    ),
]

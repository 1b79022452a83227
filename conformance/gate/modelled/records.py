"""What a build did with a case, cut down to digests that a baseline can hold."""

import contextlib
import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np

from torchconform.gate.classify import Ending, Outcome, Sketch, layout
from torchconform.gate.modelled.recipes import Recipe
from torchconform.judge.observation import Observation, Snapshot
from torchconform.judge.state import as_seen
from torchconform.reference.core.accuracy import finite_size
from torchconform.reference.core.case import Case
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Tensor
from torchconform.search.trial import Trial, ruled
from torchconform.spec.bench import Bench
from torchconform.spec.operation import Operation
from torchconform.worker import rounding


class Record(msgspec.Struct, array_like=True):
    outcome: Outcome
    rules: list[str]  # that it was judged on
    known: bool  # whether a known divergence explains its fault
    #: Of all that the judge saw. None where some of that is open, and so may not repeat.
    whole: bytes | None


def record(operation: Operation, bench: Bench, case: Case, seen: Observation) -> Record:
    trial = ruled(bench, case, seen)
    ruling, failure = trial.ruling, trial.failure
    snapshots = seen.snapshots[: ruling.step + 1]
    error = snapshots[-1].error if snapshots else None
    ending: Ending = "raises" if error else "returns"
    if seen.death and len(snapshots) == ruling.step:
        ending = "hang" if seen.death.kind == "hang" else "crash"
    facets, sketch = _facets(case, trial, snapshots) if ending == "returns" else ({}, None)
    outcome = Outcome(
        standing=ruling.outcome,
        ending=ending,
        step=ruling.step,
        exception=(error.type, *error.bases) if error else (),
        fault=failure.symptom if failure else (),
        facets=facets,
        sketch=sketch,
        warnings=tuple(dict.fromkeys(each for step in snapshots for each in step.warnings)),
    )
    settled = ruling.outcome in ("passed", "unsupported") and not ruling.latitude
    known = bool(failure and failure.divergence)
    rules = operation.rules_met(ruling.judged)
    return Record(outcome, rules, known, whole_digest(seen) if settled else None)


def whole_digest(seen: Observation) -> bytes:
    return digest([msgspec.msgpack.encode((seen.snapshots, seen.death is None))])


def digest(parts: Iterable[bytes], size: int = 4) -> bytes:
    hasher = hashlib.blake2b(digest_size=size)
    for part in parts:
        hasher.update(part)
    return hasher.digest()


def _facets(
    case: Case, trial: Trial, snapshots: Sequence[Snapshot]
) -> tuple[dict[str, bytes], Sketch | None]:
    tensors = snapshots[-1].tensors
    outlines = [step.result for step in snapshots]
    filled = {name: seen for name, seen in tensors.items() if 0 not in seen.shape}
    bumped = [[name for name in step.tensors if step.tensors[name].bumped] for step in snapshots]
    described: dict[str, Any] = {
        "type": [(name, seen.dtype, seen.shape, seen.place) for name, seen in tensors.items()],
        "sharing": [bumped, [(seen.block, seen.first_name) for seen in filled.values()]],
        "strides": [(layout(x.shape, x.strides), x.conj, x.neg) for x in filled.values()],
        "autograd": [(seen.requires_grad, seen.is_leaf) for seen in tensors.values()],
    }
    facets = {name: digest([repr(value).encode()], 3) for name, value in described.items()}
    if not _has_values(trial):
        return facets, None
    written = written_by(snapshots)
    exact = [t.values.tobytes() for t in written.values() if not t.dtype.is_inexact]
    floats = np.concatenate([[], *(_parts(t) for t in written.values() if t.dtype.is_inexact)])
    finite = np.isfinite(floats)
    odd = np.flatnonzero(~finite), np.nan_to_num(floats[~finite])
    floats = np.where(finite, floats, 0)
    facets |= {
        "exact": digest([repr(outlines).encode(), *exact]),
        "not-finite": digest(array.tobytes() for array in odd),
        "floats": digest([floats.tobytes()]),
    }
    # Elsewhere the judge has held both builds to an error bound.
    loose = trial.failure or trial.ruling.latitude or any(".grad" in name for name in written)
    return facets, _sketch(case, floats, written.values()) if loose and floats.size else None


def _has_values(trial: Trial) -> bool:
    """Whether the values are any that torch meant, and not whatever the memory held."""
    if "unspecified" in trial.ruling.latitude:
        return False
    if trial.failure:
        known = trial.failure.divergence
        if known and any(each.garbage for each in known.symptoms):
            return False
        return trial.failure.mismatch.kind in ("wrong-value", "wrong-grad")
    return trial.ruling.outcome == "passed"


def written_by(snapshots: Sequence[Snapshot]) -> dict[str, Tensor]:
    """The tensors in memory that a step made or changed."""
    contents = {block: data for step in snapshots for block, data in step.changed.items()}
    written = {}
    for name, seen in snapshots[-1].tensors.items() if snapshots else ():
        if seen.block in contents:
            with contextlib.suppress(KeyError, ValueError, TypeError):  # the judge reports those
                tensor = as_seen(seen, contents)
                tensor.window(tensor.storage.cells)
                written[name] = tensor
    return written


def _parts(tensor: Tensor) -> Array:
    return np.ascontiguousarray(tensor.values).ravel().view(np.float64)


def _sketch(case: Case, floats: Array, written: Iterable[Tensor]) -> Sketch:
    """A gradient's terms may cancel, so its rounding follows the size of the inputs too."""
    weights = 0.5 + np.arange(floats.size) * 0.618 % 1
    sources = [x for x in case.inputs if x.dtype.is_inexact]
    eps = max([*(x.dtype.eps for x in sources), *(tensor.dtype.eps for tensor in written)])
    with np.errstate(all="ignore"):
        size = np.abs(floats).sum() + sum(finite_size(x.values).sum() for x in sources)
        # A gradient rounds at each step, in half precision too. Each build brings half of the
        # slack, cut to the power of two below it, which packs well.
        slack = np.exp2(np.ceil(np.log2(rounding.FEW / 2 * rounding.ulp(eps, size))) - 1)
        return Sketch(float((weights * floats).sum()), float(slack))


class Measurement(msgspec.Struct):
    recipes: list[Recipe] = []
    records: list[Record] = []
    inputs: bytes = b""  # a digest of what the recipes gave
    incomplete: list[str] = []
    not_tested: list[str] = []

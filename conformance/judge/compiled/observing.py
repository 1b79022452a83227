"""Runs cases under torch.compile, once they have passed without it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from torchconform.builds.remote import Died, TaskFailed, Worker
from torchconform.judge.compiled.plan import Plan
from torchconform.judge.compiled.prediction import predict
from torchconform.judge.observation import Observation, Snapshot, spec_of
from torchconform.judge.ruling import judge
from torchconform.reference.core.case import Case
from torchconform.reference.core.source import step_lines

SECONDS = 150.0  # for one compilation
#: Programs in one graph. The C++ compiler takes a second to start, and little for each of them.
PACKED = {"inductor": 16, "aot_eager": 1}

Alike = list[Case]  # one program, with several sets of values


def recompiled(worker: Worker, eager: dict[Case, Observation]) -> dict[Case, Observation]:
    """For each case that can be judged so, what the compiled program does."""
    device = worker.build.device.partition(":")[0]
    programs: dict[str, Alike] = defaultdict(list)
    for case, seen in eager.items():
        if judge(case, seen, device).outcome == "passed" and predict(case, device):
            layouts = [spec_of(x)[:4] + spec_of(x)[5:] + (x.size,) for x in case.inputs]
            programs[repr((step_lines(case), layouts))].append(case)
    found: dict[Case, Snapshot | Died] = {}
    for alike in _by_kind_of_graph(list(programs.values())):
        packs = -(-len(alike) // PACKED[worker.mode])
        for k in range(packs):
            found |= _compiled(worker, alike[k::packs])
    return {case: _as_observation(case, end, eager[case]) for case, end in found.items()}


def _by_kind_of_graph(programs: list[Alike]) -> Iterable[list[Alike]]:
    """One argument that requires grad, or shares its storage, changes a whole graph."""
    kinds: dict[object, list[Alike]] = defaultdict(list)
    for alike in programs:
        case, plan = alike[0], Plan.of(alike[0])
        trains = any(x.requires_grad for x in case.inputs)
        kinds[case if plan and plan.before else trains].append(alike)
    return kinds.values()


def _compiled(worker: Worker, programs: Sequence[Alike]) -> dict[Case, Snapshot | Died]:
    """What fails together is taken apart, so that a failure has one owner."""
    cases = [case for alike in programs for case in alike]
    requests = list(map(_request, programs))
    try:
        replies = worker.ask("compiled.run", SECONDS, backend=worker.mode, programs=requests)
        return dict(zip(cases, msgspec.convert(replies, list[Snapshot]), strict=True))
    except Died as death:
        failure = death
    except (TaskFailed, ValueError) as error:
        failure = Died("crash", f"the tensors could not be built or read: {error}")
    if len(programs) == 1:
        return dict.fromkeys(cases, failure)
    half = len(programs) // 2
    return _compiled(worker, programs[:half]) | _compiled(worker, programs[half:])


def _request(alike: Alike) -> dict[str, Any]:
    plan = Plan.of(alike[0])
    assert plan is not None
    return {
        "before": plan.source(plan.before),
        "definition": plan.definition,
        "arguments": plan.arguments,
        "results": plan.results,
        "after": plan.source(plan.after),
        "value_sets": [list(map(spec_of, case.inputs)) for case in alike],
    }


def _as_observation(case: Case, end: Snapshot | Died, eager: Observation) -> Observation:
    """All of it shows in the last step."""
    unseen = [Snapshot()] * (len(case.steps) - 1)
    if isinstance(end, Died):
        return Observation(unseen, end, eager)
    return Observation([*unseen, end], None, eager)

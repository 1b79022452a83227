"""The gate lists the known bugs that a program's calls meet, and only those."""

import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from torchconform.builds.remote import Worker
from torchconform.gate import verdict
from torchconform.gate import workload as w
from torchconform.gate.program.known import KnownBugs, add_to
from torchconform.gate.replay.section import ReplayedWorkload
from torchconform.gate.section import Comparison, change
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.spec.bench import Bench
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import CRASH, garbage

SITE = "user.py:3"
ORDER = Divergence(
    "cat-order",
    "It joins them backwards.",
    ["cat.values"],
    symptoms=[garbage()],
    reproducer="",
    upstream="https://example.com/1",
)


@pytest.fixture(scope="module")
def sound():
    with Worker(sys.executable) as worker:
        yield Bench(worker, Selection(), built_in())


@pytest.fixture(scope="module")
def changed():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent))
        worker = Worker(sys.executable, preload=["replay_upgrade"])
    with worker:
        yield knowing(Bench(worker, Selection(), built_in()), ORDER)


def knowing(bench, known):
    return replace(bench, registry=replace(bench.registry, divergences=[known]))


def workload(*calls):
    return w.Workload(program="user.py", torch="2", calls=list(calls))


def join(*lengths):
    tensors = w.List([w.Tensor("float32", [n], [1]) for n in lengths])
    return w.RecordedCall(name="torch.cat", args=[tensors], sites=[SITE])


def batch_norm(strides, site, backward=True):
    image = w.Tensor("float32", [1, 3, 4, 4], strides, requires_grad=True, leaf=False)
    return w.RecordedCall(
        name="torch.nn.functional.batch_norm",
        args=[image, None, None],
        kwargs={"training": True},
        backward=backward,
        sites=[site],
    )


def replay(old, new, *calls):
    section = ReplayedWorkload(workload(*calls))
    return section.compare(section.measure(old), new, None)


def test_a_bug_of_both_builds_is_listed_where_it_is_met_and_demands_nothing(sound):
    [known] = [x for x in built_in().divergences if x.id == "batch-norm-backward-unit-strides"]
    if not known.applies_to(sound):
        pytest.skip("it is another build's")
    permuted = [3, 1, 12, 3]
    found = replay(
        sound,
        sound,
        batch_norm(permuted, SITE),
        batch_norm(permuted, "user.py:4", backward=False),
        batch_norm([48, 1, 12, 3], "user.py:5"),
        batch_norm([48, 16, 4, 1], "user.py:6"),
    )
    [bug] = found.known_bugs
    assert (bug.id, bug.sites, bug.new, bug.certain) == (known.id, [SITE], False, True)
    assert found.changes == []

    build, shard = sound.worker.build, Selection(shard=(1, 2))
    evidence = verdict.Evidence(old=build, new=build, comparisons={"workload": found})
    shares = [verdict.Evidence.of(verdict.conclude(shard, evidence))]
    shares.append(msgspec.structs.replace(evidence, comparisons={"cat": Comparison()}))
    whole = verdict.joined(Selection(), shares, [])
    assert (whole.verdict, whole.gate.known_bugs) == ("PASS", [bug])


def test_meeting_the_condition_is_not_enough(sound):
    assert replay(sound, knowing(sound, ORDER), join(2, 3)).known_bugs == []


def test_a_bug_that_damages_memory_is_listed_by_its_condition(sound):
    known = replace(ORDER, symptoms=[CRASH], corrupts=True, when=lambda x, _: len(x.tensors) > 2)
    assert replay(sound, knowing(sound, known), join(2, 3)).known_bugs == []
    [bug] = replay(sound, knowing(sound, known), join(2, 3, 4)).known_bugs
    assert (bug.sites, bug.certain) == ([SITE], False)


@pytest.mark.parametrize("length", [3, 2**16])
def test_a_bug_that_the_old_build_lacks_is_one_regression(sound, changed, length):
    older = replace(sound)
    older.release = "2.0"
    found = replay(older, knowing(changed, replace(ORDER, releases=">2.0")), join(2, length))
    assert [(each.kind, each.sites) for each in found.changes] == [("regression", [SITE])]
    assert [(bug.upstream, bug.new) for bug in found.known_bugs] == [(ORDER.upstream, True)]


@pytest.mark.parametrize(
    ("seen", "demands"),
    [
        ([], ["REVIEW"]),
        ([("cat", "behaviour", "REVIEW")], ["BLOCK"]),
        ([("cat", "regression", "BLOCK")], ["BLOCK"]),
        ([("clamp", "behaviour", "REVIEW")], ["REVIEW", "REVIEW"]),
    ],
)
def test_a_new_bug_blocks_a_program_if_its_runs_show_it(sound, changed, seen, demands):
    changes = [change(op, kind, "", sites=[SITE], demands=what) for op, kind, what in seen]
    found = Comparison(changes=changes)
    add_to(found, KnownBugs(workload(join(2, 3))).compare(b"", changed, sound))
    assert [each.demands for each in found.changes] == demands
    last = found.changes[-1]
    assert (last.kind, last.potential) == ("regression", last.demands == "REVIEW")


def test_a_program_s_bug_that_old_has_too_is_no_change(changed):
    found = KnownBugs(workload(join(2, 3))).compare(b"", changed, changed)
    assert ([bug.new for bug in found.known_bugs], found.changes) == ([False], [])

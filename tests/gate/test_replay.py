import os
import sys
import zlib
from pathlib import Path

import msgspec
import pytest

from torchconform.base.errors import UserError
from torchconform.builds.remote import Worker
from torchconform.gate import workload as w
from torchconform.gate.replay import values
from torchconform.gate.replay.script import Script
from torchconform.gate.replay.section import ReplayedWorkload
from torchconform.gate.replay.sizes import MOST_ELEMENTS
from torchconform.reference.core.shapes import dense_strides
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.spec.bench import Bench

HERE = str(Path(__file__).parent)
F = "torch.nn.functional"


@pytest.fixture(scope="module")
def sound():
    with Worker(sys.executable) as worker:
        yield Bench(worker, Selection(), built_in())


@pytest.fixture(scope="module")
def changed():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", HERE)
        worker = Worker(sys.executable, preload=["replay_upgrade"])
    with worker:
        yield Bench(worker, Selection(), built_in())


def tensor(*shape, dtype="float32", **more):
    strides = list(dense_strides(shape))
    return w.Tensor(dtype=dtype, shape=list(shape), strides=strides, device="cpu", **more)


def call(name, *args, site="user.py:1", **more):
    form = "method" if name.startswith("torch.Tensor.") else "function"
    return w.RecordedCall(name=name, args=list(args), sites=[site], **{"form": form} | more)


def replay(old, new, *calls, lookups=()):
    workload = w.Workload(program="user.py", torch="2", calls=list(calls), lookups=list(lookups))
    section = ReplayedWorkload(workload)
    return section.compare(section.measure(old), new, None)


def checkpoint(*classes):
    return call("torch.load", w.File(list(classes)), kwargs={"weights_only": False})


RAISED = {"outcome": "raised", "exception": "RuntimeError"}
SGD = w.Instance("torch.optim.SGD", [w.List([tensor(3, requires_grad=True)]), 0.1])
JOIN = call("torch.cat", w.List([tensor(2), tensor(3)]))
CHANGES = {
    "gradient": (call(f"{F}.hardtanh", tensor(9, 9, requires_grad=True), 0.25, 0.75), "regression"),
    "late element": (call("torch.special.ndtr", tensor(5000)), "behaviour"),
    "unsteady": (call("torch.frac", tensor(2)), "regression"),
    "removed": (call("torch.cholesky", tensor(3, 3)), "regression"),
    "last row": (call(f"{F}.softplus", tensor(128, 1024, dtype="bfloat16")), "behaviour"),
    "keyword": (call(f"{F}.celu", tensor(2), kwargs={"alpha": 2.0}), "regression"),
    "strides": (call("torch.kron", tensor(2, 2), tensor(2, 3)), "behaviour"),
    "input": (call("torch.asinh", tensor(4)), "behaviour"),
    "stream": (call("torch.poisson", tensor(4)), "random"),
    "warning": (call("torch.sinc", tensor(4)), "warning"),
    "crash": (call("torch.digamma", tensor(4)), "regression"),
    "accepted": (call("torch.matrix_exp", tensor(4), **RAISED), "fix"),
    "exception": (call("torch.dot", tensor(2), tensor(3), **RAISED), "behaviour"),
    "model": (JOIN, "regression"),
    "classes": (checkpoint("__main__.Config"), "regression"),
    "default": (call(f"{F}.normalize", tensor(2, 3)), "behaviour"),
    "name": (call(f"{F}.tanhshrink", tensor(2)), "regression"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_gets_its_kind_and_line(sound, changed, name):
    recorded, kind = CHANGES[name]
    [change] = replay(sound, changed, recorded).changes
    assert (change.op, change.kind, change.sites) == (recorded.name, kind, ["user.py:1"])


def test_reproducers_tell_the_builds_apart(sound, changed, run_script):
    changes = replay(sound, changed, *(recorded for recorded, _ in CHANGES.values())).changes
    assert len(changes) == len(CHANGES)
    for change in changes:
        old = run_script(change.script, fresh=change.op == f"{F}.hardtanh")
        new = run_script(change.script, "replay_upgrade", PYTHONPATH=HERE)
        right, wrong = (new, old) if change.kind == "fix" else (old, new)
        assert right.ending == "passes", right.stderr
        if change.op == "torch.digamma":
            assert wrong.ending == "SIGSEGV"
        else:
            last = change.script.splitlines()[-1]
            assert (wrong.ending, wrong.line) == ("AssertionError", last), wrong.stderr


def test_the_model_tells_a_fix_from_a_regression(sound, changed):
    comparison = replay(changed, sound, JOIN)
    assert [change.kind for change in comparison.changes] == ["fix"]
    assert (comparison.workload.modelled, comparison.workload.compared) == (1, 0)


def test_rounding_is_no_change(sound, changed):
    comparison = replay(sound, changed, call("torch.erf", tensor(500)))
    [rounding] = comparison.rounding
    assert not comparison.changes
    assert 0 < rounding.ulps < 3
    assert rounding.noise == 0


@pytest.mark.parametrize(
    "recorded",
    [
        call("torch.vdot", tensor(2), tensor(3), **RAISED),
        call("torch.sinc", tensor(4), internal=True),
        call(f"{F}.normalize", tensor(2, 3), kwargs={"eps": 1e-9}),
        checkpoint("collections.OrderedDict", "torch.FloatStorage"),
    ],
    ids=["subclass", "torch's own warning", "default not relied on", "plain checkpoint"],
)
def test_what_does_not_reach_the_program_is_no_change(sound, changed, recorded):
    comparison = replay(sound, changed, recorded)
    use = comparison.workload
    assert (comparison.changes, use.modelled + use.compared) == ([], 1)


def test_a_build_against_itself_has_no_change(sound):
    linear = w.Instance("torch.nn.Linear", [3, 2], training=True, dtype="float32")
    optimiser = w.Instance("torch.optim.Adam", [w.List([tensor(3, requires_grad=True)])])
    calls = [
        call("torch.empty", 1000),
        call("torch.Tensor.data_ptr", tensor(3)),
        call("torch.randn", 7),
        call(f"{F}.embedding", tensor(9, dtype="int64", range=(0, 4)), tensor(5, 2)),
        call("torch.linalg.cholesky", tensor(4, 4)),
        call("torch.nn.Linear.__call__", linear, tensor(4, 3), form="method"),
        call("torch.optim.Adam.step", optimiser, form="method"),
        call("torch.Tensor.__setitem__", tensor(4), w.Slice(1), w.Float("nan")),
    ]
    comparison = replay(sound, sound, *calls)
    assert (comparison.changes, comparison.workload.not_replayable) == ([], [])
    assert comparison.workload.modelled + comparison.workload.compared == len(calls)


def test_one_cause_has_one_id_whatever_the_lines_and_sizes(sound, changed):
    calls = [call("torch.special.ndtr", tensor(n), site=f"user.py:{n}") for n in (3, 200)]
    [both], [one] = (replay(sound, changed, *some).changes for some in (calls, calls[1:]))
    assert (both.id, both.sites) == (one.id, ["user.py:3", "user.py:200"])


def test_a_name_that_is_only_looked_up_can_vanish(sound, changed):
    lookups = [w.Lookup(name=f"{F}.{name}", sites=["user.py:2"]) for name in ("tanhshrink", "nil")]
    [change] = replay(sound, changed, call("torch.ones", 1), lookups=lookups).changes
    assert (change.op, change.kind, change.sites) == (lookups[0].name, "regression", ["user.py:2"])


def test_a_call_that_fails_only_in_replay_is_not_replayable(sound):
    comparison = replay(sound, sound, call("torch.dot", tensor(2), tensor(3)))
    use, [unseen] = comparison.workload, comparison.changes
    assert "let the gate run the program" in unseen.message
    assert "worked when recorded" in use.not_replayable[0].reason
    assert use.modelled + use.compared == 0


def test_a_workload_without_a_call_is_incomplete(sound):
    assert replay(sound, sound).incomplete == ["the workload has no torch call"]


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        ([call("torch.neg", tensor(2**21))], "replayed smaller: torch.neg"),
        ([call("torch.optim.SGD.step", SGD, form="method", count=9)], "replayed for one step"),
        ([call("torch.ones", n, count=1 + n // 7) for n in range(8)], "only some of their numbers"),
    ],
)
def test_a_call_that_was_not_tried_as_it_is_made_is_to_review(sound, calls, words):
    [unseen] = replay(sound, sound, *calls).changes
    assert (unseen.kind, unseen.sites, words in unseen.message) == (
        "behaviour",
        ["user.py:1"],
        True,
    )


def test_what_a_sum_in_half_precision_could_hide_is_to_review(sound, changed):
    [unseen] = replay(
        sound, changed, call("torch.special.ndtr", tensor(5000, dtype="bfloat16"))
    ).changes
    assert "compared only by sums: torch.special.ndtr" in unseen.message


def test_a_schedule_with_a_function_is_replayed(sound):
    arguments = SGD, w.Opaque("builtins.function")
    made = call("torch.optim.lr_scheduler.LambdaLR", *arguments, form="constructor")
    assert replay(sound, sound, made).workload.compared == 1


def test_a_name_that_a_library_takes_can_vanish(sound, changed):
    lookup = w.Lookup(name=f"{F}.tanhshrink", sites=["user.py:2"], library="lib/a.py:3")
    [change] = replay(sound, changed, call("torch.ones", 1), lookups=[lookup]).changes
    assert (change.kind, change.library, change.potential) == ("regression", "lib/a.py:3", True)


def test_a_default_is_no_change_if_the_source_passes_the_argument(sound, changed):
    lookup = w.Lookup(name=f"{F}.normalize", sites=["user.py:2"], calls=[(1, ["eps"])])
    assert replay(sound, changed, call("torch.ones", 1), lookups=[lookup]).changes == []


def test_the_size_and_symptom_of_a_change_are_told(sound, changed):
    [change] = replay(sound, changed, call("torch.special.ndtr", tensor(3))).changes
    assert (change.symptom, 0.003 < change.size < 0.1) == ("finite values", True)


def test_a_crash_of_the_old_build_leaves_the_gate_incomplete(sound, changed):
    [reason] = replay(changed, sound, call("torch.digamma", tensor(2))).incomplete
    assert "user.py:1" in reason
    assert "SIGSEGV" in reason


def test_a_workload_cannot_run_code_or_touch_files(sound, tmp_path):
    mark = str(tmp_path / "mark")
    code = f"open({mark!r}, 'w')"
    calls = [
        call("torch.os.mkdir", mark),
        call("torch.serialization.os.mkdir", mark),
        call("torch.save", tensor(1), mark),
        call("torch.save", tensor(1), kwargs={"f": mark}),
        call("torch.from_file", mark, True, 4),
        call("torch.\uff46rom_file", mark, True, 4),
        call("torch.PyTorchFileWriter", mark),
        call("torch.ones", 1, kwargs={f"out={code}, dtype": None}),
        call("torch.ones", w.Constant(code)),
        call("torch.ones", w.Instance("torch.PyTorchFileWriter", [mark])),
        call("torch.Tensor.save", w.Instance("torch.nn.ReLU"), mark),
        call("torch.Tensor.__reduce_ex__", tensor(1), 2),
        call("torch.ones", 10**11),
    ]
    use = replay(sound, sound, *calls).workload
    assert use.modelled + use.compared == 0
    assert not os.path.exists(mark)


def test_text_stays_text_in_a_reproducer(sound, changed, tmp_path):
    text = "''' \"\"\"\nraise SystemExit('ran')\n"
    saved = call("torch.load", w.File(["a.B"]), kwargs={"weights_only": False, "errors": text})
    [change] = replay(sound, changed, saved).changes
    exec(change.script, {})
    assert repr(text) in change.script


def test_large_tensors_shrink_together():
    large = call("torch.mm", tensor(4096, 50_000), tensor(50_000, 4096))
    a, b = Script(large, "ordinary", 0, "cpu").inputs.values()
    assert a.shape == b.shape[::-1]
    assert a.size + b.size <= MOST_ELEMENTS


@pytest.mark.parametrize("variant", values.ORDINARY + values.BOUNDARY)
def test_values_keep_to_the_range_and_to_their_formula(variant):
    recorded = call("torch.f", tensor(40, dtype="int64", range=(3, 9)), tensor(6, 6), 5, 99)
    script = Script(recorded, variant, 0, "cpu")
    assert set(script.inputs["x0"].cells) <= set(range(3, 10))
    for each, pattern in script.patterns.items():
        listed = eval(f"[{pattern.formula()} for k in range({each.size})]")
        assert each.dtype.round(listed).tolist() == each.cells.tolist()


def test_a_damaged_measurement_raises(sound):
    section = ReplayedWorkload(w.Workload(program="user.py", torch="2", calls=[JOIN]))
    with pytest.raises(UserError, match="damaged"):
        section.compare(zlib.compress(msgspec.msgpack.encode({"calls": []})), sound, None)

"""A torch that prints, warns, hangs on import or returns garbage, and a worker that sends it."""

import io
import json
import os
import struct
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from torchconform.base.errors import UserError
from torchconform.builds import remote
from torchconform.builds.remote import Died
from torchconform.judge import observation
from torchconform.judge.observation import observe
from torchconform.judge.ruling import judge
from torchconform.reference.core.parse import parse
from torchconform.reference.core.source import step_lines
from torchconform.spec.bench import Bench
from torchconform.worker import wire

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
RUN = ["run", "--op=cat", "--profile=quick", "--scale=0.1", "-n0"]
HOLLOW = """
import sys
nn = functional = sys.modules["torch"]
sys.modules["torch.nn"] = sys.modules["torch.nn.functional"] = nn
device = str
"""
ODD = """
class Sub(torch.Tensor): pass
class Mute:
    def __repr__(self): raise ValueError
class Loud:
    def __repr__(self): return "\\udc80" * 10**7
def cyclic():
    items = []
    items += [items, items]
    return items
def hollowed(y):
    y.untyped_storage().resize_(0)
    return y
"""


@pytest.fixture(scope="module")
def case():
    return parse("x = counting(2)\ntorch.cat([x, x])")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import time; time.sleep(60)", "had not imported torch after 0.5 s"),
        ("import os; os.write(1, b'\\xff' * 10**6 + b'\\nno driver'); os._exit(0)", "no driver"),
        ("import os; os.abort()", "stopped unasked"),
        ("raise SystemExit('bad\\x1b\\nbuild')", "cannot import torch: SystemExit: bad\\x1b"),
        (HOLLOW, "torch imports, but does not work: AttributeError"),
        (HOLLOW + "set_num_threads = id", "torch does not work on cpu"),
    ],
)
def test_a_torch_that_does_not_start_is_one_line(tool, tmp_path, monkeypatch, source, message):
    (tmp_path / "torch.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    if "sleep" in source:
        monkeypatch.setattr(remote, "START_SECONDS", 0.5)
    done = tool(*RUN, "--if-available")
    [line] = done.output.splitlines()
    assert (done.status, done.results) == (2, None)
    assert message in line and len(line) < 600


def test_a_misspelt_device_is_not_taken_for_a_missing_one(sabotage, monkeypatch):
    worker = sabotage("")
    worker.ask("scripts.run", 15, source="")
    for name, missing in (("cpu.", False), ("cdua", False), ("xla", True)):
        monkeypatch.setattr(worker, "_device", name)
        with pytest.raises(UserError, match=f"device {name} is not available") as refusal:
            worker._select()
        assert isinstance(refusal.value, remote.DeviceMissing) == missing


def test_prints_and_warnings_change_nothing(tool, sabotage):
    quiet = tool(*RUN)
    worker = sabotage(
        "def chatter():\n"
        "    os.write(1, b'tcf1' + bytes(99999)), print('noise', file=sys.stderr)\n"
        "    warnings.warn('\\udc80 deprecated'), sys.stdin.read()\n"
        "chatter(), before(torch, 'cat', chatter)"
    )
    noisy = tool(*RUN)
    assert (noisy.status, noisy.results["rules"]) == (0, quiet.results["rules"])
    assert "noise" not in noisy.output
    where = "import os; assert os.path.samestat(os.fstat(1), os.stat(os.devnull))"
    worker.ask("scripts.run", 15, source=where)  # so that it cannot fill a disk


@pytest.mark.parametrize(
    ("garbage", "message"),
    [
        ("None", "not a tensor"),
        ("'text'", "not a tensor"),
        ("cyclic()", "not a tensor"),
        ("Mute()", "not a tensor"),
        ("Loud()", "not a tensor"),
        ("y.to_sparse()", "layout torch.sparse_coo"),
        ("y.as_subclass(Sub)", "y0 is a Sub"),
        ("y.to('meta')", "is on 'meta'"),
        ("y.to(torch.float8_e5m2)", "float8_e5m2"),
        ("y[:1].expand(2**60)", "shape"),
        ("hollowed(y)", "outside its storage"),
    ],
)
def test_garbage_is_a_finding_whose_assertion_tells_it(sabotage, case, garbage, message):
    worker = sabotage(f"{ODD}\ninstead_of_cat(lambda y: {garbage})")
    seen = observe(worker, case, 15)
    mismatch = judge(case, seen).mismatch
    assert message in mismatch.message
    assert len(json.dumps(seen.snapshots[0].result)) < 10_000
    lines = ["import torch", "device, x0 = torch.device('cpu'), torch.arange(2.0)"]
    source = "\n".join([*lines, *step_lines(case), f"assert {mismatch.assertion}"])
    with pytest.raises((remote.TaskFailed, Died)):
        worker.ask("scripts.run", 15, source=source)
    sabotage("").ask("scripts.run", 15, source=source)


def test_a_run_on_garbage_fails_with_a_report(tool, sabotage):
    sabotage(f"{ODD}\ninstead_of_cat(lambda y: Loud())")
    done = tool(*RUN)
    assert (done.status, done.results["verdict"]) == (1, "FAIL")


def frame(text, raw=b""):
    return struct.pack("<4sQQ", b"tcf1", len(text), len(raw)) + text + raw


@pytest.mark.parametrize(
    "sent",
    [
        b"chatter, where a frame should be",
        frame(b"[" * 10**5),
        frame(b"null"),
        frame(b'"reply"'),
        frame(b'["reply"]'),
        frame(b'{"failure": 1}'),
        frame(b'{"failure": {"type": 1}}'),
        frame(b"{}"),
        frame(b'{"reply": 1}'),
        frame(b'{"reply": {"$bytes": [1, 9]}}', b"ab"),
        frame(b'{"reply": {"$bytes": [-1, 2]}}', b"ab"),
        frame(b'{"reply": {"$bytes": "ab"}}', b"ab"),
    ],
    ids=lambda sent: repr(sent[20:60]),
)
def test_a_bad_frame_costs_one_request(sabotage, sent):
    worker = sabotage("")
    source = f"import sys; sys._getframe(2).f_locals['channel'].sendall({sent!r})"
    with pytest.raises(Died, match="the process sent"):
        worker.ask("scripts.run", 15, source=source)
    assert worker.ask("scripts.run", 15, source="") is None


@seeded
@given(data=st.data())
def test_a_damaged_frame_is_a_message_or_is_refused(damaged, data):
    message = data.draw(damaged({"reply": [{"$bytes": [0, 2]}, {"$bytes": [2, 3]}]}))
    whole = frame(json.dumps(message).encode(), b"abc")
    at, noise = data.draw(st.integers(0, len(whole))), data.draw(st.binary(max_size=1))
    with suppress(EOFError, wire.Garbled):
        received = wire.receive(io.BytesIO(whole[:at] + noise + whole[at + len(noise) :]))
        assert noise or "$bytes" not in repr(received)


def test_damaged_replies_are_a_finding_unless_nothing_that_is_judged_differs(sabotage, damaged):
    case = parse("x = counting(2, 2)\na, b = x.unbind()\ntorch.cat([b, a])")
    request = [observation._request(case)]
    replies = list(sabotage("").stream("cases.run_each", 15, cases=request))

    def ruling(replies):
        peer = SimpleNamespace(stream=lambda *_, **__: iter(replies), discard=lambda: None)
        seen = observe(peer, case, 15)
        return judge(case, seen), seen

    def essence(seen):
        shapes = [{k: (t.dtype, t.shape) for k, t in s.tensors.items()} for s in seen.snapshots]
        return shapes, [(step.result, step.changed) for step in seen.snapshots]

    sound, expected = ruling(replies)
    assert sound.outcome == "passed"
    assert ruling(replies * 2)[0].outcome == "failed"

    @settings(seeded, max_examples=400)
    @given(damaged(replies))
    def check(replies):
        found, seen = ruling(replies)
        assert found.outcome == "failed" or essence(seen) == essence(expected)

    check()
    for strides in ([2**62], [2**59], [-1], [2**70]):
        replies[1]["tensors"]["y1"]["strides"] = strides
        assert ruling(replies)[0].outcome == "failed"


@pytest.mark.parametrize(
    "fault",
    [
        "torch.cuda.is_available = lambda: warnings.warn('CUDA initialization: unknown error')",
        "torch.cuda.is_available = lambda: True\ntorch.cuda.device_count = lambda: 1\n"
        "def busy(_): raise RuntimeError('CUDA out of memory')\ntorch.cuda.set_device = busy",
    ],
)
def test_a_broken_gpu_is_not_taken_for_a_missing_one(sabotage, monkeypatch, fault):
    worker = sabotage(fault)
    worker.ask("scripts.run", 15, source="")
    monkeypatch.setattr(worker, "_device", "cuda")
    with pytest.raises(remote.TaskFailed, match="CUDA"):
        worker._select()


def test_one_stall_fails_no_build(tool, sabotage, monkeypatch, tmp_path):
    monkeypatch.setattr(Bench, "patience", 1.5)
    flag = str(tmp_path / "stalled")
    sabotage(
        f"stall = lambda: os.path.exists({flag!r}) or (os.mkdir({flag!r}), time.sleep(60))\n"
        "before(torch, 'cat', stall)"
    )
    done = tool(*RUN)
    assert (done.status, os.path.exists(flag)) == (0, True)
    assert not os.path.isabs(done.results["build"]["executable"])


def test_a_baseline_replaces_no_other_kind_of_file(tool):
    Path("mine.json").write_text('{"format": 1}')
    done = tool("baseline", "-o", "mine.json")
    assert (done.status, "is no baseline" in done.output) == (2, True)
    assert Path("mine.json").read_text() == '{"format": 1}'

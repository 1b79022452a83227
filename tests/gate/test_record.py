import argparse
import io
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from click.testing import CliRunner

from torchconform.base.errors import UserError
from torchconform.cli.main import main
from torchconform.gate import recording, workload
from torchconform.gate.scrubbing import scrubbed
from torchconform.gate.workload import Data, Instance, List, Opaque, Tensor
from torchconform.worker.recorder import pickles

SAMPLE = Path(__file__).parents[1] / "samples" / "workload-1.json"

# A line that a test looks for ends in a label.
PROGRAM = """\
import argparse, io, os, sys, threading, warnings
os.environ["OMP_NUM_THREADS"] = "1"
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset  # import

class Squares(Dataset):
    def __len__(self):
        return 4
    def __getitem__(self, index):
        return torch.ones(2).cumsum(0)  # fork

class Cubes(Squares):
    def __getitem__(self, index):
        return torch.ones(2).cumprod(0)  # spawn

if __name__ == "__main__":
    print(sys.argv, sys.path[0], __file__, input(), torch.get_num_threads())
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(3, 5), nn.Dropout(0.25))
    optimiser = torch.optim.SGD(net.parameters(), lr=0.1)
    scores = net(torch.randn(3, 2).t())  # layers
    loss = nn.functional.cross_entropy(scores, torch.tensor([1, 4]))  # loss
    scores.exp()  # aside
    loss.backward()
    optimiser.step()  # step
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1)
    with torch.no_grad():
        padding = torch.arange(5).expand(2, 5) > 2  # the fast path gives zeros there
        print(encoder.eval()(torch.randn(2, 5, 8), src_key_padding_mask=padding).tolist())
        print(net[0].weight.tolist())  # no_grad
    torch.tensor([[31337.5, 2]])  # data
    nn.functional.softmax(scores)  # a warning, which names this line
    try:
        torch.cat([])  # refused
    except Exception:
        pass
    for size in range(1, 2000):
        torch.ones(size).mul(size / 7)  # loop
    thread = threading.Thread(target=lambda: torch.ones(2).erf())  # thread
    thread.start()
    thread.join()
    list(DataLoader(Squares(), num_workers=1, multiprocessing_context="fork"))  # loader
    list(DataLoader(Cubes(), num_workers=1, multiprocessing_context="spawn"))
    stream = io.BytesIO()
    torch.save({"args": argparse.Namespace()}, stream)
    stream.seek(0)
    print(torch.load(stream, weights_only=False))  # load
    print([hasattr(torch.fft, name + "fft") for name in ("r", "no")])  # hasattr
    with torch.serialization.safe_globals([argparse.Namespace]):
        stream.seek(0)
        torch.load(stream)  # allowlisted
    print(list(torch.compile(net).state_dict()), torch.amp.GradScaler("cpu").is_enabled())
    os.system(f"{sys.executable} -c 'import program; program.Squares()[0]'")
    sys.path.append('site-packages'); import library  # library
    from torch._utils import _flatten_dense_tensors
    torch.save({"SECRET-key": 4111.5, "lr": "SECRET", "all": dict(os.environ)}, io.BytesIO())
    list(DataLoader([{"text": "SECRET", "salary": 4111.5}] * 2))
    torch.utils.data.random_split(["scans/SECRET.dcm"] * 4, [3, 1])
    torch.tensor(4111111111111111).add(4111111111111111).float().mul(4111.5)
    net(torch.ones(7))  # fails
"""


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, input="typed\n", capture_output=True, text=True)


def record(folder, *command):
    tool = "from torchconform.cli.record import command; command()"
    run = python(folder, "-c", tool, "-o", "workload.json", *command)
    return run, workload.read(folder / "workload.json")


def site(label):
    lines = enumerate(PROGRAM.splitlines(), 1)
    return next(f"program.py:{number}" for number, line in lines if line.endswith(f"# {label}"))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("record")
    (folder / "program.py").write_text(PROGRAM)
    (folder / "site-packages").mkdir()
    (folder / "site-packages" / "library.py").write_text(
        "import torch\ntorch.jit.script, hasattr(torch.jit, 'trace')"
    )
    command = ["program.py", "-o", "--help", "two words"]
    run, found = record(folder, *command)

    def calls(label, name):
        return [c for c in found.calls if site(label) in c.sites and c.name == f"torch.{name}"]

    return SimpleNamespace(folder=folder, command=command, run=run, workload=found, calls=calls)


def test_the_program_runs_unchanged(recorded):
    plain = python(recorded.folder, *recorded.command)
    assert "typed" in plain.stdout
    assert "softmax" in plain.stderr
    assert recorded.run.stdout == plain.stdout
    assert recorded.run.stderr.startswith(plain.stderr)
    assert recorded.run.returncode == plain.returncode == recorded.workload.status == 1


def test_arguments_are_as_the_program_gave_them(recorded):
    [call] = recorded.calls("loss", "nn.functional.cross_entropy")
    assert call.args == [
        Tensor("float32", [2, 5], [5, 1], requires_grad=True, leaf=False),
        Tensor("int64", [2], [1], range=(1, 4)),
    ]
    assert call.kwargs == {}


def test_no_contents_are_kept(recorded):
    [call] = recorded.calls("data", "tensor")
    assert call.args == [Data([1, 2], ["float", "int"])]
    text = (recorded.folder / "workload.json").read_text()
    assert [secret for secret in ("31337", "SECRET", "4111", "PATH") if secret in text] == []


def test_what_torch_calls_for_the_program_is_internal(recorded):
    [outer] = recorded.calls("layers", "nn.Sequential.__call__")
    [inner] = recorded.calls("layers", "nn.functional.dropout")
    assert (outer.internal, inner.internal) == (False, True)
    assert outer.args[0].args[1] == Instance("torch.nn.Dropout", [0.25], training=True)
    assert outer.args[1].strides == [1, 2]


def test_objects_are_the_calls_that_made_them(recorded):
    [step] = recorded.calls("step", "optim.SGD.step")
    assert [parameter.shape for parameter in step.args[0].args[0].items] == [[5, 3], [5]]
    assert step.args[0].kwargs == {"lr": 0.1}
    [loader] = recorded.calls("loader", "utils.data.DataLoader.__iter__")
    assert loader.args[0].args == [Opaque("__main__.Squares", length=4)]


def test_autograd_is_noted(recorded):
    assert recorded.calls("loss", "nn.functional.cross_entropy")[0].backward
    assert not recorded.calls("aside", "Tensor.exp")[0].backward
    assert recorded.calls("no_grad", "Tensor.tolist")[0].grad_mode == "no_grad"


def test_exceptions_are_noted(recorded):
    [refused] = recorded.calls("refused", "cat")
    assert (refused.args, refused.outcome) == ([List([])], "raised")
    assert recorded.calls("fails", "nn.Sequential.__call__")[0].exception == "RuntimeError"


def test_like_calls_are_merged_and_counted(recorded):
    calls = recorded.calls("loop", "Tensor.mul")
    assert len(calls) == 8
    assert sum(call.count for call in calls) == 1999


@pytest.mark.parametrize(
    ("label", "name", "count"),
    [("thread", "erf", 1), ("fork", "cumsum", 4 + 1), ("spawn", "cumprod", 4)],
)
def test_threads_workers_and_subprocesses_are_followed(recorded, label, name, count):
    assert [call.count for call in recorded.calls(label, f"Tensor.{name}")] == [count]


def test_load_notes_the_classes_in_the_file(recorded):
    assert recorded.calls("load", "load")[0].args == [workload.File(["argparse.Namespace"])]
    assert recorded.calls("allowlisted", "load")[0].args == [workload.File([])]


def test_names_are_noted(recorded):
    lookups = {(lookup.name, lookup.found, *lookup.sites) for lookup in recorded.workload.lookups}
    assert lookups >= {
        ("torch.utils.data.Dataset", True, site("import")),
        ("torch.fft.rfft", True, site("hasattr")),
        ("torch.fft.nofft", False, site("hasattr")),
    }
    by_name = {lookup.name: lookup for lookup in recorded.workload.lookups}
    assert "torch._utils._flatten_dense_tensors" in by_name
    taken = by_name["torch.jit.script"]
    assert (taken.library, taken.sites) == ("library.py:2", [site("library")])
    assert "torch.jit.trace" not in by_name
    assert by_name["torch.amp.GradScaler"].calls == [(1, [])]
    assert any("torch.fft.rfft" in sentence for sentence in recorded.workload.unseen)


def test_a_module_that_is_killed_in_a_call_leaves_that_call(tmp_path):
    (tmp_path / "dies.py").write_text(
        "import os, signal, sys, torch\n"
        "for last in (0, 1):\n"
        "    torch.ones(1).apply_(lambda x: last and os.kill(os.getpid(), int(sys.argv[1])) or x)\n"
    )
    run, found = record(tmp_path, "-m", "dies", str(signal.SIGFPE.value))
    assert run.returncode == found.status == -signal.SIGFPE
    assert [(c.outcome, c.sites) for c in found.calls if c.name == "torch.Tensor.apply_"] == [
        ("returned", ["dies.py:3"]),
        ("unfinished", ["dies.py:3"]),
    ]


def test_later_variants_are_dropped_first_when_there_is_no_room(monkeypatch):
    monkeypatch.setattr(recording, "MAX_CALL_BYTES", 40)
    first, variant, other = (workload.RecordedCall(name=f"torch.{name}") for name in "abc")
    assert recording._within_size([(0, first), (1, variant), (0, other)]) == ([first, other], 1)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 4])
def test_classes_are_listed_in_every_kind_of_file(zipped, protocol):
    stream = io.BytesIO()
    held = [argparse.Namespace(), argparse.Action, range(3)]
    torch.save(held, stream, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    stream.seek(0)
    assert pickles.classes_in(stream) == ["argparse.Action", "argparse.Namespace", "builtins.range"]
    assert stream.tell() == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "w.json"], "give a SCRIPT"),
        (["-o", "w.json", "absent.py"], "no such file"),
        (["-o", "idle.py", "idle.py"], "is no workload"),
        (["-o", "other.py", "idle.py"], "is no workload"),
        (["-o", "idle.py/w.json", "idle.py"], "cannot write"),
        (["-o", "w.json", "idle.py"], "had not imported torch"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name in ("idle.py", "other.py"):
        Path(name).write_text("pass\n")
    result = CliRunner().invoke(main, ["record", *arguments])
    assert result.exit_code == 2
    assert message in result.output


def test_the_first_format_still_opens():
    sample = workload.read(SAMPLE)
    assert {"torch.load", "torch.optim.SGD.step"} <= {call.name for call in sample.calls}
    before = workload.digest(sample)
    sample.calls.pop()
    assert workload.digest(sample) != before


def test_a_name_outside_torch_is_refused(tmp_path):
    path = tmp_path / "workload.json"
    path.write_text(SAMPLE.read_text().replace('"torch.load"', '"os.system"'))
    with pytest.raises(UserError, match="damaged"):
        workload.read(path)


@pytest.mark.parametrize(
    ("exact", "rows", "kept"),
    [((3, 700), 50_257, (1, 1023)), ((0, 50_000), 50_257, (0, 50_256)), ((-100, 2), 3, (-100, 2))],
)
def test_a_range_is_widened_and_its_indices_stay_valid(exact, rows, kept):
    indices, table = Tensor("int64", [2], [1], range=exact), Tensor("float32", [rows, 2], [2, 1])
    call = workload.RecordedCall(name="torch.embedding", args=[indices, table])
    assert scrubbed(call).args[0].range == kept

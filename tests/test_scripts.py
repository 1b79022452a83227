"""The writer of reproducers."""

import ast
import builtins
import io

import pytest
import torch

from torchconform.checks.examples.misconceptions import MISCONCEPTIONS
from torchconform.gate.program.reproducers import with_real_values
from torchconform.gate.section import change
from torchconform.reports.results import Selection
from torchconform.scripts.definitions import defined_in, of_worker, undefined
from torchconform.scripts.setup import Setup
from torchconform.scripts.writer import script
from torchconform.worker.precision import SHORTCUTS


def statements(source):
    return [ast.unparse(node) for node in ast.parse(source).body]


@pytest.mark.parametrize(
    ("body", "imports"),
    [
        ("print('os.sep, np.inf, device')  # sys.argv", []),
        ("x = dict(device=1)\nx.math.nan", []),
        ("def f(os):\n    return os.sep", []),
        ("data = [1]\nprint(data)", []),
        (
            "def f():\n    return [os.sep for _ in (inf, nan)]",
            ["import os", "from math import inf, nan"],
        ),
    ],
)
def test_only_undefined_names_are_imported(body, imports):
    assert statements(script([], body, None)) == imports + statements(body)


@pytest.mark.parametrize(
    "note", ["a\nprint(1)", "a\rprint(1)\0\ud800", "coding: utf-7 +AAo-print(1)", "bad encoding=x"]
)
def test_a_note_stays_a_comment(note):
    source = script([note, note], "pass", None)
    assert source.startswith(f"# {note[0]}")
    assert statements(source.encode()) == ["pass"]


def test_everything_comes_before_what_needs_it():
    setup = Setup("toy", ["backend", "my-backend"], True, environment={"LIMIT": "1"})
    body = setup.awaited("if True:\n    import mine\n    mine.f(device)")
    assert statements(script(["a finding"], body, setup)) == [
        "import os",
        "import sys",
        "os.environ['LIMIT'] = '1'",
        "import torch",
        "sys.path.append('.')",
        "import backend",
        "__import__('my-backend')",
        "import mine",
        "device = torch.empty(0, device='toy').device",
        "if True:\n    mine.f(device)",
        "torch.toy.synchronize()",
    ]


def test_a_reproducer_for_cuda_switches_off_what_the_worker_does(run_script):
    body = "print(torch.backends.cudnn.allow_tf32, F.relu)"
    assert "torch.cuda.set_device('cuda:1')" in script([], body, Setup("cuda:1"))
    source = script(["a finding"], body, Setup("cuda"))
    assert all(f"\ntorch.backends.{path} = False\n" in source for path in SHORTCUTS)
    ran = run_script(source)
    assert (ran.ending, ran.stdout[:5]) == ("passes", "False")
    assert "= False" not in script([], body, Setup("cuda", fixes_precision=False))


def test_helpers_come_whole_with_what_they_need_and_no_more():
    wanted = [
        "import functools",
        "BASE = 2",
        "@functools.cache\ndef power(n):\n    return BASE ** n",
    ]
    helpers = defined_in("\n".join(["import gzip", *wanted, "def unused(): gzip"]))
    assert statements(script([], "power(3)", None, helpers)) == [*wanted, "power(3)"]


def test_a_helpers_annotations_are_left_unevaluated_for_older_pythons():
    source = script(["a change"], "parameters(print)", None, of_worker("names"))
    assert statements(source)[0] == "from __future__ import annotations"


def test_no_counterexample_leaves_a_name_undefined():
    assert {name for each in MISCONCEPTIONS for name in undefined(each.script)} < {*dir(builtins)}


@pytest.mark.parametrize(("old", "ending"), [(-1.0, "passes"), (-2.0, "AssertionError")])
def test_a_programs_real_values_are_compared_with_the_old_result(run_script, old, ending):
    saved = io.BytesIO()
    torch.save(("torch.neg", (torch.ones(2),), {}, 0, None, torch.full((2,), old)), saved)
    found = change("torch.neg", "behaviour", "values", message="other values")
    source = with_real_values(found, saved.getvalue(), 0.5, Selection())
    assert run_script(source).ending == ending

"""Operations that users declare, through the commands."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parent.parent / "examples" / "own_operation"
COMMAND = [sys.executable, "-c", "from torchconform.cli.main import main; main()"]
HEADER = "import numpy as np\nfrom torchconform import declare, summed\n"

KINDS = """
@declare("kinds.product", arguments={"a": "... m k", "b": "* k n"}, ulps=1, dtypes=["float32"])
def product(a, b):
    return summed(a[..., None] * b[..., None, :, :], -2)

@declare(
    "kinds.pick",
    arguments={"x": "n 2", "index": "int64<n: k", "keep": "bool: k", "fill": [0, 7]},
    dtypes=["int8", "complex64"],
)
def pick(x, index, keep, *, fill):
    return np.where(keep[:, None], x[index], fill), ~keep

@declare("torch.ops.kinds.count", module="kinds", dtypes=["int16"], returns={"int16": "int64"})
def count(x, dim=None):
    return np.sum(x > 0, dim)

@declare("torch.nn.functional.softsign", ulps=2)
def soft(x):
    return np.ma.masked_where(np.isinf(x), x / (1 + abs(x)))

@declare("kinds.halve_", dtypes=["float64"], gradient=True)
def halve_(x):
    return x / 2

@declare("kinds.careless", rejects={"matrix": lambda x: x.ndim == 2}, dtypes=["int32"])
def careless(x):
    return x
"""
KINDS_LIBRARY = """
import torch

def product(a, b):
    return (a[..., None] * b[..., None, :, :]).sum(-2)

def pick(x, index, keep, *, fill):
    return torch.where(keep[:, None], x[index], fill), ~keep

def halve_(x):
    return x.div_(2)

def careless(x):
    return x.clone()

library = torch.library.Library("kinds", "DEF")
library.define("count(Tensor x, int? dim=None) -> Tensor")
library.impl("count", lambda x, dim=None: (x > 0).sum(dim), "CompositeExplicitAutograd")
"""

#: A declaring module's text after its two imports, and what must be said of it.
MISTAKES = [
    ("1 / 0", ":3: ZeroDivisionError: division by zero"),
    ("raise SystemExit(0)", ":3: SystemExit"),
    ("import absent_module", ":3: ModuleNotFoundError"),
    ("def f(:", ":3: SyntaxError"),
    ("", "it declares nothing"),
    ("@declare('a.b')\ndef clone(x): return x", ":3: the name clone is taken"),
    ("@declare('torch.clone')\ndef f(x): return x", ":3: torch.clone has a model"),
    ("@declare\ndef f(x): return x", ":3: ValueError: declare needs a name"),
    ("@declare('torch.ops.a.b')\ndef f(x): return x", "needs module="),
    ("@declare('a.b', dtypes=['float'])\ndef f(x): return x", ":3: ValueError: dtypes has 'float'"),
    ("@declare('a.b', ulps=-1)\ndef f(x): return x", "ulps=-1"),
    ("@declare('a.b', arguments={'y': 'n'})\ndef f(x): return x", "arguments has 'y'"),
    ("@declare('a.b', arguments={'x': '[n]'})\ndef f(x): return x", "x='[n]'"),
    ("@declare('a.b', rejects={'r': lambda y: 1})\ndef f(x): return x", "rejects['r'] takes y"),
    ("@declare('a.b')\ndef f(n: int): return n", "must take a tensor"),
    ("@declare('a.c')\ndef g(x):\n return x.nope", ":5: the model of g, given x=float32["),
    ("@declare('a.d')\ndef h(x): pass", ":3: the model of h returned NoneType"),
    ("@declare('a.e', unspecified=lambda: True)\ndef i(x): return x", "rejected or unspecified"),
    ("@declare('a.f')\ndef mnist(x): return x", ":3: the name mnist is taken"),
]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "project")


def call(folder, *command, **environment):
    environment = os.environ | environment
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def torchconform(folder, *arguments, **environment):
    options = ("--profile", "quick", "-n0", "--out", "out")
    done = call(folder, *COMMAND, *arguments, *options, **environment)
    assert "Traceback" not in done.stderr
    written = folder / "out" / "results.json"
    return done, json.loads(written.read_text()) if written.exists() else None


def test_the_example_and_every_kind_of_declaration_in_one_run(folder, run_script):
    (folder / "declared.py").write_text(HEADER + KINDS)
    (folder / "kinds.py").write_text(KINDS_LIBRARY)
    declare = ("--declare", "my_ops.py", "--declare", "declared.py")
    done, results = torchconform(folder, "run", *declare, MY_LIBRARY_FAST="1")
    assert done.returncode == 1, done.stdout + done.stderr
    statuses = {rule["id"]: rule["status"] for rule in results["rules"]}
    assert len({rule["op"] for rule in results["rules"]}) == 2 + KINDS.count("@declare")
    assert {"mean_square.rejects-empty", "mean_square.gradient", "halve_.in-place"} <= set(statuses)
    others = {rule for rule, status in statuses.items() if status != "passed"}
    assert others - {"softsign.gradient"} == {"softsign.values", "careless.rejects-matrix"}

    script = next(each["script"] for each in results["findings"] if each["op"] == "careless")
    assert script.index("import kinds") < script.index("try:")

    finding = next(each for each in results["findings"] if each["rule"] == "softsign.values")
    assert "as_strided((2, 2" in finding["call"]
    source = (folder / "out" / finding["repro"]).read_text()
    assert run_script(source, folder=folder).ending == "passes"
    ran = run_script(source, folder=folder, MY_LIBRARY_FAST="1")
    assert (ran.ending, ran.line) == ("AssertionError", source.splitlines()[-1])


def test_the_example_passes_a_gate(folder):
    builds = ("--old", sys.executable, "--new", sys.executable)
    done, results = torchconform(folder, "gate", *builds, "--declare", "my_ops", "--scale", "0.2")
    assert done.returncode == 0, done.stdout + done.stderr
    assert {(rule["op"], rule["status"]) for rule in results["rules"]} == {
        ("softsign", "passed"),
        ("mean_square", "passed"),
    }


def test_explain_and_each_mistake_in_one_line(folder):
    for k, (text, _) in enumerate(MISTAKES):
        (folder / f"m{k}.py").write_text(HEADER + text)
    (folder / "lost.py").write_text(HEADER + "@declare('lost_library.f')\ndef lost(x): return x")
    program = f"""if True:
        import json
        from click.testing import CliRunner
        from torchconform.cli.main import main
        commands = [["explain", "--declare", "my_ops.py", "softsign"]]
        commands += [["run", "--declare", "lost.py"]]
        commands += [["run", "--declare", f"m{{k}}.py"] for k in range({len(MISTAKES)})]
        results = [CliRunner().invoke(main, command) for command in commands]
        print(json.dumps([(result.exit_code, result.output) for result in results]))
    """
    printed = call(folder, sys.executable, "-c", program).stdout
    (_, explained), (status, said), *outcomes = json.loads(printed)
    assert status == 2
    assert "No module named 'lost_library'" in said
    assert "softsign.gradient" in explained
    assert "my_ops.py:12" in explained
    for k, ((status, said), (_, wanted)) in enumerate(zip(outcomes, MISTAKES, strict=True)):
        assert (status, said.count("\n")) == (2, 1), said
        assert f"m{k}.py" in said
        assert wanted in said

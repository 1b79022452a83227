"""Reproducers for changes that no single call shows on made-up values."""

import base64
import os
import sys

from torchconform.builds.interpreters import spelled
from torchconform.gate.program.plain import ON_OLD_FILES
from torchconform.gate.program.program import WITHHELD, Program
from torchconform.reports.results import Change, Selection
from torchconform.scripts.setup import Setup
from torchconform.scripts.writer import about_change, script

_COMMAND = """\
# Start it in the program's working folder. Arguments replace the program's own.
COMMAND = {command!r}
command = [*COMMAND[:{lead}], *(sys.argv[1:] or COMMAND[{lead}:])]
"""
_ASK = f"""\
if any(word.endswith({WITHHELD!r}) for word in command):
    print("Some of the program's arguments were not stored. Pass them all:", *command)
    sys.exit(2)
"""
_RUN = """\
{command}
with tempfile.TemporaryDirectory() as scratch:
    SHARED = {shared!r}
    copy = shutil.copytree(
        ".",
        os.path.join(scratch, "copy"),
        ignore=lambda folder, names: [
            name
            for name in names
            if os.path.normpath(os.path.join(folder, name)) in SHARED
            or os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))
        ],
        ignore_dangling_symlinks=True,
    )
    for name in SHARED:
        os.symlink(os.path.abspath(name), os.path.join(copy, name))
    done = subprocess.run([sys.executable, *command], cwd=copy, capture_output=True, text=True)
print(said := done.stdout + done.stderr)
assert {test}
"""
_GATE = """\
# Only the program itself shows this change, so this gates it from the old build to this Python.
{command}
tool, old = map(os.path.expanduser, {pythons!r})
with tempfile.TemporaryDirectory() as out:
    options = ["--old", old, "--new", sys.executable, "--out", out, *{options!r}]
    subprocess.run([tool, "-m", "torchconform", "gate", *options, "--", *command])
    with open(os.path.join(out, "results.json")) as results:
        assert {id!r} not in [change["id"] for change in json.load(results)["changes"]]
"""
_VALUES = """\
# This holds real values of the program.
SAVED = {saved!r}

saved = torch.load(io.BytesIO(base64.b64decode(SAVED)), weights_only=False)
name, args, kwargs, position, upstream, old = saved


def tensors(value):
    if isinstance(value, (tuple, list, dict)):
        items = value.values() if isinstance(value, dict) else value
        return [tensor for item in items for tensor in tensors(item)]
    return [value] if torch.is_tensor(value) else []


results = tensors(pkgutil.resolve_name(name)(*args, **kwargs))
if upstream is None:
    found = results[position]
else:
    source = tensors((args, kwargs))[position]
    [found] = torch.autograd.grad([results[k] for k in upstream], source, list(upstream.values()))
print(found)
largest = old.double().abs().nan_to_num(0, 0, 0).max().item()
torch.testing.assert_close(found.cpu(), old, rtol=0, atol={size!r} * largest / 2, equal_nan=True)
"""


def with_real_values(change: Change, saved: bytes, size: float, selection: Selection) -> str:
    body = _VALUES.format(saved=base64.b64encode(saved).decode(), size=size)
    return _script(change, body, Setup(selection.device, selection.preload, fixes_precision=False))


def of_program(change: Change, program: Program, old: str, options: list[str]) -> str:
    """`options` are those of the gate that found it."""
    words = program.public_command
    command = _COMMAND.format(command=words, lead=1 + (words[0] == "-m"))
    command += _ASK * any(word.endswith(WITHHELD) for word in words)
    is_plain = change.op == "program" and not change.message.startswith(ON_OLD_FILES)
    if is_plain and (change.kind == "warning" or change.old == "works"):
        start = change.new.partition(": ")[2].partition("\n")[0][:60]
        test = f"{start!r} not in said" if change.kind == "warning" else "done.returncode == 0"
        shared = [os.path.relpath(program.folder / path, program.folder) for path in program.share]
        return _script(change, _RUN.format(command=command, shared=shared, test=test))
    pythons = [spelled(path) for path in (sys.executable, old)]
    body = _GATE.format(command=command, pythons=pythons, options=options, id=change.id)
    return _script(change, body)


def _script(change: Change, body: str, setup: Setup | None = None) -> str:
    about = about_change(change.message, change.old or "as before", change.new or "as said above")
    return script(about, body, setup)

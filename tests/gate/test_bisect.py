import contextlib
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from torchconform.base.files import encode_json
from torchconform.cli.main import main
from torchconform.gate.bisecting import first_differing
from torchconform.gate.section import change
from torchconform.reports.results import Results, Selection


def search(history, free=()):
    tried = []

    def differs(place):
        tried.append(place)
        return history[place] != history[0]

    return first_differing(len(history), differs, free), tried


@pytest.mark.parametrize("first", range(1, 16))
def test_fifteen_releases_take_four_installs(first):
    found, tried = search("a" * first + "b" * (16 - first))
    assert (found, len(tried)) == (first, 4)


def test_builds_at_hand_spare_installs():
    assert search("aaaaabbb", free={4, 5}) == (5, [4, 5])


def test_none_differs_only_when_all_were_tried():
    found, tried = search("aaaaaa")
    assert (found, sorted(tried)) == (None, [1, 2, 3, 4, 5])
    assert search("abaaaaa")[0] == 1


@pytest.fixture
def bisect(tmp_path, monkeypatch):
    """Over three builds, which a script tells apart by `build`."""
    for name in "abc":
        (tmp_path / name).write_text(f'#!/bin/sh\nBUILD={name} exec "{sys.executable}" "$@"')
        (tmp_path / name).chmod(0o755)
    worker = contextlib.nullcontext(SimpleNamespace(build=SimpleNamespace(torch="2.9.0")))
    monkeypatch.setattr("torchconform.gate.bisecting.Worker", lambda *_, **__: worker)
    monkeypatch.chdir(tmp_path)

    def run(source, *options, what="probe.py"):
        (tmp_path / "probe.py").write_text(f"import os\nbuild = os.environ['BUILD']\n{source}")
        return CliRunner().invoke(main, ["bisect", what, "./a", "./b", "./c", *options])

    return run


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("print(build == 'c')", "is ./c.\n  before: exits with status 0, printing False"),
        ("if build == 'b': os.kill(os.getpid(), 9)", "after: crashes"),
        ("raise (KeyError if build == 'a' else ValueError)", "after: exits with status 1 (Value"),
        ("print(object()); raise ValueError(build)", "None differs"),
        ("print(os.getpid()); assert build != 'c'", "from ./a is ./c"),
    ],
)
def test_what_counts_as_behaviour(bisect, source, expected):
    result = bisect(source)
    assert result.exit_code == 0 and expected in result.output


def test_a_hang_counts(bisect):
    source = "import time; time.sleep(60 * (build == 'b'))"
    assert "after: hangs" in bisect(source, "--timeout", "2").output


def test_a_change_is_looked_up_in_the_results(bisect, tmp_path):
    found = change("cat", "behaviour", "cause")
    results = Results(verdict="REVIEW", tool="0", selection=Selection(), changes=[found])
    (tmp_path / "results.json").write_bytes(encode_json(results))
    (tmp_path / "repro").mkdir()
    (tmp_path / found.repro).symlink_to(tmp_path / "probe.py")
    assert "is ./b." in bisect("print(build)", "--results", ".", what=found.id).output
    unknown = bisect("", "--results", ".", what="cat-other")
    assert unknown.exit_code == 2 and "neither a file nor a change" in unknown.output


def test_a_program_gets_its_arguments_and_a_fresh_copy_of_the_folder(bisect, tmp_path):
    (tmp_path / "train.py").write_text(
        "import os, sys\nopen('model.pt', 'x')\nprint(sys.argv[1:], os.environ['BUILD'] == 'c')"
    )
    result = CliRunner().invoke(main, ["bisect", "./a", "./b", "./c", "--", "train.py", "--every"])
    assert "is ./c.\n  before: exits with status 0, printing ['--every'] False" in result.output
    assert not (tmp_path / "model.pt").exists()

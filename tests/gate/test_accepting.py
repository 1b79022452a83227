"""An acceptance covers what was reviewed, and nothing wider or worse."""

from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from torchconform.cli.main import main
from torchconform.gate import accepted, verdict
from torchconform.gate.section import Comparison, change
from torchconform.reports import folder
from torchconform.reports.results import Selection, WorkloadUse

SAMPLES = Path(__file__).parents[1] / "samples"
UPGRADE = "2.13.0 to 2.16.0"
REVIEWED = replace(
    change("clamp", "behaviour", 0, message="the gradient differs", sites=["train.py:7"]),
    id="clamp-behaviour-0a1b2c3d",
    symptom="values",
    size=0.001,
    share=0.25,
    dtypes=["float32"],
)


def judged(sample, upgrade=UPGRADE, **fields):
    found = replace(REVIEWED, **fields)
    accepted.apply(accepted.read(SAMPLES / sample).values(), found, upgrade)
    return found


@pytest.mark.parametrize(
    "fields", [{}, {"sites": ["train.py:90"]}, {"size": 1e-5}, {"dtypes": []}, {"message": "x"}]
)
def test_the_same_or_less_is_covered_on_any_line(fields):
    found = judged("accepted-2.toml", **fields)
    assert (found.accepted, found.reason) == (True, "We never clamp at a bound.")


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ({"dtypes": ["float32", "int64"]}, "also shows in int64"),
        ({"sites": ["train.py:7", "serve.py:1"]}, "also reaches serve.py"),
        ({"size": 0.1}, "size grew from 0.001 to 0.1"),
        ({"share": 1.0}, "share grew"),
        ({"symptom": "not finite"}, "accepted with values"),
        ({"upgrade": "2.16.0 to 2.17.0"}, f"accepted for {UPGRADE}"),
    ],
)
def test_anything_wider_or_worse_is_open_again(fields, note):
    found = judged("accepted-2.toml", **fields)
    assert (found.accepted, note in found.grew) == (False, True)


def test_an_entry_of_format_1_covers_the_change_that_it_describes():
    assert judged("accepted-1.toml").reason == "We never clamp at a bound."
    assert not judged("accepted-1.toml", message="the gradient is NaN").accepted


def test_a_change_that_grew_can_be_accepted_again(tmp_path):
    path, grown = tmp_path / "accepted.toml", replace(REVIEWED, message="worse", size=0.5)
    path.write_text((SAMPLES / "accepted-1.toml").read_text())
    accepted.add(path, [grown], UPGRADE, "Still fine.")
    assert [each.reason[:5] for each in accepted.read(path).values()] == ["We ne", "Still"]
    assert judged(path, message="worse", size=0.5).reason == "Still fine."
    assert path.read_text().startswith("format = 2\n")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--reason", 'a "b"\nc'], 0, "Accepted 1 change"),
        (["--reason", " "], 2, "--reason is empty"),
        (["no-such-id", "--reason", "x"], 2, "unknown change 'no-such-id'"),
    ],
)
def test_accept_works_from_stored_results(tmp_path, monkeypatch, words, status, said):
    monkeypatch.chdir(tmp_path)
    stored = SAMPLES / "results-1-gate.json"
    first = folder.read(stored).changes[0]
    done = CliRunner().invoke(main, ["accept", first.id, *words, "--results", str(stored)])
    assert (done.exit_code, said in done.output) == (status, True)
    reasons = [each.reason for each in accepted.read(Path(accepted.DEFAULT_PATH)).values()]
    assert reasons == ['a "b" c'] * (status == 0)


@pytest.mark.parametrize(
    ("section", "is_partial", "expected"),
    [("workload", False, "BLOCK"), ("cat", True, "BLOCK"), ("cat", False, "REVIEW")],
)
def test_a_regression_without_a_site_blocks_unless_it_cannot_reach(section, is_partial, expected):
    build = folder.read(SAMPLES / "results-1-gate.json").build
    comparisons = {
        "workload": Comparison(workload=WorkloadUse(program="a.py", is_partial=is_partial)),
        "cat": Comparison(),
    }
    comparisons[section].changes.append(change("cat", "regression", 0))
    evidence = verdict.Evidence(old=build, new=build, workload="0", comparisons=comparisons)
    assert verdict.conclude(Selection(), evidence).verdict == expected

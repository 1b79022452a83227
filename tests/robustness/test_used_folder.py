"""An `--out` folder that holds something already."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from torchconform.base.errors import UserError
from torchconform.reports import folder

SAMPLES = Path(__file__).parent.parent / "samples"
LAST = "results.last-complete.json"
OUTPUTS = ["junit.xml", "report.html", "results.json", "summary.md"]


@pytest.fixture
def failed():
    results = folder.read(SAMPLES / "results-1.json")
    finding = replace(results.findings[0], repro="repro/cat-values-0a1b2c.py")
    return replace(results, findings=[finding], incomplete=[])


def listing(place):
    return sorted(str(path.relative_to(place)) for path in place.rglob("*") if path.is_file())


def test_the_last_complete_results_stay_until_a_run_is_complete_again(failed, tmp_path):
    folder.write(failed, tmp_path)
    for reason in ("first", "second"):
        cut = replace(failed, verdict="INCOMPLETE", findings=[], incomplete=[reason])
        assert folder.write(cut, tmp_path) == [tmp_path / LAST]
        assert listing(tmp_path) == sorted([*OUTPUTS, LAST])
    assert folder.read(tmp_path / LAST) == failed
    assert folder.write(replace(failed, findings=[]), tmp_path) == []
    assert listing(tmp_path) == OUTPUTS


@pytest.mark.parametrize("name", [*OUTPUTS, LAST])
@pytest.mark.parametrize("used", [False, True])
def test_a_users_file_with_one_of_our_names_is_not_lost(failed, tmp_path, name, used):
    if used:
        folder.write(failed, tmp_path)
    (tmp_path / name).write_text("mine")
    for incomplete in ([], ["cut short"], []):
        folder.write(replace(failed, incomplete=incomplete), tmp_path)
    assert (tmp_path / f"{name}.kept-1").read_text() == "mine"


@pytest.mark.parametrize(
    "mishap",
    [
        lambda out: (out / "repro/cat-values-0a1b2c.py").write_text("edited"),
        lambda out: (out / "results.json").unlink(),
        lambda out: (out / "results.json").write_text("{"),
    ],
)
def test_no_stale_reproducer_passes_for_a_fresh_one(failed, tmp_path, mishap):
    folder.write(failed, tmp_path)
    (tmp_path / "repro/mine.py").touch()
    mishap(tmp_path)
    assert tmp_path / "repro/cat-values-0a1b2c.py.kept-1" in folder.write(
        replace(failed, findings=[]), tmp_path
    )
    assert listing(tmp_path / "repro") == ["cat-values-0a1b2c.py.kept-1", "mine.py"]


def test_on_a_full_disk_nothing_is_set_aside(failed, tmp_path, fill_disk):
    (tmp_path / "summary.md").write_text("mine")
    fill_disk(tmp_path)
    with pytest.raises(UserError, match="No space left"):
        folder.write(failed, tmp_path)
    assert listing(tmp_path) == ["summary.md"]


def test_what_was_set_aside_is_said(tool):
    Path("summary.md").write_text("mine")
    assert "summary.md.kept-1" in tool("report", SAMPLES / "results-1.json", "--out=.").output
    assert "kept" not in tool("report", SAMPLES / "results-1-gate.json", "--out=.").output

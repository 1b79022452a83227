import errno
import os

import pytest
from msgspec.structs import replace

from torchconform.base.errors import UserError
from torchconform.reports import folder

OUTPUTS = {"results.json", "report.html", "junit.xml", "summary.md"}


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in files}


def with_findings(results, *changes):
    return replace(results, findings=[replace(results.findings[0], **one) for one in changes])


def test_the_folder_holds_results_views_and_reproducers(results, tmp_path):
    out = tmp_path / "new" / "out"
    folder.write(results, out)
    files = contents(out)
    assert files.keys() == OUTPUTS | {"repro/cat-values.py", "repro/clamp-nan.py"}
    assert files["repro/cat-values.py"] == results.findings[0].script
    assert folder.read(out) == results


def test_a_later_run_replaces_and_removes_our_reproducers(results, tmp_path):
    folder.write(results, tmp_path)
    folder.write(with_findings(results, {"script": "later"}), tmp_path)
    assert contents(tmp_path / "repro") == {"cat-values.py": "later"}


def test_the_users_files_outlive_a_later_run(results, tmp_path):
    folder.write(results, tmp_path)
    mine = {
        "notes.txt": "notes",
        "repro/copy.py": results.findings[0].script,
        "repro/clamp-nan.py": "edited",
    }
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    mine["repro/clamp-nan.py.kept-1"] = mine.pop("repro/clamp-nan.py")
    folder.write(with_findings(results), tmp_path)
    assert {k: v for k, v in contents(tmp_path).items() if k not in OUTPUTS} == mine


def test_a_users_file_in_a_reproducers_place_is_set_aside(results, tmp_path):
    ours = with_findings(results, {"script": "ours"})
    folder.write(ours, tmp_path)
    for edit in ("first", "second"):
        (tmp_path / "repro/cat-values.py").write_text(edit)
        folder.write(ours, tmp_path)
    assert contents(tmp_path / "repro") == {
        "cat-values.py": "ours",
        "cat-values.py.kept-1": "first",
        "cat-values.py.kept-2": "second",
    }


def test_damaged_earlier_results_are_set_aside(results, tmp_path):
    folder.write(results, tmp_path)
    before = contents(tmp_path)
    (tmp_path / "results.json").write_text("{")
    folder.write(results, tmp_path)
    assert contents(tmp_path) == before | {"results.json.kept-1": "{"}


@pytest.mark.parametrize("repro", ["../x.py", "repro/../../x.py", "report.html", "repro/\0.py"])
def test_a_reproducer_stays_in_its_folder(results, tmp_path, repro):
    with pytest.raises(UserError, match="must be repro/NAME"):
        folder.write(with_findings(results, {"repro": repro}), tmp_path / "out")
    assert contents(tmp_path) == {}


def test_nothing_is_written_through_a_link(results, tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    for place in (out, elsewhere):
        place.mkdir()
    (elsewhere / "mine").write_text("mine")
    for name in ("report.html", "comparison.html"):
        (out / name).symlink_to(elsewhere / "mine")
    (out / "repro").symlink_to(elsewhere)
    with pytest.raises(UserError, match="is a link"):
        folder.write(results, out)
    (out / "repro").unlink()
    folder.write(results, out)
    folder.write_comparison([results, results], out)
    assert contents(elsewhere) == {"mine": "mine"}


def test_one_reproducer_cannot_overwrite_another(results, tmp_path):
    with pytest.raises(UserError, match="two different reproducers"):
        folder.write(with_findings(results, {"script": "a"}, {"script": "b"}), tmp_path)


@pytest.mark.parametrize("files_that_fit", range(5))
@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "No space"), UserError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_earlier_run_whole(
    results, tmp_path, monkeypatch, files_that_fit, fault, raised
):
    folder.write(results, tmp_path)
    before = contents(tmp_path)
    room = iter(range(files_that_fit))

    def fsync(_):
        if next(room, None) is None:
            raise fault

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(raised):
        folder.write(with_findings(results, {"script": "later"}), tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("file", "out"),
    [("out", "out"), ("out", "out/below"), ("out/repro", "out"), ("out/junit.xml/file", "out")],
)
def test_an_unusable_folder_is_refused_early(tmp_path, file, out):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("mine")
    with pytest.raises(UserError, match="cannot write"):
        folder.check_writable(tmp_path / out)
    assert contents(tmp_path) == {file: "mine"}

"""`[tool.torchconform]`, and the known divergences that users list in it."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from torchconform.cli.main import main
from torchconform.custom import divergences
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search.cases import cases_for
from torchconform.strategies.core.features import features
from torchconform.suite import configuration
from torchconform.suite.options import OPTIONS

SAMPLE = (Path(__file__).with_name("samples") / "settings-1.toml").read_text()


@pytest.fixture
def project(tmp_path, monkeypatch):
    def write(text):
        (tmp_path / "pyproject.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path

    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    return write


def test_flags_win_and_a_known_divergence_excuses_only_what_it_describes(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("faults")))
    monkeypatch.setenv("BROKEN", "order")
    root = project(SAMPLE)
    done = CliRunner().invoke(main, ["run", "--scale=5", "--op=cat", "--preload=broken"])
    assert done.exit_code == 1, done.output
    results = json.loads((root / "checks/torch/results.json").read_text())
    asked = results["selection"]
    assert (asked["profile"], asked["seed"], asked["scale"]) == ("quick", 7, 5)
    assert asked["ops"] == ["cat"]
    wrong = [each for each in results["findings"] if each["rule"] == "cat.values"]
    [own] = [each for each in wrong if each["divergence"] == "cat-reverses-three"]
    assert own["known"] and own["note"].startswith("Our build")
    new = [each["call"] for each in wrong if not each["known"]]
    assert new and not any("float32" in call or ".float16" in call for call in new)


def test_a_bom_crlf_and_letter_case_change_nothing(project):
    project(SAMPLE)
    plain = configuration.defaults(OPTIONS)
    assert plain["known"][0].dtype == ["float32", "float16"]
    shouted = SAMPLE.replace('"float32"', '"torch.Float32"').replace("fail-on", "Fail_On")
    shouted = shouted.replace('"cpu"\nreleases', '"CPU"\nreleases')
    project(b"\xef\xbb\xbf" + shouted.replace("\n", "\r\n").encode())
    assert configuration.defaults(OPTIONS) == plain


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed = 7", "sead = 7", "unknown key 'sead'; did you mean seed"),
        ("seed = 7", "seed = 7\nSeed = 8", "twice"),
        ("seed = 7", 'seed = "x"', "must be a whole number"),
        ("seed = 7", "torch = 2.10", "must be text in quotes"),
        ("seed = 7", "seed = ", "line 8"),
        ('"quick"', '"quik"', "'quik' is not one of"),
        ('"stack"', '"stakc"', "did you mean stack"),
        ("scale = 0.5", "scale = -1", "scale: -1 is not a number between"),
        ("format = 1", "format = 2", "format 2"),
        ('"cat.values"', '"cat.value"', "did you mean cat.values"),
        ('"float16"', '"flaot16"', "did you mean float16"),
        ('"wrong-value"', '"wrong-values"', "did you mean wrong-value"),
        ("reason =", "reasons =", "did you mean reason"),
        ('kind = "wrong-value"', "", "missing required field `kind`"),
        ('">=2.1"', '"2.1 and later"', "releases is"),
        ("[[tool.torchconform.known]]", "[tool.torchconform.known]", "a table of its own"),
        ("seed = 7", "seed = " + "[" * 5000, "pyproject.toml"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_gets_one_line_that_names_it(project, old, new, message):
    project(SAMPLE.replace(old, new))
    done = CliRunner().invoke(main, ["run"])
    [line] = done.stderr.splitlines()
    assert (done.exit_code, message in line) == (2, True), line


def test_a_broken_file_of_another_tool_is_left_alone(project):
    project("[tool.other\n")
    assert configuration.defaults(OPTIONS) == {}


def test_each_feature_of_a_case_can_be_named():
    cases = (
        each.case
        for op in ("add", "cat")
        for each in cases_for(built_in().operations[op], Selection())
    )
    met = {feature for case in cases for feature in features(case)}
    assert {each for each in met if not each.startswith("dtype:")} <= set(divergences.FEATURES)

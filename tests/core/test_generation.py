"""Guards the two private switches of Hypothesis that `batches.py` sets."""

import importlib

from torchconform.reference.core.source import step_lines
from torchconform.registry import built_in
from torchconform.search.generation import explore


def fingerprint(case):
    return (*step_lines(case), *((x.shape, x.strides, x.dtype.name, x.data) for x in case.inputs))


def drawn():
    variants = []
    explore(built_in().operations["cat"].generator.examples(), 0, 20, variants.extend)
    return variants


def test_an_import_does_not_change_the_cases(tmp_path, monkeypatch):
    before = [fingerprint(case) for case, _ in drawn()]
    (tmp_path / "many_constants.py").write_text(f"NUMBERS = {list(range(101, 250))}")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("many_constants")
    assert [fingerprint(case) for case, _ in drawn()] == before


def test_few_cases_are_repeats():
    cases = [fingerprint(case) for case, _ in drawn()]
    assert len(set(cases)) > 0.85 * len(cases)


def test_the_decisions_behind_a_case_give_it_again():
    for case, decisions in drawn():
        again, _ = built_in().operations["cat"].generator.replay(decisions)
        assert fingerprint(again) == fingerprint(case)

import pytest
from msgspec.structs import replace

from torchconform.base.errors import UserError
from torchconform.reports import folder, html, markdown
from torchconform.reports.program import summarise
from torchconform.reports.results import Gate, KnownBug, WorkloadUse
from torchconform.reports.upgrade import KINDS, against

NONE_SHOWED = "no recorded call that was replayed showed a change"
SAME_NUMBERS = "drew the same numbers"


@pytest.fixture
def unchanged(gate):
    same = Gate(old=gate.build, cases=100, streams=48, workload=gate.gate.workload)
    return replace(gate, verdict="PASS", changes=[], gate=same)


def many(gate, padding=""):
    """150 changes of every kind, a quarter of them in the user's code."""
    first = gate.changes[0]
    texts = {name: getattr(first, name) + padding for name in ("message", "old", "new", "reason")}
    changes = [
        replace(first, id=f"c{k}", kind=KINDS[k % 6], accepted=k % 5 == 0, **texts)
        for k in range(150)
    ]
    for k, change in enumerate(changes):
        change.sites = [f"train.py:{k}"] if k % 4 == 0 else []
    return replace(gate, changes=changes)


def test_a_blocked_upgrade_shows_its_changes_and_its_gaps(gate, view):
    wanted = ["BLOCK", "1 regression in your code; 4 changes to review (2 in your code)"]
    wanted += ["2.5.1+cpu", "2.13.0+cpu", "1.26.4", "MKL", "AVX2", "What breaks", "silently"]
    wanted += ["41 modelled, 23 only compared, 1 not replayable", "it takes a function"]
    wanted += ["sum 4 ulp (noise 2 ulp)", "1 fix", "Accepted", "topk", "do not reproduce"]
    wanted += gate.gate.stale_acceptances + gate.gate.workload.unseen + gate.not_tested
    for change in gate.changes[:3]:
        wanted += [*change.sites, change.message, change.old, change.new]
    shown = view(gate)
    assert [text for text in wanted if text not in shown] == []


def test_one_cause_in_several_operations_takes_one_line(gate, screen):
    first = replace(gate.changes[0], sites=[], message="raises TypeError")
    gate.changes = [replace(first, id=op, op=op) for op in ("max", "min", "sort")]
    assert "max, min, sort: raises TypeError" in screen(gate)
    assert markdown.render(gate).count("raises TypeError") == 1


def test_the_users_lines_come_first(gate, view):
    gate.changes.reverse()
    shown = view(gate)
    assert shown.index("train.py:87") < shown.index("torch.solve")


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("x0: [1.5, nan, -2e-05]", "x0: [1.5, 0.0, 2e-05]", ["0.0", "2e-05"]),
        ("1.0", "1.0, with a warning", []),
        ("float32", "float64", []),
    ],
)
def test_the_numbers_that_changed_are_marked(old, new, marked):
    pieces = against(new, old)
    assert "".join(piece for piece, _ in pieces) == new
    assert [piece for piece, differs in pieces if differs] == marked


def test_only_what_differs_between_the_builds_is_marked(gate, screen):
    gate.gate.old.settings = {}
    differing = [fact.name for fact in summarise(gate).builds if fact.differs]
    assert differing == ["torch", "NumPy", "float32_matmul_precision"]
    assert screen(gate).count(" *") == markdown.render(gate).count("≠") == 3
    assert html.render(gate).count("<mark ") == 3


def test_seeded_runs_are_vouched_for_only_if_streams_were_compared(unchanged, view):
    assert SAME_NUMBERS in view(unchanged)
    unchanged.gate.streams = 0
    assert SAME_NUMBERS not in view(unchanged)


def test_seeded_runs_are_not_called_equal_where_rounding_differs(gate, unchanged, view):
    assert "apart from rounding" not in view(unchanged)
    unchanged.gate.rounding = gate.gate.rounding
    assert "apart from rounding" in view(unchanged)


def test_an_accepted_change_still_counts_against_seeds_and_the_workload(gate, view):
    gate.changes = [replace(gate.changes[1], accepted=True)]
    shown = view(gate)
    assert "do not reproduce" in shown
    assert NONE_SHOWED not in shown


@pytest.mark.parametrize("workload", [None, WorkloadUse(program="train.py")])
def test_nothing_is_claimed_of_a_program_that_was_not_replayed(unchanged, view, workload):
    assert NONE_SHOWED in view(unchanged)
    unchanged.gate.workload = workload
    assert NONE_SHOWED not in view(unchanged)


@pytest.mark.parametrize(("cases", "words"), [(0, "Nothing was compared"), (9, "not compared")])
def test_an_incomplete_gate_does_not_read_as_unchanged(unchanged, view, cases, words):
    broken = replace(unchanged, verdict="INCOMPLETE", incomplete=["the device was lost"])
    broken.gate = Gate(old=unchanged.build, cases=cases)
    shown = view(broken)
    assert words in shown
    assert "the device was lost" in shown
    assert "No change" not in shown


def test_short_views_stay_short_and_the_page_has_everything(gate, screen, page):
    assert len(screen(many(gate)).splitlines()) <= 45
    assert "and 24 more, at train.py:" in screen(many(gate))
    assert len(markdown.render(many(gate, padding="*" * 10_000))) < 65_536
    report = page(many(gate))
    anchors = [anchor for anchor in report.ids if anchor.startswith("change-")]
    assert sorted(anchors) == sorted(f"change-c{k}" for k in range(150))
    assert {link[1:] for link in report.links if link[0] == "#"} <= set(report.ids)


def test_junit_has_a_case_for_each_change_that_demands_something(gate, outcomes):
    expected = dict(zip((change.id for change in gate.changes), ["failure"] * 5 + ["skipped"]))
    assert outcomes(gate) == expected | {"cat.values": "skipped", "cat.shape": "pass"}


@pytest.mark.parametrize("verdict", ["PASS", "INCOMPLETE", "BLOCK", "REVIEW"])
def test_junit_is_green_only_for_a_gate_that_passes(unchanged, outcomes, verdict):
    found = set(outcomes(replace(unchanged, verdict=verdict)).values())
    assert (found == {"pass", "skipped"}) == (verdict == "PASS")


def test_reproducers_of_changes_are_written_and_cleaned(gate, unchanged, tmp_path):
    folder.write(gate, tmp_path)
    assert folder.read(tmp_path) == gate
    assert all((tmp_path / each.repro).read_text() == each.script for each in gate.changes)
    edited = tmp_path / gate.changes[0].repro
    edited.write_text("mine")
    folder.write(unchanged, tmp_path)
    [kept] = (tmp_path / "repro").iterdir()
    assert (kept.name, kept.read_text()) == (f"{edited.name}.kept-1", "mine")


def test_a_changes_reproducer_stays_in_its_folder(gate, tmp_path):
    gate.changes[0].repro = "../x.py"
    with pytest.raises(UserError, match="must be repro/NAME"):
        folder.write(gate, tmp_path / "out")


def test_the_command_repeats_the_gate(gate):
    gate.gate.baseline = "old.json"
    assert summarise(gate).command == (
        "torchconform gate --old old.json --new /opt/venv/bin/python --workload FILE --seed 7"
    )


def test_a_known_bug_is_shown_with_its_line_and_its_link(unchanged, view):
    link = "https://github.com/pytorch/pytorch/issues/1"
    bug = KnownBug(id="sum-stalls", summary="It stalls.", upstream=link, sites=["train.py:77"])
    assert "Known bugs" not in view(unchanged)
    unchanged.gate.known_bugs = [bug]
    shown = view(unchanged)
    assert all(text in shown for text in ("Known bugs", bug.id, bug.summary, *bug.sites))
    assert link in shown or f'href="{link}"' in html.render(unchanged)
    assert "not confirmed" not in shown
    bug.new, bug.certain = True, False
    assert all(text in view(unchanged) for text in ("new in this upgrade", "not confirmed"))

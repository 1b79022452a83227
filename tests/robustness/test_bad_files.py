"""Results, baselines, workloads and MNIST files that are damaged, foreign, newer or too large."""

import io
import json
import lzma
import math
import os
import struct
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from torchconform.base import files
from torchconform.base.errors import UserError
from torchconform.checks import catalogue
from torchconform.checks.mnist import idx
from torchconform.gate import accepted, baseline, workload
from torchconform.gate.modelled import comparing
from torchconform.gate.modelled.section import ModelledOperation
from torchconform.gate.replay.script import NotReplayable, Script
from torchconform.registry import built_in
from torchconform.reports import folder
from torchconform.reports.results import Results, Selection
from torchconform.spec.check import Report
from torchconform.suite import shards
from torchconform.suite.verdict import conclude

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
SAMPLES = Path(__file__).parent.parent / "samples"
GATE = ["gate", "--new", sys.executable, "--op=stack", "--profile=quick", "--scale=0.1"]
COMMANDS = {
    "results": ["report"],
    "baseline": [*GATE, "--old"],
    "workload": [*GATE, "--old", sys.executable, "--workload"],
}
READERS = {"baseline": baseline.read, "workload": workload.read}


def sample(kind):
    return (SAMPLES / f"{kind}-1.json").read_bytes()


def edited(kind, **fields):
    return json.dumps(json.loads(sample(kind)) | fields).encode()


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def refusal(tool, kind, content, size=None):
    (file := Path("my file é.json")).write_bytes(content)
    os.truncate(file, size or len(content))
    done = tool(*COMMANDS[kind], file)
    [line] = done.output.splitlines()
    assert (done.status, done.results, file.name in line) == (2, None, True)
    return line


@pytest.mark.parametrize("kind", COMMANDS)
def test_each_command_refuses_a_bad_file_in_one_line(tool, kind):
    assert "cut short" in refusal(tool, kind, sample(kind)[:-99])
    assert "not JSON" in refusal(tool, kind, b"PK\x03\x04")
    for other in COMMANDS.keys() - {kind}:
        assert "another kind of file" in refusal(tool, kind, sample(other))
    assert "upgrade torchconform" in refusal(tool, kind, edited(kind, format=3))
    assert "limit of 100 levels" in refusal(tool, kind, edited(kind, later=nested(100)))
    assert "limit of 100 levels" in refusal(tool, kind, b'{"x":' * 10**5)
    limit = workload.MAX_BYTES if kind == "workload" else files.MAX_BYTES
    assert f"limit of {limit:,}" in refusal(tool, kind, sample(kind), limit + 1)


@seeded
@given(st.integers(0, 5), st.lists(st.text('[]{}"\\a'), max_size=3))
def test_the_depth_is_exact_whatever_the_strings_hold(depth, texts):
    value = texts
    for _ in range(depth):
        value = {"".join(texts): value, "flat": texts}
    encoded = json.dumps(value).encode()
    assert files.is_too_deep(encoded, depth) and not files.is_too_deep(encoded, depth + 1)


@pytest.mark.parametrize("kind", READERS)
@settings(seeded, max_examples=50)
@given(data=st.data())
def test_every_truncation_is_refused(tmp_path, kind, data):
    whole = sample(kind).rstrip()
    (tmp_path / "file").write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(UserError, match="cut short"):
        READERS[kind](tmp_path / "file")


@pytest.fixture
def holds_or_is_refused(damaged):
    """`check` must take the sound value, refuse some damage, and hold for the harmless rest."""

    def explore(check, sound, examples):
        check(sound)
        outcomes = set()

        @settings(seeded, max_examples=examples)
        @given(damaged(sound))
        def attempt(value):
            try:
                check(value)
                outcomes.add("read")
            except UserError:
                outcomes.add("refused")

        attempt()
        assert outcomes == {"read", "refused"}

    return explore


def test_a_damaged_baseline_is_refused_or_measures_the_same(tmp_path, holds_or_is_refused):
    def check(document):
        (tmp_path / "file").write_text(json.dumps(document))
        assert baseline.read(tmp_path / "file").sections == sound

    sound = baseline.read(SAMPLES / "baseline-1.json").sections
    holds_or_is_refused(check, json.loads(sample("baseline")), 100)


def test_a_damaged_workload_is_refused_or_gives_scripts_that_compile(tmp_path, holds_or_is_refused):
    def check(document):
        (tmp_path / "file").write_text(json.dumps(document))
        for call in workload.read(tmp_path / "file").calls:
            with suppress(NotReplayable):
                if call not in sound:
                    compiled.append(compile(Script(call, "bounds", 0, "cpu").step, "", "exec"))

    sound, compiled = workload.read(SAMPLES / "workload-1.json").calls, []
    holds_or_is_refused(check, json.loads(sample("workload")), 150)
    assert compiled


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        (lambda: zlib.compress(bytes(2**20 + 1)), "over the limit"),
        (lambda: lzma.compress(bytes(2**20 + 1), preset=0), "over the limit"),
        (lambda: lzma.compress(b"", preset=0) * 2, "past its end"),
        (lambda: zlib.compress(b"data")[:-2], "cut short"),
        (lambda: b"plain", "unusable"),
    ],
)
def test_a_section_that_does_not_unpack_within_the_limit_is_neither_read_nor_written(
    tool, monkeypatch, section, cause
):
    stored = baseline.read(SAMPLES / "baseline-1.json")
    stored.sections["stack"] = section()
    monkeypatch.setattr(baseline, "MAX_SECTION_BYTES", 2**20)
    with pytest.raises(UserError, match=cause):
        stored.encoded()
    assert cause in refusal(tool, "baseline", files.encode_json(stored))


@pytest.fixture
def measurement():
    packed = baseline.read(SAMPLES / "baseline-1.json").sections["stack"]
    return msgspec.msgpack.decode(lzma.decompress(packed))


@pytest.fixture
def cases_of(monkeypatch):
    def compare(measurement):
        packed = lzma.compress(msgspec.msgpack.encode(measurement), preset=0)
        return ModelledOperation(built_in().operations["stack"]).compare(packed, None, None)

    monkeypatch.setattr(comparing.Comparer, "run", lambda self, cases: cases)
    return compare


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        (5, [10**6, 10**6], "over the limit"),
        (8, 10**12, "over the limit"),
        (9, ["distinct", 0, 0, 10**12, []], "over the limit"),
        (7, 10**12, "outside its storage"),
        (7, -1, "outside its storage"),
    ],
)
def test_a_stored_tensor_is_checked_before_it_is_made(cases_of, measurement, field, value, cause):
    measurement["recipes"][0][0][0][field] = value
    with pytest.raises(UserError, match=cause):
        cases_of(measurement)


@pytest.mark.parametrize("text", ["9 ** 9 ** 9", "1 << 999999999999", "counting(999999999999)"])
def test_a_stored_argument_computes_nothing_large(cases_of, measurement, text):
    measurement["recipes"][0][1][0][2] = text
    with pytest.raises(UserError, match="a value cannot"):
        cases_of(measurement)


def test_stored_cases_have_a_limit_in_all(cases_of, measurement):
    measurement["recipes"][0][0][0][8] = 2**23
    measurement["recipes"][1:] = measurement["recipes"][:1] * 40
    with pytest.raises(UserError, match="its cases are over the limit"):
        cases_of(measurement)


def test_damaged_recipes_are_refused_or_give_the_same_inputs(
    cases_of, measurement, holds_or_is_refused
):
    def contents(measurement):
        return [x.data for case in cases_of(measurement) for x in case.inputs]

    recipes, sound = measurement["recipes"], contents(measurement)

    def check(last):
        assert contents(measurement | {"recipes": recipes[:-3] + last}) == sound

    holds_or_is_refused(check, recipes[-3:], 60)


def test_a_damaged_shard_is_refused_or_keeps_its_findings(holds_or_is_refused):
    checks = catalogue.select(built_in(), ["stack"])
    finding = folder.read(SAMPLES / "results-1.json").findings[0]
    finding.rule, finding.op, finding.excerpt = "stack.values", "stack", None
    cases = {rule.id: 1 for rule in checks[0].rules}
    reports = {"stack": Report(name="stack", cases=cases, findings=[finding])}
    shard = conclude(Selection(shard=(1, 1)), checks, reports)
    share = json.loads(json.dumps(shards.share(checks, reports, [])))

    def merged(share) -> Results:
        return shards.merged([(Path("shard"), msgspec.structs.replace(shard, share=share))])[0]

    assert merged(share).verdict == "FAIL"
    for lost in (None, share | {"checks": []}, share | {"reports": {}}):
        with pytest.raises(UserError, match="it is damaged"):
            merged(lost)

    def check(share):
        assert [each.rule for each in merged(share).findings] == ["stack.values"]

    holds_or_is_refused(check, share, 60)


@seeded
@given(
    st.sampled_from([1, 3]),
    st.lists(st.sampled_from([0, 1, 2, 2**16, 2**32 - 1]), min_size=3, max_size=3),
    st.binary(max_size=9),
)
@example(3, [2, 1, 2], b"four")
def test_an_idx_file_is_read_exactly_when_its_header_fits_its_cells(rank, shape, cells):
    content = b"\0\0\x08" + struct.pack(f">B{rank}I", rank, *shape[:rank]) + cells
    try:
        array = idx.decode(io.BytesIO(content), rank)
    except ValueError as error:
        assert "truncated" in str(error) or "oversized" in str(error)
        assert math.prod(shape[:rank]) != len(cells) or max(shape[:rank]) > 2
    else:
        assert (list(array.shape), array.tobytes()) == (shape[:rank], cells)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format = 1\n[[accepts]]\nid = 'x'", "did you mean accept"),
        ("format = 1\n[[accept]]\nid = 'x'\nreasons = ''", "did you mean reason"),
        ("format = '1'", "without quotes"),
        ("format = 1\n[[accept]]\nid =\xa0'x'", r"line 3.*id =\\xa0"),
        ("format = 1\naccept = " + "[" * 10**4, "nested too deeply"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_in_the_accepted_changes_is_named(tmp_path, text, cause):
    (tmp_path / "accepted.toml").write_text(text)
    with pytest.raises(UserError, match=cause):
        accepted.read(tmp_path / "accepted.toml")

import json
import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from torchconform.base.errors import UserError
from torchconform.base.files import MAX_BYTES, encode_json
from torchconform.reports import folder
from torchconform.reports.results import Results

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "results.json"


def refusal(path):
    with pytest.raises(UserError) as error:
        folder.read(path)
    message = str(error.value)
    assert str(path) in message
    assert message.isprintable()
    return message


def places(value):
    """Every (container, key) in a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def test_the_stored_sample_of_format_1_opens(results):
    assert (results.verdict, results.build.torch) == ("FAIL", "2.13.0+cpu")
    assert results.findings[0].excerpt.wrong[2] == [True, False, False]
    assert results.coverage[0].dtypes["float32"].failed == 9


def test_a_byte_order_mark_and_unknown_fields_are_accepted(file):
    file.write_text('{"format": 1, "verdict": "PASS", "selection": {}, "x": 1}', "utf-8-sig")
    assert folder.read(file).verdict == "PASS"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "cut short"),
        (b"<html>", "not JSON"),
        (b'{"format": 1, "tool": "\xff"}', "not JSON"),
        (b"[]", "another kind of file"),
        (b'{"verdict": "PASS", "selection": {}}', "`format`"),
        (b'{"format": true}', "$.format"),
        (b'{"format": 0}', "format 0"),
        (b'{"verdict": 5, "format": 2}', "upgrade torchconform"),
        (b'{"format": 1, "verdict": "FINE\\n", "selection": {}}', "$.verdict"),
        pytest.param(b'{"format": 1, "x": ' + b"[" * 10**6, "nested too deeply", id="nested"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(file, content, cause):
    file.write_bytes(content)
    assert cause in refusal(file)


def test_a_folder_without_results_is_refused(tmp_path):
    assert "results.json: No such file" in refusal(tmp_path)


def test_an_oversized_file_is_refused(file):
    file.touch()
    os.truncate(file, MAX_BYTES + 1)
    assert "over the limit" in refusal(file)


def test_a_pipe_is_refused_without_waiting(file):
    os.mkfifo(file)
    assert "not a regular file" in refusal(file)


@seeded
@given(data=st.data())
def test_every_truncation_is_refused(sample_path, file, data):
    whole = sample_path.read_bytes().rstrip()
    file.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    assert "cut short" in refusal(file)


@seeded
@given(data=st.data(), noise=st.binary(min_size=1, max_size=3))
def test_damaged_bytes_are_read_or_refused(sample_path, file, data, noise):
    whole = sample_path.read_bytes()
    at = data.draw(st.integers(0, len(whole)))
    file.write_bytes(whole[:at] + noise + whole[at + 1 :])
    with suppress(UserError):
        assert isinstance(folder.read(file), Results)


@seeded
@given(data=st.data(), value=json_values)
def test_what_the_reader_accepts_can_be_shown_and_read_again(sample_path, file, data, value):
    sample = data.draw(st.sampled_from(sorted(sample_path.parent.glob("results-*.json"))))
    document = json.loads(sample.read_bytes())
    container, key = data.draw(st.sampled_from(list(places(document))))
    container[key] = value
    file.write_text(json.dumps(document))
    try:
        results = folder.read(file)
    except UserError:
        return
    for render in folder.VIEWS.values():
        assert results.verdict in render(results)
    file.write_bytes(encode_json(results))
    assert folder.read(file) == results

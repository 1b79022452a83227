"""`record`, when the program or the disk gives out. A stand-in writes the program's journal."""

import json
import re
from pathlib import Path

import pytest

from torchconform.gate import workload
from torchconform.worker.recorder.journal import BEGUN, ENDED, Journal

CALL = {"name": "torch.ones"}


@pytest.fixture
def record(tool, monkeypatch):
    def run(*calls, status=0, midway=lambda logs: None):
        def program(command):
            journal = Journal(logs := json.loads(command[2])["logs"])
            journal.write(torch="2.13.0")
            midway(Path(logs))
            for pattern, call in enumerate(calls):
                if (slot := journal.add_call(call, pattern)) is not None:
                    journal.counts[slot + BEGUN] = journal.counts[slot + ENDED] = 1
            return status

        monkeypatch.setattr("torchconform.cli.record._run", program)
        return tool("record", "-o", "my calls é.json", __file__)

    return run


def names(file):
    return [call.name for call in workload.read(Path(file)).calls]


def test_a_recording_that_was_cut_short_keeps_the_last_complete_one(record):
    record(CALL, {"name": "torch.cat"})
    for _ in range(2):
        assert record(CALL, status=130).status == 130
    assert names("my calls é.json") == ["torch.ones"]
    assert names("my calls é.last-complete.json") == ["torch.ones", "torch.cat"]


def test_on_a_full_disk_the_workload_is_saved_elsewhere(record, fill_disk):
    record(CALL)
    fill_disk(Path.cwd())
    done = record({"name": "torch.cat"})
    [refuge] = re.findall("it is saved in (.*) instead", done.output)
    assert (done.status, names("my calls é.json")) == (2, ["torch.ones"])
    assert names(f"{refuge}/my calls é.json") == ["torch.cat"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_journal_without_room_spares_the_program_and_gives_no_workload(record):
    def fill(logs):
        [log] = logs.glob("*.jsonl")
        log.unlink()
        log.symlink_to("/dev/full")

    record(CALL)
    done = record({"name": "torch.cat"}, midway=fill)
    assert (done.status, names("my calls é.json")) == (2, ["torch.ones"])
    assert "had no room" in done.output


def test_a_call_that_is_nested_too_deeply_does_not_spoil_the_workload(record):
    module = None
    for _ in range(60):
        module = {"is": "instance", "name": "torch.nn.Sequential", "args": [module]}
    assert "left out" in record(CALL, {"name": "torch.save", "args": [module]}).output
    assert names("my calls é.json") == ["torch.ones"]

import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
RUN = [sys.executable, "-c", "from torchconform.cli import main; main()", "run"]
QUICK = ["--profile", "quick", "--op", "cat", "--op", "stack"]
HIDDEN_GPU = {"CUDA_VISIBLE_DEVICES": "", "TORCHCONFORM_REQUIRE_DEVICE": ""}


def run(folder, *arguments, command=RUN, **environment):
    return subprocess.run(
        [*command, "--out", str(folder / "out é"), *arguments],
        cwd=folder,
        env=os.environ | HIDDEN_GPU | environment,
        capture_output=True,
        text=True,
    )


def results(folder):
    return json.loads((folder / "out é" / "results.json").read_text())


def digests(folder):
    return {each["op"]: each["digest"] for each in results(folder)["coverage"]}


def test_the_same_seed_gives_the_same_cases_however_the_suite_is_run(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    (tmp_path / "conftest.py").write_text("raise SystemExit")
    assert run(tmp_path, *QUICK, "-n", "0").returncode == 0
    written = {path.name for path in (tmp_path / "out é").iterdir()}
    assert written >= {"results.json", "report.html", "junit.xml", "summary.md"}
    first = digests(tmp_path)
    assert run(tmp_path, *QUICK, "-n", "2", CI="true").returncode == 0
    assert digests(tmp_path) == first
    plain = [sys.executable, "-m", "pytest", str(ROOT / "conformance"), "-p", "no:cacheprovider"]
    assert run(tmp_path, "--profile=quick", "-k", "stack", command=plain).returncode == 0
    assert digests(tmp_path) == {"stack": first["stack"]}
    run(tmp_path, *QUICK, "--seed", "1")
    assert digests(tmp_path)["cat"] != first["cat"]


def test_a_fault_gives_exit_1_and_a_reproducer(tmp_path):
    broken = {"PYTHONPATH": str(ROOT / "tests" / "faults"), "BROKEN": "lenient"}
    assert run(tmp_path, *QUICK, "--preload", "broken", **broken).returncode == 1
    [finding] = [each for each in results(tmp_path)["findings"] if not each["known"]]
    assert "torch.cat([]" in (tmp_path / "out é" / finding["repro"]).read_text()


def test_a_rule_that_no_case_exercised_makes_the_run_incomplete(tmp_path):
    assert run(tmp_path, "--op", "cat", "--no-pinned", "--scale", "0.001").returncode == 2
    assert results(tmp_path)["verdict"] == "INCOMPLETE"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--op", "catt"], "unknown operation 'catt'; did you mean cat"),
        (["--op", ""], "unknown operation ''"),
        ([*QUICK, "--torch", "nowhere"], "nowhere is neither a Python executable"),
        ([*QUICK, "--torch", "bare"], "cannot import torch"),
        (["--device", "cuda", "-n", "2"], "device cuda is not available"),
        ([*QUICK, "--device", "cuda", "--if-available", "--require-device"], "is not available"),
        ([*QUICK, "--preload", "absent"], "--preload absent failed: ModuleNotFoundError"),
        (["--op", "cuda"], "no rule"),
    ],
)
def test_bad_input_gives_exit_2_and_one_message(tmp_path, arguments, message):
    venv.create(tmp_path / "bare", symlinks=True)
    done = run(tmp_path, *arguments)
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert message in line


def test_a_missing_gpu_is_said_plainly_and_never_passes(tmp_path):
    done = run(tmp_path, *QUICK, "--device", "cuda", "--if-available")
    assert done.returncode == 0
    assert "CUDA was not run" in done.stdout
    assert "CUDA was not run" in (tmp_path / "out é" / "report.html").read_text()
    assert results(tmp_path)["verdict"] == "INCOMPLETE"


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_run(tmp_path, stop, workers):
    (tmp_path / "stuck.py").write_text(
        "import os, time\nopen(f'{os.getpid()}-{os.getppid()}.pids', 'w')\ntime.sleep(600)"
    )
    command = [*RUN, *QUICK, "-n", workers, "--preload", "stuck"]
    # A job that a shell started in the background ignores SIGINT, and so would its children.
    listen = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=listen) as process:
        wait_for(lambda: any(tmp_path.glob("*.pids")))
        process.send_signal(stop)
    pids = [pid for path in tmp_path.glob("*.pids") for pid in path.stem.split("-")]
    wait_for(lambda: not any(map(is_running, pids)))
    assert process.returncode == (2 if stop == signal.SIGINT else -stop)


def test_the_wheel_holds_every_source_and_template(tmp_path):
    source = tmp_path / "source"
    ignored = shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info", "*-out")
    shutil.copytree(ROOT, source, ignore=ignored)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", str(tmp_path)]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    held = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    for folder in ("conformance", "reference", "strategies", "reports"):
        for path in filter(Path.is_file, (source / folder).rglob("*")):
            name = path.relative_to(source).as_posix().removeprefix("conformance/")
            assert f"torchconform/{name}" in held

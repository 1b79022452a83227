import contextlib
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
TOOL = [sys.executable, "-P", "-m", "torchconform"]  # -P: the path of an installed command
RUN = [*TOOL, "run"]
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


@pytest.fixture
def run_here(run_here):
    def run(folder, *arguments, **environment):
        words = ["run", "--out", "out é", "-n0", *arguments]
        return run_here(folder, *words, **HIDDEN_GPU | environment)

    return run


def results(folder):
    return json.loads((folder / "out é" / "results.json").read_text())


def digests(folder):
    return {each["op"]: each["digest"] for each in results(folder)["coverage"]}


def project_with_traps(folder):
    for package in ("reports", "strategies", "reference", "conformance", "torchconform"):
        (folder / package).mkdir(parents=True)
        (folder / package / "__init__.py").write_text("raise SystemExit('imported')")
    for module in ("conftest", "torch", "numpy", "pytest", "random", "test_suite"):
        (folder / f"{module}.py").write_text("raise SystemExit('imported')")
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    (folder / "pyproject.toml").write_text("[tool.pytest.ini_options]\nminversion = '99'")
    return folder


def test_the_same_seed_gives_the_same_cases_however_and_wherever_it_is_run(tmp_path, run_here):
    assert run_here(tmp_path, *QUICK).returncode == 0
    written = {path.name for path in (tmp_path / "out é").iterdir()}
    assert written >= {"results.json", "report.html", "junit.xml", "summary.md"}
    first = digests(tmp_path)

    project = project_with_traps(tmp_path / "my projèct")
    before = sorted(project.rglob("*"))
    odd = {"CI": "true", "PYTEST_ADDOPTS": "--no-such-option", "PYTHONDONTWRITEBYTECODE": ""}
    done = run(project, *QUICK, "-n", "2", "--out", str(tmp_path / "out é"), **odd)
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(project.rglob("*")) == before  # so it may be read-only
    assert digests(tmp_path) == first

    plain = [sys.executable, "-m", "pytest", str(ROOT / "conformance"), "-p", "no:cacheprovider"]
    assert run(tmp_path, "--profile=quick", "-k", "stack", command=plain).returncode == 0
    assert digests(tmp_path) == {"stack": first["stack"]}
    run_here(tmp_path, *QUICK, "--seed", "1")
    assert digests(tmp_path)["cat"] != first["cat"]


def test_a_fault_gives_exit_1_and_a_reproducer(tmp_path, run_here):
    broken = {"PYTHONPATH": str(ROOT / "tests" / "faults"), "BROKEN": "lenient"}
    assert run_here(tmp_path, *QUICK, "--preload", "broken", **broken).returncode == 1
    [finding] = [each for each in results(tmp_path)["findings"] if not each["known"]]
    assert "torch.cat([]" in (tmp_path / "out é" / finding["repro"]).read_text()


def test_a_rule_that_no_case_exercised_makes_the_run_incomplete(tmp_path, run_here):
    assert run_here(tmp_path, "--op", "cat", "--no-pinned", "--scale", "0.001").returncode == 2
    assert results(tmp_path)["verdict"] == "INCOMPLETE"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--op", "catt"], "unknown operation 'catt'; did you mean cat"),
        (["--op", ""], "unknown operation ''"),
        ([*QUICK, "--torch", "nowhere"], "nowhere is neither a Python executable"),
        ([*QUICK, "--torch", "bare é"], "cannot import torch"),
        (["--device", "cuda", "-n", "2"], "device cuda is not available"),
        ([*QUICK, "--device", "cuda", "--if-available", "--require-device"], "is not available"),
        ([*QUICK, "--preload", "absent"], "--preload absent failed: ModuleNotFoundError"),
        (["--op", "cuda"], "no rule"),
    ],
)
def test_bad_input_gives_exit_2_and_one_message(tmp_path, run_here, arguments, message):
    venv.create(tmp_path / "bare é", symlinks=True)
    done = run_here(tmp_path, *arguments)
    assert done.returncode == 2
    [line] = (done.stdout + done.stderr).splitlines()
    assert message in line


def test_a_missing_gpu_is_said_plainly_and_never_passes(tmp_path, run_here):
    done = run_here(tmp_path, *QUICK, "--device", "cuda", "--if-available")
    assert done.returncode == 0
    assert "CUDA was not run" in done.stdout
    assert "CUDA was not run" in (tmp_path / "out é" / "report.html").read_text()
    assert results(tmp_path)["verdict"] == "INCOMPLETE"


@pytest.mark.parametrize(
    "words",
    [
        ["--help"],
        ["report", str(ROOT / "tests" / "samples" / "results-1.json")],
        ["accept", "--help"],
        ["record", "--help"],
    ],
)
def test_a_command_that_generates_no_cases_imports_nothing_heavy(tmp_path, words):
    shutil.copy(ROOT / "tests" / "samples" / "settings-1.toml", tmp_path / "pyproject.toml")
    command = [TOOL[0], "-X", "importtime", *TOOL[1:], *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout and "click" in imported
    assert not imported & {"hypothesis", "numpy", "pytest"}


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def children_of(pid):
    listed = subprocess.run(["ps", "-A", "-o", "ppid=,pid="], capture_output=True, text=True).stdout
    pairs = (map(int, line.split()) for line in listed.splitlines())
    return {child for parent, child in pairs if parent == pid}


# A torch that gets as far as a worker, which then says who is above it, and waits.
STUCK = """
import os, sys, time
nn = functional = sys.modules["torch"]
sys.modules["torch.nn"] = sys.modules["torch.nn.functional"] = nn
device, judge = str, os.getppid()

def set_num_threads(_):
    open(f"{judge}-{os.getppid()}-{os.getpid()}.pids", "w")
    time.sleep(600)
"""


@contextlib.contextmanager
def stuck(folder, *arguments, workers=1):
    """Gives the tool's process, and checks that it leaves no traceback and no process behind."""
    (folder / "torch.py").write_text(STUCK)
    with subprocess.Popen(
        [*TOOL, *arguments, "--out", "out é"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A job that a shell started in the background ignores SIGINT, and so would its children.
        preexec_fn=functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(lambda: len(list(folder.glob("*.pids"))) >= workers)
            yield process
            assert b"Traceback" not in process.communicate(timeout=90)[1]
        finally:
            process.kill()
    pids = [pid for path in folder.glob("*.pids") for pid in path.stem.split("-")]
    wait_for(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("command", [["run"], ["gate", "--old", TOOL[0], "--new", TOOL[0]]])
def test_no_worker_outlives_the_command(tmp_path, command, stop, workers):
    with stuck(tmp_path, *command, *QUICK, "-n", workers) as process:
        process.send_signal(stop)
    assert process.returncode == (2 if stop == signal.SIGINT else -stop)


def test_a_killed_xdist_process_is_named_and_then_a_cancelled_job_is_saved(tmp_path):
    with stuck(tmp_path, "run", *QUICK, "-n2", workers=2) as process:
        judge = int(next(tmp_path.glob("*.pids")).stem.split("-")[0])
        os.kill(judge, signal.SIGKILL)
        wait_for(lambda: len(children_of(process.pid) - {judge}) == 2)  # it was replaced
        process.terminate()
    reasons = "\n".join(results(tmp_path)["incomplete"])
    assert (process.returncode, results(tmp_path)["verdict"]) == (2, "INCOMPLETE")
    assert "was lost" in reasons and "was interrupted" in reasons


def test_ctrl_c_in_a_terminal_reaches_every_process_of_a_gate_without_a_traceback(tmp_path):
    builds = ["--old", sys.executable, "--new", sys.executable]
    with stuck(tmp_path, "gate", *builds, *QUICK) as process:
        os.killpg(process.pid, signal.SIGINT)
    assert process.returncode == 2


def test_ctrl_c_during_the_imports_is_one_line(tmp_path):
    (tmp_path / "click.py").write_text("import signal; signal.raise_signal(signal.SIGTERM)")
    done = run(tmp_path, PYTHONPATH=str(tmp_path))
    assert (done.returncode, done.stderr) == (2, "Error: interrupted\n")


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

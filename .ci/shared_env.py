"""Runs a command in the one virtual environment that tox's environments share.

It holds the tool and the torch release in TORCH_VERSION; no torch if TORCH_PYTHON names a build.
"""

import fcntl
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def prepare(folder: Path) -> None:
    pyproject = (ROOT / "pyproject.toml").read_text()
    project = tomllib.loads(pyproject)["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["dev"]]
    wanted.remove("torch")
    if not os.environ.get("TORCH_PYTHON"):
        wanted.append(f"torch=={os.environ['TORCH_VERSION']}")
    stamp, state = folder / "installed.txt", "\n".join([str(ROOT), *wanted, pyproject])
    if stamp.exists() and stamp.read_text() == state:
        return
    stamp.unlink(missing_ok=True)  # an interrupted install must not pass for a finished one
    print(f"Installing {', '.join(wanted)} into {folder}", flush=True)
    venv.create(folder, with_pip=True, symlinks=True)
    install = [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet"]
    for arguments in (wanted, ["--no-deps", "--editable", str(ROOT)]):
        if subprocess.run([*install, *arguments]).returncode:
            sys.exit(2)
    stamp.write_text(state)


def main() -> None:
    folder = Path(os.environ["SHARED_ENV"])
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        prepare(folder)
    program = folder / "bin" / sys.argv[1]
    os.execv(program, [program, *sys.argv[2:]])


if __name__ == "__main__":
    main()

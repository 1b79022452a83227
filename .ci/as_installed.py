"""Runs a checker on the source laid out as it installs, which is how its imports name it."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

settings = ROOT / "pyproject.toml"
folders = tomllib.loads(settings.read_text())["tool"]["setuptools"]["package-dir"]
with tempfile.TemporaryDirectory() as scratch:
    shutil.copy(settings, scratch)
    for package, folder in folders.items():
        shutil.copytree(ROOT / folder, Path(scratch, *package.split(".")))
    checker = Path(sys.executable).with_name(sys.argv[1])
    sys.exit(subprocess.run([checker, *sys.argv[2:]], cwd=scratch).returncode)

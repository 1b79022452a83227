"""The two environments of a program. One that is given as a release gets the other's packages."""

import hashlib
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchconform.base.cache import cache_folder
from torchconform.base.errors import UserError
from torchconform.base.text import one_line
from torchconform.builds import releases
from torchconform.builds.interpreters import find_python, release_in
from torchconform.reports.results import Package

#: Built against one release of torch, each with the first version that says which.
_COMPANIONS = {"torchvision": "0.16", "torchaudio": "2.1"}
_TORCHS_OWN = ("torch", "triton", "pytorch-triton")
_PROBE = """
import importlib.metadata, importlib.util, json, os, site, sys
torch = importlib.util.find_spec("torch")
home = os.path.dirname(os.path.realpath(torch.origin)) if torch and torch.origin else ""
found = reversed(list(importlib.metadata.distributions()))
folders = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
print(json.dumps({
    "executable": sys.executable,
    "prefix": sys.prefix,
    "torch": home,
    "folders": [folder for folder in folders if os.path.isdir(folder)],
    "packages": {each.metadata["Name"]: each.version for each in found if each.metadata["Name"]},
}))
"""


class Environment(msgspec.Struct):
    executable: str
    prefix: str
    torch: str  # its folder
    folders: list[str]  # that hold its packages
    packages: dict[str, str]
    python: str = ""  # as it is started, which may be a script around the executable


def both(old: str, new: str) -> tuple[Environment, Environment]:
    given = first_given([old, new])
    return probe(python_like(old, given)), probe(python_like(new, given))


def first_given(builds: Sequence[str]) -> Environment | None:
    """The first that is no release number, and so has the program's packages."""
    return next((probe(find_python(each)) for each in builds if not release_in(each)), None)


def python_like(torch: str, model: Environment | None) -> str:
    """The Python of a `T`. For a release, that is `model` with its torch replaced."""
    release = release_in(torch)
    if release is None or model is None:
        return find_python(torch)
    digest = hashlib.sha256(msgspec.json.encode([model.prefix, model.packages], order="sorted"))
    folder = cache_folder() / "environments" / f"{release}-{digest.hexdigest()[:12]}"
    return str(releases.build_once(release, folder, lambda uv: _fill(folder, release, model, uv)))


def probe(python: str) -> Environment:
    try:
        done = subprocess.run([python, "-B", "-c", _PROBE], capture_output=True, errors="replace")
        found = msgspec.json.decode(done.stdout.strip().rpartition("\n")[2], type=Environment)
    except OSError as error:
        raise UserError(f"cannot run {python}: {error.strerror}") from None
    except msgspec.DecodeError:
        said = one_line(done.stderr.strip().rpartition("\n")[2])
        raise UserError(f"{python} is not Python 3.9 or newer. {said}".strip()) from None
    if not found.torch:
        raise UserError(f"{python} cannot import torch")
    found.python = python
    found.packages = {canonicalize_name(name): each for name, each in found.packages.items()}
    return found


def differences(old: Environment, new: Environment) -> list[Package]:
    """Those that both have come first. CUDA's libraries come and go with torch."""
    names = {*old.packages, *new.packages} - set(_TORCHS_OWN)
    found = [
        Package(name=name, old=old.packages.get(name), new=new.packages.get(name))
        for name in sorted(names)
        if not name.startswith(("nvidia-", "cuda-"))
    ]
    return sorted((x for x in found if x.old != x.new), key=lambda x: not (x.old and x.new))


def _fill(folder: Path, release: Version, model: Environment, uv: Callable[..., None]) -> None:
    """Only what must differ is installed. The rest is read from `model`, be it on no index."""
    python, wanted, pins = str(folder / "bin" / "python"), folder / "wanted.in", folder / "pins.txt"
    uv("venv", "--no-project", "--python", model.executable, str(folder))
    companions = [
        f"{name}>={first}" for name, first in _COMPANIONS.items() if name in model.packages
    ]
    wanted.write_text("\n".join([*releases.requirements(release), *companions]))
    # uv keeps the versions that it finds in its output, wherever the new torch allows them.
    present = {f"{name}=={version}" for name, version in model.packages.items()}
    pins.write_text("\n".join(sorted(pin for pin in present if _is_kept(pin))))
    target = ["--python", python]
    uv(
        "pip",
        "compile",
        "-q",
        "--no-annotate",
        "--no-header",
        *target,
        "-o",
        str(pins),
        str(wanted),
    )
    missing = [pin for pin in pins.read_text().split() if not (pin in present and _is_kept(pin))]
    uv("pip", "install", "--no-deps", "--compile-bytecode", *target, *missing)
    [packages] = folder.glob("lib/python*/site-packages")
    lines = (f"import site; site.addsitedir({each!a})\n" for each in model.folders)
    (packages / "torchconform-model.pth").write_text("".join(lines))
    _copy_scripts(Path(model.executable).parent, Path(python))


def _is_kept(pin: str) -> bool:
    name, _, version = pin.partition("==")
    return name not in ("torch", *_COMPANIONS) and releases.is_version(version)


def _copy_scripts(source: Path, python: Path) -> None:
    """A `pytest` on the path would start the other Python."""
    for script in source.iterdir():
        twin = python.with_name(script.name)
        if script.is_file() and not twin.exists() and script.stat().st_size < 2**14:
            first, _, rest = script.read_bytes().partition(b"\n")
            if first.startswith(b"#!" + bytes(source / "python")):
                twin.write_bytes(b"#!%s\n%s" % (bytes(python), rest))
                twin.chmod(0o755)

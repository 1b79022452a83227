"""Carries pip's index settings over to uv, which reads only its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
from uv import find_uv_bin

from torchconform.base.errors import UserError

#: `pip config` will not do: with `quiet` or `user` set, it leaves settings out in silence.
_ASK_PIP = """
import json
from pip._internal.commands import create_command
print(json.dumps(vars(create_command("install").parse_args([])[0]), default=str))
"""


class _Pip(msgspec.Struct):
    index_url: str
    extra_index_urls: list[str]
    find_links: list[str]
    no_index: bool | int
    trusted_hosts: list[str]
    cert: str | None


def from_pip() -> tuple[str, dict[str, str]]:
    """A constraints file and an environment. uv puts its own indexes before those of the file."""
    pip, environment = _ask_pip(), dict(os.environ)
    main = f"--index-url {pip.index_url}"
    extras = [f"--extra-index-url {url}" for url in pip.extra_index_urls]
    links = [f"--find-links {os.path.expanduser(place)}" for place in pip.find_links]
    if hosts := [*environment.get("UV_INSECURE_HOST", "").split(), *pip.trusted_hosts]:
        environment["UV_INSECURE_HOST"] = " ".join(hosts)
    if pip.cert:
        environment.setdefault("SSL_CERT_FILE", pip.cert)
    if extras and not pip.no_index and _may_pass_over(extras, [main, *links], environment):
        environment.setdefault("UV_INDEX_STRATEGY", "unsafe-first-match")
    return "\n".join([*(["--no-index"] if pip.no_index else [main, *extras]), *links]), environment


def _ask_pip() -> _Pip:
    done = subprocess.run([sys.executable, "-P", "-c", _ASK_PIP], capture_output=True)
    if done.returncode:  # its own words may quote a password
        raise UserError("cannot read pip's settings; `pip config list` may say why")
    return msgspec.json.decode(done.stdout.splitlines()[-1], type=_Pip)


def _may_pass_over(extras: list[str], others: list[str], environment: dict[str, str]) -> bool:
    """pip goes on to the next index if one lacks a version, where uv gives up. Told to go on, uv
    would also pass over its own indexes, and in silence over one that refuses a password.
    """

    def resolved(*lines: str) -> bytes:
        """With uv's indexes listed. It is empty after a failure, which the install will name."""
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "resolved.txt")
            command = [find_uv_bin(), "pip", "compile", "--emit-index-url", "--only-binary=:all:"]
            command += ["--python", sys.executable, "-o", str(output), "-"]
            text = "\n".join(lines).encode()
            done = subprocess.run(command, input=text, env=environment, capture_output=True)
            return b"" if done.returncode else output.read_bytes()

    has_own = b"\n--extra-index-url" in resolved()
    return not has_own and all(resolved(extra, *others, "numpy") for extra in extras)

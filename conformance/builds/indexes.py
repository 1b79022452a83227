"""Carries pip's index settings over to uv, which reads only its own."""

import configparser
import os
import sys
import tomllib
from pathlib import Path
from typing import Any

from torchconform.base.errors import UserError


def uv_environment() -> dict[str, str]:
    """This process's environment with pip's settings added. Where both have one, uv's wins."""
    pip, uv, environment = _pip_settings(), _uv_settings(), dict(os.environ)

    def extend(variable: str, name: str, separator: str) -> None:
        if places := [os.path.expanduser(place) for place in pip.get(name, "").split()]:
            present = environment.get(variable)
            environment[variable] = separator.join([present, *places] if present else places)

    extend("UV_FIND_LINKS", "find-links", ",")
    extend("UV_EXTRA_INDEX_URL", "extra-index-url", " ")
    extend("UV_INSECURE_HOST", "trusted-host", " ")
    has_default = "index-url" in uv or any(index.get("default") for index in uv.get("index", []))
    if pip.get("index-url") and not (has_default or environment.get("UV_DEFAULT_INDEX")):
        environment.setdefault("UV_INDEX_URL", pip["index-url"])
    has_own_indexes = {"index", "extra-index-url", "index-strategy"} & uv.keys() or (
        {"UV_INDEX", "UV_EXTRA_INDEX_URL"} & os.environ.keys()
    )
    if pip.get("extra-index-url") and not has_own_indexes:
        environment.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match")  # as pip reads them
    if pip.get("cert"):
        environment.setdefault("SSL_CERT_FILE", os.path.expanduser(pip["cert"]))
    return environment


def uv_options() -> list[str]:
    """The settings that uv takes from no variable."""
    is_closed = _pip_settings().get("no-index", "").lower() in ("1", "true", "yes", "on")
    return ["--no-index"] if is_closed else []


def _config_folders() -> list[Path]:
    """The system's and then the user's."""
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    return [*map(Path, shared), Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")]


def _pip_settings() -> dict[str, str]:
    """Files and variables, in pip's order of precedence."""
    *shared, user = (folder / "pip/pip.conf" for folder in _config_folders())
    files = [*shared, Path("/etc/pip.conf")]
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if not (chosen and os.path.exists(chosen)):
        home = Path.home()
        files += [home / ".pip/pip.conf", user, home / "Library/Application Support/pip/pip.conf"]
    files += [Path(sys.prefix, "pip.conf"), *([Path(chosen)] if chosen else [])]
    parser = configparser.RawConfigParser()
    try:
        parser.read([] if chosen == os.devnull else files)
    except (configparser.Error, UnicodeError) as error:
        raise UserError(f"cannot read pip's settings: {str(error).splitlines()[0]}") from None
    sections = [name for name in ("global", "install") if parser.has_section(name)]
    pairs = [pair for name in sections for pair in parser.items(name)]
    pairs += [(name[4:], text) for name, text in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): text.strip() for name, text in pairs if text}


def _uv_settings() -> dict[str, Any]:
    """What uv's own files set. They are uv's to complain of."""
    folders = [Path("/etc/uv"), *(folder / "uv" for folder in _config_folders())]
    files = [folder / "uv.toml" for folder in folders]
    for folder in (*reversed(Path.cwd().parents), Path.cwd()):
        files += [folder / "pyproject.toml", folder / "uv.toml"]
    chosen = os.environ.get("UV_CONFIG_FILE")
    settings: dict[str, Any] = {}
    for file in [Path(chosen)] if chosen else files:
        try:
            table = tomllib.loads(file.read_text())
        except (OSError, ValueError):
            continue
        if file.name == "pyproject.toml":
            table = table.get("tool", {}).get("uv", {})
        settings |= table | table.get("pip", {})
    return settings

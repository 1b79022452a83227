"""Release numbers, installed from tiny wheels in a local folder."""

import base64
import functools
import http.server
import os
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from uv import find_uv_bin

from torchconform.base.errors import UserError
from torchconform.builds import releases
from torchconform.builds.interpreters import find_python, present_python
from torchconform.gate.program import environments


def wheel(folder, name, version, source="", requires=""):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}/__init__.py", f"__version__ = {version!r}\n{source}")
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        metadata += f"Requires-Dist: {requires}\n" * bool(requires)
        archive.writestr(f"{info}/METADATA", metadata)
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    folder = tmp_path / "wheels"
    folder.mkdir()
    for version in ("1.26.4", "2.1.0"):
        wheel(folder, "numpy", version)
    wheel(folder, "torch", "2.9.0+cpu")
    settings = f"[global]\nno-index = yes\nfind_links = {folder}\nextra-index-url =\n"
    (tmp_path / "pip.conf").write_text(settings)
    for name in ("HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("TORCHCONFORM_CACHE", str(tmp_path / "cache é"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)
    return folder


def test_a_release_is_installed_once_however_many_ask(tmp_path, capsys):
    assert present_python("2.9.0") is None
    with ThreadPoolExecutor() as pool:
        [python] = set(pool.map(find_python, ["2.9.0", "2.9", "2.9.0"]))
    assert python.startswith(str(tmp_path / "cache é")) and python == present_python("2.9")
    assert capsys.readouterr().err.count("Installing torch 2.9.0") == 1


def test_an_install_that_was_cut_short_is_done_again(tmp_path):
    find_python("2.9.0")
    [module] = tmp_path.glob("cache é/releases/*/lib/*/site-packages/torch/__init__.py")
    [marker] = tmp_path.glob("cache é/releases/*/finished")
    module.unlink()
    marker.unlink()
    assert present_python("2.9.0") is None
    find_python("2.9.0")
    assert module.exists()


def test_an_old_release_gets_numpy_1(wheels, tmp_path, monkeypatch):
    monkeypatch.setattr(releases, "_NEWEST_PYTHON", {(2, 2): sys.version_info[:2]})
    wheel(wheels, "torch", "2.1.2")
    find_python("2.1.2")
    [numpy] = tmp_path.glob("cache é/releases/*/lib/*/site-packages/numpy-*")
    assert numpy.name == "numpy-1.26.4.dist-info"


@pytest.mark.parametrize(
    ("torch", "message"),
    [
        ("2.99.0", r"cannot install torch 2\.99\.0: .*torch==2\.99\.0"),
        ("2.10.0", "does not import: OSError: no libtorch"),
        ("1.13.1", "too old"),
        ("2", "nor a release number"),
        ("2.9.0 --upgrade", "nor a release number"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(wheels, tmp_path, torch, message):
    wheel(wheels, "torch", "2.10.0", "raise OSError('no libtorch')")
    with pytest.raises(UserError, match=message) as raised:
        find_python(torch)
    assert "\n" not in str(raised.value)
    assert not list(tmp_path.glob("cache é/releases/*/"))


@pytest.fixture
def index(tmp_path):
    """Makes an index with a torch that says where it came from, and gives its URL."""

    def make(name, torch="2.9.0"):
        for package, version in (("torch", torch), ("numpy", "2.1.0")):
            (folder := tmp_path / name / package).mkdir(parents=True)
            wheel(folder, package, version, f"ORIGIN = {name!r}")
            [file] = folder.iterdir()
            (folder / "index.html").write_text(f'<a href="{file.name}">{file.name}</a>')
        return (tmp_path / name).as_uri()

    (tmp_path / "pip.conf").write_text("")
    return make


def origin():
    words = [find_python("2.9.0"), "-c", "import torch; print(torch.ORIGIN, end='')"]
    return subprocess.check_output(words, text=True)


PIP_MAIN = "[global]\nindex-url = {pip}\n"
PIP_EXTRA = "[install]\nextra-index-url =\n {other}\n {extra}\n"
UV_MAIN = '[[index]]\nurl = "{uv}"\ndefault = true'


@pytest.mark.parametrize(
    ("pip", "uv", "variables", "expected"),
    [
        (PIP_MAIN, "", {}, "pip"),
        (PIP_MAIN + "quiet = 3\nuser = yes", "", {}, "pip"),
        (PIP_MAIN, "", {"PIP_INDEX_URL": "{extra}"}, "extra"),
        (PIP_MAIN + PIP_EXTRA, "", {}, "extra"),
        ("", UV_MAIN, {}, "uv"),
        (PIP_MAIN, UV_MAIN, {}, "uv"),
        (PIP_MAIN, '[pip]\nindex-url = "{uv}"', {}, "uv"),
        (PIP_MAIN, "", {"UV_DEFAULT_INDEX": "{uv}"}, "uv"),
        (PIP_MAIN + PIP_EXTRA, '[[index]]\nurl = "{uv}"', {}, "uv"),
        (PIP_MAIN + PIP_EXTRA, '[[index]]\nurl = "{other}"', {}, None),
        (PIP_MAIN + PIP_EXTRA, "", {"UV_INDEX_STRATEGY": "first-index"}, None),
        (PIP_MAIN + "no-index = yes", UV_MAIN, {}, None),
        (PIP_MAIN, "no-index = true", {}, None),
    ],
)
def test_which_index_a_release_comes_from(index, monkeypatch, pip, uv, variables, expected):
    urls = {name: index(name) for name in ("pip", "extra", "uv")}
    urls["other"] = index("other", torch="2.8.0")
    Path("pip.conf").write_text(pip.format(**urls))
    Path("uv.toml").write_text(uv.format(**urls))
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(**urls))
    if expected:
        assert origin() == expected
    else:
        with pytest.raises(UserError, match="No solution found"):
            origin()


def test_the_folders_of_both_tools_are_searched(index, tmp_path, monkeypatch):
    index("links")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path} ~/links/torch")
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path / "links" / "numpy"))
    assert origin() == "links"


def test_a_password_reaches_its_index_and_no_message(index, tmp_path, monkeypatch, capsys):
    class Guarded(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:SECRET').decode()}":
                return super().send_head()
            return self.send_error(401)

    index("private")
    monkeypatch.delenv("UV_OFFLINE")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    handler = functools.partial(Guarded, directory=tmp_path / "private")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:%s@127.0.0.1:{server.server_port}"
        Path("pip.conf").write_text(PIP_MAIN.format(pip=url % "WRONG-SECRET"))
        with pytest.raises(UserError, match="401") as refused:
            origin()
        extra = f"extra-index-url = {url % 'WRONG-SECRET'}"
        Path("pip.conf").write_text(PIP_MAIN.format(pip=index("public")) + extra)
        with pytest.raises(UserError, match="401"):
            origin()
        Path("pip.conf").write_text(PIP_MAIN.format(pip=url % "SECRET"))
        assert origin() == "private"
        server.shutdown()
    assert "SECRET" not in f"{refused.value}{capsys.readouterr()}"
    assert not any(b"SECRET" in path.read_bytes() for path in tmp_path.glob("cache é/*/*/*.*"))


def test_broken_settings_of_pip_are_refused_and_not_quoted():
    Path("pip.conf").write_text("index-url = https://me:SECRET@index.example")
    with pytest.raises(UserError, match="cannot read pip's settings") as refused:
        origin()
    assert "SECRET" not in str(refused.value)


def test_a_release_gets_the_other_sides_packages_and_its_own_torchvision(wheels, tmp_path):
    wheel(wheels, "torch", "2.8.0")
    wheel(wheels, "torchvision", "0.23.0", requires="torch==2.8.0")
    wheel(wheels, "torchvision", "0.24.0", requires="torch==2.9.0")
    wheel(wheels, "torchvision", "0.25.0", requires="torch==2.10.0")
    wheel(private := tmp_path, "private", "1.0")
    uv, old = find_uv_bin(), str(tmp_path / "old")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, old], check=True)
    wanted = ["torch==2.8.0", "torchvision", "numpy<2", *private.glob("private-*.whl")]
    subprocess.run(
        [uv, "pip", "install", "-q", "-p", old, "--no-index", "-f", wheels, *wanted], check=True
    )
    before, after = environments.both(old, "2.9.0")
    assert after.packages == before.packages | {"torch": "2.9.0+cpu", "torchvision": "0.24.0"}
    assert [each.name for each in environments.differences(before, after)] == ["torchvision"]
    subprocess.run([after.python, "-c", "import private"], check=True)
    assert environments.probe(before.python).packages["torch"] == "2.8.0"


def test_an_install_error_shows_no_secret_of_a_url(tmp_path):
    def fill(_):
        raise OSError("no `https://me:SECRET@index.example/simple?token=SECRET&a=b` here")

    with pytest.raises(UserError, match=r"no `https://index.example/simple` here"):
        releases.build_once(releases.parse("2.9.0"), tmp_path / "new", fill)

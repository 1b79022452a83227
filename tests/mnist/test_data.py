import gzip
import hashlib
import io
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from torchconform.base.errors import UserError
from torchconform.checks.mnist import download, idx
from torchconform.checks.mnist.data import open_data
from torchconform.worker.mnist_data import FILES, encode_idx, load_splits, read_cells

SEEDED = settings(derandomize=True, database=None, deadline=None)
ARRAYS = arrays(np.uint8, array_shapes(min_side=0).filter(lambda shape: len(shape) != 2))


def encoded(array, zipped):
    content = encode_idx(array.shape, array.tobytes())
    return gzip.compress(content, mtime=0) if zipped else content


@SEEDED
@given(ARRAYS, st.booleans())
def test_what_is_written_reads_back(array, zipped):
    assert np.array_equal(idx.decode(io.BytesIO(encoded(array, zipped)), array.ndim), array)


@SEEDED
@given(ARRAYS, st.booleans(), st.integers(0, 999))
def test_every_cut_is_refused(array, zipped, place):
    content = encoded(array, zipped)
    with pytest.raises(ValueError, match="truncated"):
        idx.decode(io.BytesIO(content[: place % len(content)]), array.ndim)


@SEEDED
@given(ARRAYS, st.integers(0, 999), st.integers(1, 255))
def test_a_damaged_archive_is_refused_or_reads_the_same(array, place, flip):
    content = bytearray(encoded(array, zipped=True))
    content[place % len(content)] ^= flip
    try:
        read = idx.decode(io.BytesIO(content), array.ndim)
    except ValueError:
        return
    assert np.array_equal(read, array)


@pytest.mark.parametrize("subfolder", ["", "raw", "MNIST/raw"])
@pytest.mark.parametrize(("separator", "suffix"), [("-", ""), (".", ""), ("-", ".gz")])
def test_every_layout_gives_the_same_data(folder, tmp_path, subfolder, separator, suffix):
    (place := tmp_path / "root" / subfolder).mkdir(parents=True)
    for name in FILES:
        content = (folder / name).read_bytes()
        path = place / (name.replace("-idx", f"{separator}idx") + suffix)
        path.write_bytes(gzip.compress(content, 1) if suffix else content)
    data = open_data(str(tmp_path / "root"))
    assert (data.train, data.test) == (650, 120)
    assert load_splits(data.files, 0) == load_splits(open_data(str(folder)).files, 0)


@pytest.mark.parametrize(
    ("victim", "damage", "cause"),
    [
        (0, lambda files: files[0][:-1], "truncated"),
        (0, lambda files: files[1], "holds labels, not images"),
        (1, lambda files: files[3], "120 labels for the 650 images"),
        (2, lambda files: files[2] + b"\0", "oversized"),
        (2, lambda files: gzip.compress(files[2] + bytes(10**7), 1), "oversized"),
        (2, lambda _: encode_idx((2**32 - 1, 28, 28), b""), "oversized"),
        (2, lambda _: encode_idx((1, 2, 2), bytes(4)), "2x2"),
        (2, lambda _: encode_idx((0, 28, 28), b""), "no image"),
        (3, lambda files: files[3][:-1] + b"\x0a", "label 10"),
        (3, lambda _: b"<html>", "no IDX file"),
    ],
)
def test_a_bad_file_is_named(folder, victim, damage, cause):
    (folder / FILES[victim]).write_bytes(damage([(folder / name).read_bytes() for name in FILES]))
    with pytest.raises(UserError, match=f"{FILES[victim]} .*{cause}"):
        open_data(str(folder))


def test_what_is_missing_is_named(folder):
    (folder / FILES[1]).unlink()
    with pytest.raises(UserError, match=f"lacks {FILES[1]},"):
        open_data(str(folder))
    os.mkfifo(folder / FILES[1])
    with pytest.raises(UserError, match="not a regular file"):
        open_data(str(folder))
    with pytest.raises(UserError, match="absent, which is not a folder"):
        open_data(str(folder / "absent"))


@pytest.fixture
def mirror(folder, monkeypatch):
    """Serves `folder` on loopback, as if it held MNIST."""
    for name in FILES:
        (folder / f"{name}.gz").write_bytes(gzip.compress((folder / name).read_bytes(), 1))
        checksum = hashlib.sha256(read_cells(str(folder / name))).hexdigest()
        monkeypatch.setitem(download.SHA256, name, checksum)
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setenv("TORCHCONFORM_MNIST_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder
        server.shutdown()


def test_a_download_is_made_once(mirror, tmp_path):
    download.download(tmp_path / "cache")
    for name in FILES:
        (mirror / f"{name}.gz").unlink()
    download.download(tmp_path / "cache")
    assert open_data(str(tmp_path / "cache")).train == 650


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "404"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "truncated"),
        (lambda path: path.write_bytes(encode_idx((650,), bytes(650))), "checksum"),
    ],
)
def test_a_bad_download_leaves_no_file(mirror, tmp_path, damage, cause):
    damage(mirror / f"{FILES[1]}.gz")
    with pytest.raises(UserError, match=f"{FILES[1]}.*{cause}"):
        download.download(tmp_path / "cache")
    assert os.listdir(tmp_path / "cache") == [f"{FILES[0]}.gz"]
